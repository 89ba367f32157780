/*
 * writer_process.h - decides which process the reader may signal and look into.
 *
 * The pid in the ring is only a claim: the script may have overwritten it, it may belong to another
 * namespace, or its process may have ended and left the number to a stranger. It is believed for as
 * long as it names a process that the kernel has shown to map this very ring.
 */
#ifndef LUATOP_TRACE_WRITER_PROCESS_H
#define LUATOP_TRACE_WRITER_PROCESS_H

#include <sys/types.h>

#include "ring/ring.h"

struct writer_process {
    pid_t trusted; /* the reader's child, or the reader itself: it needs no proof */
    pid_t proven;  /* 0 for none */
    int folder;    /* that one's in /proc; unlike the number, it ends with its process */
};

static inline struct writer_process writer_trusting(pid_t trusted)
{
    return (struct writer_process){ .trusted = trusted };
}

void writer_forget(struct writer_process *writer);

/* The writer's pid. Otherwise 0, with errno ESRCH unless the system would not tell. */
pid_t writer_find(struct writer_process *writer, const struct ring *ring);

/* Sends RING_RESUME_SIGNAL to the thread that writes. False if the writer cannot be found. */
bool writer_resume(struct writer_process *writer, const struct ring *ring);

#endif
