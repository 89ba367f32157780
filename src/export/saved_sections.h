/* saved_sections.h - turns the unpacked body of a saved profile into a snapshot. */
#ifndef LUATOP_EXPORT_SAVED_SECTIONS_H
#define LUATOP_EXPORT_SAVED_SECTIONS_H

#include "export/saved.h"

/*
 * The body is the first `length` bytes of the otherwise empty snapshot's storage, which may move.
 * The error gives the cause alone, without a file's name. The snapshot can be freed either way.
 */
bool saved_sections_read(struct snapshot *snapshot, size_t length, struct error *cause);

#endif
