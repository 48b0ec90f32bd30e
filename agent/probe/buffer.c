#include "buffer.h"

bool buffer_grow(struct buffer *b, size_t extra) {
    size_t capacity = (b->length + extra) * 3 / 2 + 256;
    uint8_t *data = extra > SIZE_MAX / 8 || b->length > SIZE_MAX / 8 ? NULL : realloc(b->data, capacity);
    if (!data) {
        b->failed = true;
        return false;
    }
    b->data = data;
    b->capacity = capacity;
    return true;
}

void buffer_free(struct buffer *b) {
    free(b->data);
    *b = (struct buffer){0};
}

void put_bytes(struct buffer *b, const void *bytes, size_t length) {
    if (length == 0 || (b->capacity - b->length < length && !buffer_grow(b, length))) return;
    memcpy(b->data + b->length, bytes, length);
    b->length += length;
}

void put_blob(struct buffer *b, const void *bytes, size_t length) {
    put_uint(b, length);
    put_bytes(b, bytes, length);
}

void put_text(struct buffer *b, const char *text) { put_blob(b, text, text ? strlen(text) : 0); }

uint64_t get_uint(struct cursor *c) {
    uint64_t value = 0;
    for (unsigned shift = 0; !c->failed && c->at < c->end && shift < 64; shift += 7) {
        uint8_t byte = *c->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    c->failed = true;
    return 0;
}

const uint8_t *get_blob(struct cursor *c, size_t *length) {
    uint64_t wanted = get_uint(c);
    if (wanted > (uint64_t)(c->end - c->at)) c->failed = true;
    *length = c->failed ? 0 : (size_t)wanted;
    c->at += *length;
    return c->at - *length;
}
