#include "export/byte_buffer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/array.h"

static bool make_room(struct byte_buffer *bytes, size_t length)
{
    if (!bytes->failed && !array_reserve(bytes->data, bytes->capacity, bytes->length + length))
        bytes->failed = true;
    return !bytes->failed;
}

void byte_buffer_add(struct byte_buffer *bytes, const void *data, size_t length)
{
    if (length == 0 || !make_room(bytes, length))
        return;
    memcpy(bytes->data + bytes->length, data, length);
    bytes->length += length;
}

void byte_buffer_add_varint(struct byte_buffer *bytes, uint64_t value)
{
    if (!make_room(bytes, BYTE_BUFFER_LONGEST_VARINT))
        return;
    unsigned char *out = bytes->data + bytes->length;
    for (; value >= 0x80; value >>= 7)
        *out++ = (unsigned char)(value | 0x80);
    *out++ = (unsigned char)value;
    bytes->length = (size_t)(out - bytes->data);
}

void byte_buffer_add_part(struct byte_buffer *bytes, struct byte_buffer *part)
{
    bytes->failed |= part->failed;
    byte_buffer_add_varint(bytes, part->length);
    byte_buffer_add(bytes, part->data, part->length);
    part->length = 0;
}

bool byte_buffer_write_gzip(const struct byte_buffer *bytes, FILE *out)
{
    const int gzip_window = MAX_WBITS + 16, memory_level = 8;
    z_stream stream = { .next_in = bytes->data };
    if (bytes->failed || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, memory_level,
                                      Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    int status;
    do {
        unsigned char block[BUFSIZ];
        const size_t left = bytes->length - stream.total_in;
        stream.avail_in = left < UINT_MAX ? (unsigned)left : UINT_MAX;
        stream.next_out = block;
        stream.avail_out = sizeof block;
        status = deflate(&stream, left == stream.avail_in ? Z_FINISH : Z_NO_FLUSH);
        fwrite(block, 1, sizeof block - stream.avail_out, out);
    } while (status == Z_OK);
    deflateEnd(&stream);
    return status == Z_STREAM_END;
}

void byte_buffer_free(struct byte_buffer *bytes)
{
    free(bytes->data);
    *bytes = (struct byte_buffer){ 0 };
}
