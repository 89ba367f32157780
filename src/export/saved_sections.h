/* saved_sections.h - converts between a snapshot and the unpacked body of a saved profile. */
#ifndef LUATOP_EXPORT_SAVED_SECTIONS_H
#define LUATOP_EXPORT_SAVED_SECTIONS_H

#include "export/saved_coder.h"

enum {
    SAVED_TAG_SIZE = 4
};

/*
 * The body is the first `length` bytes of the otherwise empty snapshot's storage, which may move.
 * The error gives the cause alone, without a file's name. The snapshot can be freed either way.
 */
bool saved_sections_read(struct snapshot *snapshot, size_t length, struct error *cause);

/* Whether its lists are within the limits, as a sum of many profiles need not be. */
bool saved_sections_can_hold(const struct snapshot *snapshot);

/* Appends the unpacked body. When memory runs out, the buffer is marked as failed. */
void saved_sections_write(const struct snapshot *snapshot, struct byte_buffer *body);

#endif
