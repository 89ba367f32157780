/*
 * saved_coder.h - writes or reads the numbers and strings of a saved profile.
 *
 * A coder is set up either to write or to read, so one description of a section serves both ways.
 */
#ifndef LUATOP_EXPORT_SAVED_CODER_H
#define LUATOP_EXPORT_SAVED_CODER_H

#include "base/error.h"
#include "export/byte_buffer.h"
#include "profile/snapshot.h"

enum {
    /* Well above what a run can collect; they bound the memory that a small file can claim. */
    SAVED_MOST_BYTES = 1 << 30,
    SAVED_MOST_FUNCTIONS = 1 << 21,
    SAVED_MOST_TRACKS = 1 << 19,
    SAVED_MOST_ABORTS = 1 << 16,
    SAVED_MOST_ITEMS = 1 << 24, /* in any other list */
};

struct coder {
    struct snapshot *snapshot;
    enum metric metrics[METRIC_COUNT]; /* those of the current section */
    size_t metric_count;
    uint64_t *node_metrics[METRIC_COUNT + 1]; /* the arrays of those that paths have, then NULL */

    /* For writing; `out` is NULL when reading. */
    struct byte_buffer *out;
    const uint32_t *source_numbers; /* by function */

    /* For reading. After a failure, `error` keeps its cause and every value read is 0 or empty. */
    size_t at, end; /* offsets into the storage */
    size_t body_length;
    struct source *sources;
    size_t source_count;
    bool failed;
    struct error *error;
};

#define coder_fail(coder, ...) \
    ((coder)->failed = (coder)->failed || !error_set((coder)->error, __VA_ARGS__))

/* Those named `take` only read. This one gives NULL after a failure. */
const char *coder_take_bytes(struct coder *coder, uint64_t length);

/* The length of a list, whose `items` a message names. */
size_t coder_take_count(struct coder *coder, size_t most, const char *items);

static inline uint64_t coder_take_up_to(struct coder *coder, uint64_t largest)
{
    const unsigned char *bytes = coder->snapshot->storage;
    const size_t end = coder->failed ? coder->at : coder->end;
    uint64_t value = 0;
    for (size_t at = coder->at, shift = 0; at < end; shift += 7) {
        const unsigned char byte = bytes[at++];
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (value > largest || (shift == 63 && byte > 1)) {
            coder_fail(coder, "it is damaged: a number is out of range");
            break;
        }
        if (byte < 0x80) {
            coder->at = at;
            return value;
        }
    }
    coder_fail(coder, "it is damaged: a section ends too soon");
    return 0;
}

/* Writes `value` and returns it, or returns the number read. */
static inline uint64_t coder_number(struct coder *coder, uint64_t value, uint64_t largest)
{
    if (!coder->out)
        return coder_take_up_to(coder, largest);
    byte_buffer_add_varint(coder->out, value);
    return value;
}

#define CODE_UP_TO(coder, field, largest)                                   \
    ((coder)->out ? byte_buffer_add_varint((coder)->out, (uint64_t)(field)) \
                  : (void)((field) = (__typeof__(field))coder_take_up_to(coder, largest)))

/* Writes or reads a field, which takes any number that fits in it. */
#define CODE(coder, field) CODE_UP_TO(coder, field, UINT64_MAX >> (64 - 8 * sizeof(field)))

/* A string that is read points into the storage. */
void coder_string(struct coder *coder, const char **text, size_t *length);
void coder_name(struct coder *coder, const char **name);

/* A name that its structure has room for. */
void coder_name_in(struct coder *coder, char *room, size_t size);

size_t coder_most_items(enum list_id id);

/* Codes a list's length. Reading also allocates it, and leaves it empty after a failure. */
void coder_begin_list(struct coder *coder, enum list_id id, const char *items);

#endif
