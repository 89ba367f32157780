/*
 * remote.h - reads another process's memory. Nothing is ever written there.
 *
 * A pointer that was read from there is only an address: it may be anything, and is never followed.
 */
#ifndef LUATOP_OS_REMOTE_H
#define LUATOP_OS_REMOTE_H

#include <sys/uio.h>

#include "os/procfs.h"

/* Whether an object could be at this address. */
static inline bool remote_is_plausible(uintptr_t address)
{
    return address % sizeof address == 0 && address >> 16 != 0 && address >> 48 == 0;
}

/*
 * Reads all `size` bytes, or returns false with errno. `tid` is any living thread of the process.
 */
bool remote_read(pid_t tid, uintptr_t address, void *out, size_t size);

/* The same for this process's own memory, by calls that any seccomp filter must allow. */
bool remote_read_self(uintptr_t address, void *out, size_t size);

/* Reads `count` pieces of it, each from its own address. Returns the bytes read, or -1. */
ssize_t remote_gather_self(const struct iovec *out, const struct iovec *from, size_t count);

/* Whether luatop may read this thread: returns 0 or an error number. */
int remote_try(pid_t tid);

/* The same for a child that is started for the purpose. Call it while luatop has one thread. */
int remote_try_child(void);

/* A descriptor that becomes readable when the process ends; -1, with errno, on failure. */
int remote_watch(pid_t pid);

/* Returns false to end the visit. */
typedef bool remote_visitor(void *context, uintptr_t address, const uintptr_t *words, size_t count);

/*
 * Visits, in pieces, the pages of a range that the process has used. Unused pages are skipped,
 * since reading would map them, unless the range is very short. False if the visitor ended it.
 */
bool remote_visit(pid_t tid, struct range range, remote_visitor *visit, void *context);

#endif
