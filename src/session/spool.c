#include "session/spool.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"

void spool_open(struct spool *spool)
{
    *spool = (struct spool){ .lock = PTHREAD_MUTEX_INITIALIZER };
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/luatop-XXXXXX", folder && *folder ? folder : "/tmp");
    spool->fd = mkostemp(path, O_CLOEXEC);
    if (spool->fd >= 0)
        unlink(path);
}

void spool_close(struct spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
    free(spool->memory);
}

bool spool_reserve(struct spool *spool, size_t length)
{
    const size_t wanted = (size_t)(spool->size - spool->file_size) + length;
    pthread_mutex_lock(&spool->lock);
    const bool reserved =
        wanted <= SPOOL_MEMORY_LIMIT && array_reserve(spool->memory, spool->capacity, wanted);
    pthread_mutex_unlock(&spool->lock);
    return reserved;
}

/* Once a byte is in memory the file takes no more, which keeps the order. */
void spool_append(struct spool *spool, const char *bytes, size_t length)
{
    const size_t in_memory = (size_t)(spool->size - spool->file_size);
    const ssize_t result = in_memory ? 0 : write(spool->fd, bytes, length);
    const size_t written = (size_t)MAX(result, 0);
    memcpy(spool->memory + in_memory, bytes + written, length - written);
    spool->file_size += written;
    spool->size += length;
}

size_t spool_read(struct spool *spool, uint64_t offset, char *out, size_t size)
{
    const uint64_t end = spool->size, file_size = spool->file_size;
    if (offset >= end)
        return 0;
    if (offset < file_size) {
        const ssize_t got = pread(spool->fd, out, MIN(size, file_size - offset), (off_t)offset);
        return (size_t)MAX(got, 0);
    }
    size = MIN(size, end - offset);
    pthread_mutex_lock(&spool->lock);
    memcpy(out, spool->memory + (offset - file_size), size);
    pthread_mutex_unlock(&spool->lock);
    return size;
}
