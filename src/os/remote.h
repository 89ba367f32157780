/*
 * remote.h - reads another process's memory. Nothing is ever written there.
 *
 * A pointer that was read from there is only an address: it may be anything, and is never followed.
 */
#ifndef LUATOP_OS_REMOTE_H
#define LUATOP_OS_REMOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct range {
    uintptr_t low, high;
};

static inline bool range_holds(struct range range, uintptr_t address)
{
    return address >= range.low && address < range.high;
}

/* Whether an object could be at this address. */
static inline bool remote_is_plausible(uintptr_t address)
{
    return address % sizeof address == 0 && address >> 16 != 0 && address >> 48 == 0;
}

/* All of it, or false with errno. `tid` is any living thread of the process. */
bool remote_read(pid_t tid, uintptr_t address, void *out, size_t size);

/* Returns false to end the visit. */
typedef bool remote_visitor(void *context, uintptr_t address, const uintptr_t *words, size_t count);

/*
 * Visits the pages of a range that the process has used, in pieces. The others stay unmapped,
 * unless the range is very short. False if the visitor ended it.
 */
bool remote_visit(pid_t tid, struct range range, remote_visitor *visit, void *context);

#endif
