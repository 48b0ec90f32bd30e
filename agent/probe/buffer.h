// A growable byte buffer that remembers a failed allocation, so callers check once.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct buffer {
    uint8_t *data;
    size_t length, capacity;
    bool failed;
};

bool buffer_grow(struct buffer *b, size_t extra);
// Makes the buffer size bytes of zeros.
bool buffer_zero(struct buffer *b, size_t size);
void buffer_free(struct buffer *b);
void put_bytes(struct buffer *b, const void *bytes, size_t length);
// A blob is its length and then its bytes. NULL text is empty.
void put_blob(struct buffer *b, const void *bytes, size_t length);
void put_text(struct buffer *b, const char *text);

// Numbers are LEB128, and signed ones are zigzag-coded.
static inline void put_uint(struct buffer *b, uint64_t value) {
    if (b->capacity - b->length < 10 && !buffer_grow(b, 10)) return;
    uint8_t *at = b->data + b->length;
    for (; value >= 0x80; value >>= 7) *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    b->length = (size_t)(at - b->data);
}

static inline void put_int(struct buffer *b, int64_t value) {
    put_uint(b, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

// A cursor reads what the put functions write. After a failure every read gives zero.
struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

uint64_t get_uint(struct cursor *c);
const uint8_t *get_blob(struct cursor *c, size_t *length);
