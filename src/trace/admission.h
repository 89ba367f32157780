/*
 * admission.h - makes rings for the threads that ask, and keeps them until the tracer takes them.
 *
 * It has a lock of its own, so that a new process never waits for the tracer to decode. Any thread
 * may call these functions.
 */
#ifndef LUATOP_TRACE_ADMISSION_H
#define LUATOP_TRACE_ADMISSION_H

#include "ring/reader_link.h"
#include "trace/tracer.h"

enum {
    ADMISSION_MOST_RINGS = 1024 /* at once */
};

struct admission {
    struct reader_link *link;
    bool tsc, has_accounts;
    unsigned extras;
    atomic_bool wants_final_holders; /* what a new ring is told */
    atomic_bool has_admitted;        /* any ring; it is set before that ring's Lua runs a script */

    pthread_mutex_t lock; /* guards the rest */
    bool collecting;      /* what a new ring starts with */
    bool has_costs;       /* a writer has measured them, so the next need not at once */
    bool is_closed;
    size_t rings_taken;        /* that the tracer has */
    struct ring_offer *offers; /* that it has yet to take, the newest first */
    size_t offer_count;
    struct ring_offer *spare; /* for a process that cannot ask; see struct reader_link */
    unsigned notices;
    struct missed missed;
};

void admission_init(struct admission *admission, struct reader_link *link, unsigned extras,
                    bool collecting);
void admission_free(struct admission *admission);

/*
 * A new ring for a thread that the kernel has named, as a descriptor for the caller to close. If
 * there can be none, it counts the process as missed, and returns -1.
 */
int admission_admit(struct admission *admission, pid_t pid, pid_t tid);

/* A new ring for this process, which stays mapped until the tracer is freed. NULL on failure. */
struct ring *admission_admit_self(struct admission *admission);

/* Notes Lua that runs unprofiled. `name` is its process's, and may be empty. */
void admission_note_missed(struct admission *admission, enum notice notice, const char *name);

void admission_collect(struct admission *admission, bool collecting);

/* Gives the tracer what has come since the last call. With `is_last`, nothing more is admitted. */
void admission_hand_over(struct admission *admission, struct tracer *tracer, bool is_last);

#endif
