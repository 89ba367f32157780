/* file.h - output files that appear whole or not at all, and never in place of a program. */
#ifndef LUATOP_EXPORT_FILE_H
#define LUATOP_EXPORT_FILE_H

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "profile/snapshot.h"

struct file {
    FILE *stream;
    const char *path;      /* as the user gave it */
    char draft[PATH_MAX];  /* removed if the file is abandoned; empty while it has no name */
    char target[PATH_MAX]; /* what the draft is renamed to; empty if it keeps its name */
};

/*
 * Starts a file that replaces `path` when it is committed, keeping its permissions and any
 * symbolic link to it. A device, a pipe or one of this process's descriptors is written in place.
 * It refuses to replace a program, or the file that stdin, stdout or stderr is redirected to.
 */
bool file_replace(struct file *file, const char *path, struct error *error);

/* Starts a new file. Fails with errno set to EEXIST if the name is taken. */
bool file_create(struct file *file, const char *path, struct error *error);

bool file_commit(struct file *file, struct error *error);
void file_abandon(struct file *file);

/* Whether file_replace would succeed now. It leaves nothing behind and opens no pipe. */
bool file_check_writable(const char *path, struct error *error);

bool file_has_same_inode(const struct stat *a, const struct stat *b);

/* Whether two paths lead to one regular file, or name the same one that does not exist yet. */
bool file_is_same(const char *path, const char *other);

/* Refuses a file that one of the snapshot's functions was loaded from. */
bool file_check_not_source(const char *path, const struct snapshot *snapshot, struct error *error);

#endif
