/*
 * writer_process.h - decides which process the reader may signal and look into.
 *
 * The pid in the ring is only a claim: the script may have overwritten it, or its process may have
 * ended and left the number to another. It is believed while it names the process that luatop gave
 * the ring to, or one that is seen to map this very ring.
 */
#ifndef LUATOP_TRACE_WRITER_PROCESS_H
#define LUATOP_TRACE_WRITER_PROCESS_H

#include <sys/types.h>

#include "ring/ring.h"

struct writer_process {
    pid_t trusted; /* the reader's child, or the reader itself: it needs no proof */
    pid_t proven;  /* 0 for none */
    int status_fd; /* of that one; unlike the number, it ends with its process */
};

static inline struct writer_process writer_trusting(pid_t trusted)
{
    return (struct writer_process){ .trusted = trusted };
}

/* Notes the process that has just been given the ring. Any thread may call it. */
void writer_admit(pid_t pid);

void writer_forget(struct writer_process *writer);

/* The writer's pid. Otherwise 0, with errno ESRCH unless the system would not tell. */
pid_t writer_find(struct writer_process *writer, const struct ring *ring);

/* Sends RING_RESUME_SIGNAL to the thread that writes. False if the writer cannot be found. */
bool writer_resume(struct writer_process *writer, const struct ring *ring);

#endif
