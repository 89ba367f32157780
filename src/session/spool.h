/*
 * spool.h - everything that the script has written to its terminal.
 *
 * It is kept in a file that has no name. What that file cannot take goes to memory, up to a limit.
 * One thread may append while others read.
 */
#ifndef LUATOP_SESSION_SPOOL_H
#define LUATOP_SESSION_SPOOL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SPOOL_MEMORY_LIMIT = 256 << 20
};

struct spool {
    int fd;
    _Atomic uint64_t size, file_size;
    pthread_mutex_t lock; /* held to move or read `memory` */
    char *memory;         /* the bytes after those in the file */
    size_t capacity;
};

/* The file goes in $TMPDIR, or /tmp. */
void spool_open(struct spool *spool);
void spool_close(struct spool *spool);

/* Makes room for `length` more bytes. Call it before reading them, so that none can be lost. */
bool spool_reserve(struct spool *spool, size_t length);
void spool_append(struct spool *spool, const char *bytes, size_t length);

/* Returns how many bytes it read, which may be fewer than there are; 0 at the end. */
size_t spool_read(struct spool *spool, uint64_t offset, char *out, size_t size);

#endif
