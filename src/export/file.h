/* file.h - output files that appear whole or not at all. */
#ifndef LUATOP_EXPORT_FILE_H
#define LUATOP_EXPORT_FILE_H

#include <limits.h>
#include <stdio.h>

#include "base/error.h"

struct file {
    FILE *stream;
    const char *path;      /* as the user gave it */
    char draft[PATH_MAX];  /* removed if the file is abandoned; empty while it has no name */
    char target[PATH_MAX]; /* what the draft is renamed to; empty if it keeps its name */
};

/*
 * Starts a file that replaces `path` when it is committed, keeping its permissions and any
 * symbolic link to it. A device, a pipe or one of this process's descriptors is written in place.
 */
bool file_replace(struct file *file, const char *path, struct error *error);

/* Starts a new file. Fails with errno set to EEXIST if the name is taken. */
bool file_create(struct file *file, const char *path, struct error *error);

bool file_commit(struct file *file, struct error *error);
void file_abandon(struct file *file);

/* Whether file_replace would succeed now. It leaves nothing behind and opens no pipe. */
bool file_check_writable(const char *path, struct error *error);

#endif
