/*
 * reader_link.h - what all rings of one reader share: whether it lives, and a way to wake it.
 *
 * Writers cannot change the first part. If one overwrites the second, the reader merely wakes for
 * nothing, or counts too many as missed. So no writer can cut another off from the reader.
 */
#ifndef LUATOP_RING_READER_LINK_H
#define LUATOP_RING_READER_LINK_H

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Its file's name, which shows among the mappings of a process that another one traces. */
#define READER_LINK_NAME "luatop-link"

enum {
    SHARED_PAGE_SIZE = 65536 /* whole pages on every system */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the parts need pages of their own */
struct reader_link {
    /* Read-only in a writer's process. */
    union {
        pthread_mutex_t alive; /* robust, and held for as long as the reader lives */
        atomic_uint alive_words[sizeof(pthread_mutex_t) / sizeof(atomic_uint)];
    };
    unsigned owner_word; /* the one in which the kernel marks the death of the mutex's owner */
    bool
        is_in_process; /* the reader is a thread of the writers' process, and lives while they do */

    /*
     * A process that cannot use luatop's socket sets `wants_ring`. The reader then offers a ring
     * here, by its own descriptor, or counts a refusal. The inode is 0 while there is none.
     */
    atomic_int offered_fd;
    _Atomic uint64_t offered_inode;
    atomic_uint refusals;
    atomic_bool is_closed; /* the run is over, so there will be no more rings */

    alignas(SHARED_PAGE_SIZE) atomic_uint wake_ups; /* a futex word, on which the reader sleeps */
    atomic_bool wants_ring;
    atomic_uchar cut_off; /* counts writers that could neither ask for a ring nor take an offer */
};

/*
 * A new link, and a close-on-exec descriptor for writers to map. The reader counts as gone once the
 * calling thread has ended. With a NULL `fd` it is for writers of this process. NULL, with errno,
 * on failure.
 */
struct reader_link *reader_link_create(int *fd);

/* Only for the thread that created it. */
void reader_link_destroy(struct reader_link *link);

/* Offers the ring that has this descriptor, or with -1 none. */
void reader_link_offer_ring(struct reader_link *link, int fd);

/* For a writer. NULL, with errno, on failure. */
struct reader_link *reader_link_map(int fd);

bool reader_link_is_alive(const struct reader_link *link);
void reader_link_wake(struct reader_link *link);

/* Sleeps until the time is up, unless there has been a wake-up since `wake_ups` was read. */
void reader_link_sleep(struct reader_link *link, unsigned wake_ups, uint64_t ns);

#endif
