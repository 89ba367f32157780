/* A saved profile is a header and a compressed body, which saved_sections.c encodes and decodes. */
#include "export/saved.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/units.h"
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

static bool cut_short(FILE *in, struct error *cause)
{
    return error_set(cause, "%s", ferror(in) ? strerror(errno) : "it is truncated");
}

static uint64_t little_endian(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | bytes[size];
    return value;
}

static bool read_header(FILE *in, size_t *body_length, struct error *cause)
{
    unsigned char header[SAVED_HEADER_SIZE];
    const size_t got = fread(header, 1, sizeof header, in);
    if (got == 0 && !ferror(in))
        return error_set(cause, "it is empty");
    if (memcmp(header, SAVED_MAGIC, got < SAVED_MAGIC_SIZE ? got : SAVED_MAGIC_SIZE) != 0)
        return error_set(cause, "it is not a saved profile, such as -o FILE.luatop writes");
    if (got < sizeof header)
        return cut_short(in, cause);

    const uint64_t version = little_endian(header + SAVED_MAGIC_SIZE, SAVED_VERSION_SIZE);
    if (version == 0)
        return error_set(cause, "it is damaged: its format version is 0");
    if (version > SAVED_VERSION)
        return error_set(cause,
                         "it needs a newer luatop: it has format version %" PRIu64
                         ", and this one reads version %d",
                         version, SAVED_VERSION);

    const uint64_t length =
        little_endian(header + SAVED_MAGIC_SIZE + SAVED_VERSION_SIZE, SAVED_LENGTH_SIZE);
    if (length > SAVED_MOST_BYTES)
        return error_set(cause, "it is too large: %s unpacked, and the limit is %s",
                         units_format(UNIT_BYTES, length).text,
                         units_format(UNIT_BYTES, SAVED_MOST_BYTES).text);
    *body_length = (size_t)length;
    return true;
}

struct inflater {
    z_stream stream;
    unsigned char input[BUFSIZ];
};

/* The stream has room for one byte more than `length`, so that a longer body shows. */
static bool inflate_body(FILE *in, struct inflater *inflater, size_t length, struct error *cause)
{
    z_stream *stream = &inflater->stream;
    int status = Z_OK;
    while (status == Z_OK && stream->avail_out > 0) {
        stream->next_in = inflater->input;
        stream->avail_in = (unsigned)fread(inflater->input, 1, sizeof inflater->input, in);
        if (stream->avail_in == 0)
            return cut_short(in, cause);
        status = inflate(stream, Z_NO_FLUSH);
    }
    if (status == Z_MEM_ERROR)
        return error_no_memory(cause);
    if (status != Z_STREAM_END || stream->total_out != length)
        return error_set(cause, "it is damaged: %s",
                         stream->msg ? stream->msg : "its length is not what its header says");
    if (stream->avail_in > 0 || getc(in) != EOF)
        return error_set(cause, "it is damaged: something follows its end");
    return true;
}

static bool read_into(struct snapshot *snapshot, FILE *in, struct error *cause)
{
    const int gzip_window = MAX_WBITS + 16;
    size_t length = 0;
    if (!read_header(in, &length, cause))
        return false;
    snapshot->storage = malloc(length + 1);
    struct inflater inflater = { .stream = { .next_out = snapshot->storage,
                                             .avail_out = (unsigned)length + 1 } };
    if (!snapshot->storage || inflateInit2(&inflater.stream, gzip_window) != Z_OK)
        return error_no_memory(cause);
    const bool inflated = inflate_body(in, &inflater, length, cause);
    inflateEnd(&inflater.stream);
    return inflated && saved_sections_read(snapshot, length, cause);
}

static struct snapshot *cannot_read(const char *name, const char *cause, struct error *error)
{
    error_describe(error, EXIT_LUATOP_FAILED, "cannot read %s: %s", name, cause);
    return NULL;
}

struct snapshot *saved_read(FILE *in, const char *name, struct error *error)
{
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return cannot_read(name, "out of memory", error);
    snapshot->opcode_set = vm_opcodes; /* version 1 knows no other Lua */
    struct error cause;
    if (read_into(snapshot, in, &cause))
        return snapshot;
    snapshot_free(snapshot);
    return cannot_read(name, cause.text, error);
}

struct snapshot *saved_read_file(const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return saved_read(stdin, "stdin", error);
    FILE *in = fopen(path, "re");
    if (!in)
        return cannot_read(path, strerror(errno), error);
    struct snapshot *snapshot = saved_read(in, path, error);
    fclose(in);
    return snapshot;
}
