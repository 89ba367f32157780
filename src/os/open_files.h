/* open_files.h - files that are reached through a descriptor rather than by a name. */
#ifndef LUATOP_OS_OPEN_FILES_H
#define LUATOP_OS_OPEN_FILES_H

#include <stdbool.h>
#include <sys/stat.h>

/* Creates a file with no name in a folder, for writing. -1 where that is not supported. */
int open_files_create_unnamed(const char *folder);

/* Gives such a file a name. False, with errno, on failure. */
bool open_files_name(int fd, const char *path);

/* Whether a symbolic link, as lstat describes it, stands for a descriptor, as /dev/fd/3 does. */
bool open_files_is_descriptor(const struct stat *link);

/* Lets this process have as many descriptors as it may. Programs that it starts later inherit that.
 */
void open_files_raise_limit(void);

#endif
