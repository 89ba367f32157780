/* shared_memory.h - memory that two processes map, held in a file that has no name. */
#ifndef LUATOP_OS_SHARED_MEMORY_H
#define LUATOP_OS_SHARED_MEMORY_H

#include <stddef.h>
#include <stdio.h>

/*
 * A close-on-exec descriptor, or -1 with errno. The file can grow but never shrink, so no process
 * can make another's mapping raise SIGBUS.
 */
int shared_memory_create(const char *name, size_t size);

/*
 * Maps `size` bytes of a file, or with an `fd` of -1 private memory, at the start of a range of
 * `reserved` bytes that is aligned to `alignment`. NULL, with errno, on failure.
 */
void *shared_memory_map(int fd, size_t size, size_t reserved, size_t alignment);

/*
 * A copy of `size` bytes at `offset` of the file whose start is mapped at `mapping`, as a stream
 * for the caller to close. It needs no descriptor. NULL on failure.
 */
FILE *shared_memory_read(void *mapping, size_t offset, size_t size);

#endif
