/* byte_buffer.h - a growing string of bytes, for the binary formats. */
#ifndef LUATOP_EXPORT_BYTE_BUFFER_H
#define LUATOP_EXPORT_BYTE_BUFFER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Starts out as all zeros. Once memory has run out, `failed` stays set. */
struct byte_buffer {
    unsigned char *data;
    size_t length, capacity;
    bool failed;
};

enum {
    BYTE_BUFFER_LONGEST_VARINT = 10
};

void byte_buffer_add(struct byte_buffer *bytes, const void *data, size_t length);

/* Seven bits to a byte, the lowest first; the top bit says that more follow. */
void byte_buffer_add_varint(struct byte_buffer *bytes, uint64_t value);

/* Adds the length of `part` as a varint and then `part`, which is left empty for its next use. */
void byte_buffer_add_part(struct byte_buffer *bytes, struct byte_buffer *part);

/* Writes the bytes as one gzip member. False when memory runs out, or ran out earlier. */
bool byte_buffer_write_gzip(const struct byte_buffer *bytes, FILE *out);

void byte_buffer_free(struct byte_buffer *bytes);

#endif
