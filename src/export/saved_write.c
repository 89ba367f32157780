/* saved_write.c - writes a saved profile's header and packs its body. */
#include "export/saved_sections.h"
#include "export/writers.h"

static void write_little_endian(FILE *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        putc((int)(value & 0xFF), out);
}

bool saved_write(FILE *out, const struct report *report)
{
    struct byte_buffer body = { 0 };
    saved_sections_write(report->snapshot, &body);
    fputs(SAVED_MAGIC, out);
    write_little_endian(out, SAVED_VERSION, SAVED_VERSION_SIZE);
    write_little_endian(out, body.length, SAVED_LENGTH_SIZE);
    const bool written = byte_buffer_write_gzip(&body, out);
    byte_buffer_free(&body);
    return written;
}
