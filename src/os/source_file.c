#include "os/source_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

struct file_version source_file_version(const struct stat *file)
{
    return (struct file_version){ (uint64_t)file->st_size, clock_timespec_ns(file->st_mtim), 0 };
}

/*
 * Whether a part of a path has been neither changed nor renamed since then. Adding or removing an
 * entry in a folder is harmless, and sets both its change time and its modification time. Renaming
 * the folder sets only the change time, so that the two differ.
 */
static bool has_stayed(const struct stat *entry, uint64_t since_ns)
{
    const uint64_t changed_ns = clock_timespec_ns(entry->st_ctim);
    return changed_ns < since_ns ||
           (S_ISDIR(entry->st_mode) && changed_ns == clock_timespec_ns(entry->st_mtim));
}

bool source_file_is_unchanged(const char *path, size_t trusted, const struct stat *file,
                              uint64_t since_ns)
{
    for (const char *end = path + trusted; *end;) {
        end = strchrnul(end + 1, '/');
        char part[PATH_MAX];
        struct stat entry;
        snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
        if (lstat(part, &entry) != 0 || !has_stayed(&entry, since_ns))
            return false;
    }
    return has_stayed(file, since_ns);
}

static bool is_version(const struct stat *file, struct file_version version)
{
    const struct file_version found = source_file_version(file);
    return S_ISREG(file->st_mode) && found.size == version.size &&
           found.modified_ns == version.modified_ns;
}

char *source_file_read(const char *path, struct file_version version)
{
    /* Looked at before it is opened, since opening a pipe or a device has effects. */
    struct stat file;
    if (version.size > SOURCE_LARGEST_TEXT || stat(path, &file) != 0 || !is_version(&file, version))
        return NULL;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    char *text = calloc(version.size + 1, 1);
    const bool is_whole =
        text && read(fd, text, version.size) == file.st_size && fstat(fd, &file) == 0 &&
        is_version(&file, version) &&
        (!version.text_hash || version.text_hash == source_text_hash(text, version.size));
    close(fd);
    if (is_whole)
        return text;
    free(text);
    return NULL;
}
