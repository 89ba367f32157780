/* byte_buffer.h - a growing string of bytes, for the binary formats. */
#ifndef LUATOP_EXPORT_BYTE_BUFFER_H
#define LUATOP_EXPORT_BYTE_BUFFER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Starts out as all zeros. Once memory has run out, `failed` stays set. */
struct bytes {
    unsigned char *data;
    size_t length, capacity;
    bool failed;
};

enum {
    BYTES_LONGEST_VARINT = 10
};

void bytes_add(struct bytes *bytes, const void *data, size_t length);

/* Seven bits to a byte, the lowest first; the top bit says that more follow. */
void bytes_add_varint(struct bytes *bytes, uint64_t value);

/* Adds the length of `part` as a varint and then `part`, which is left empty for its next use. */
void bytes_add_part(struct bytes *bytes, struct bytes *part);

/* Writes the bytes as one gzip member. False when memory runs out, or ran out earlier. */
bool bytes_write_gzip(const struct bytes *bytes, FILE *out);

void bytes_free(struct bytes *bytes);

#endif
