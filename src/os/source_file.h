/*
 * source_file.h - decides whether a file is still the one that a process loaded, and reads it.
 *
 * luatop sees code being run, never a file being loaded. By then the file's name may have come to
 * stand for another file, whose text must not be shown.
 */
#ifndef LUATOP_OS_SOURCE_FILE_H
#define LUATOP_OS_SOURCE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/map.h"

enum {
    SOURCE_LARGEST_TEXT = 16 << 20
};

/* Tells one content of a file from another. */
struct file_version {
    uint64_t size, modified_ns;
    uint64_t text_hash; /* by source_text_hash; 0 where the size and the date say enough */
};

static inline uint32_t source_text_hash(const char *text, size_t length)
{
    return (uint32_t)hash_bytes(0, text, length) | 1;
}

struct file_version source_file_version(const struct stat *file);

static inline uint64_t source_file_hash(uint64_t hash, struct file_version version)
{
    return hash_bytes(hash, &version, sizeof version);
}

/*
 * Whether `path` has led to this file, with its present content, ever since `since_ns` on the
 * real-time clock. The folders in the first `trusted` bytes of the path are not checked.
 */
bool source_file_is_unchanged(const char *path, size_t trusted, const struct stat *file,
                              uint64_t since_ns);

/*
 * The text, with a terminator, to be freed by the caller. NULL unless the path leads to that
 * version of a regular file, of at most SOURCE_LARGEST_TEXT bytes.
 */
char *source_file_read(const char *path, struct file_version version);

#endif
