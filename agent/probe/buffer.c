#include "probe.h"

#include <sys/mman.h>

// Large buffers are mapped. Freed into malloc they would stay resident, in another arena after each
// attach, and would raise the size from which glibc maps the application's own blocks.
#define SMALLEST_MAPPED (64u << 10)

static void release(struct buffer *b) {
    if (b->capacity >= SMALLEST_MAPPED) munmap(b->data, b->capacity);
    else free(b->data);
}

static uint8_t *resize(struct buffer *b, size_t capacity) {
    if (capacity < SMALLEST_MAPPED) return realloc(b->data, capacity);
    uint8_t *data = mmap64(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return NULL;
    if (b->length) memcpy(data, b->data, b->length);
    release(b);
    return data;
}

bool buffer_grow(struct buffer *b, size_t extra) {
    if (extra <= b->capacity - b->length) return true;
    size_t capacity = (b->length + extra) * 2 + 256;
    uint8_t *data = extra > SIZE_MAX / 8 || b->length > SIZE_MAX / 8 ? NULL : resize(b, capacity);
    if (!data) {
        b->failed = true;
        return false;
    }
    b->data = data;
    b->capacity = capacity;
    return true;
}

bool buffer_zero(struct buffer *b, size_t size) {
    b->length = 0;
    if (!buffer_grow(b, size)) return false;
    memset(b->data, 0, size);
    b->length = size;
    return true;
}

void buffer_free(struct buffer *b) {
    release(b);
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
