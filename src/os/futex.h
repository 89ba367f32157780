/* futex.h - sleeps on a word of memory, which two processes may share. */
#ifndef LUATOP_OS_FUTEX_H
#define LUATOP_OS_FUTEX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Sleeps for at most `ns` if the word still holds `expected`. It may return early. */
void futex_wait(atomic_uint *word, unsigned expected, uint64_t ns);

/* Wakes every thread that sleeps on the word. */
void futex_wake(atomic_uint *word);

/* These are for the word of a robust mutex, from which the kernel takes its owner when that dies.
 */
bool futex_has_owner(unsigned word);
bool futex_is_own(unsigned word);

#endif
