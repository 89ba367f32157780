/*
 * reader_thread.h - runs a tracer on a thread of its own.
 *
 * Once it has started, every function may be called from any thread, but reader_thread_finish and
 * reader_thread_destroy from only one.
 */
#ifndef LUATOP_TRACE_READER_THREAD_H
#define LUATOP_TRACE_READER_THREAD_H

#include "trace/admission.h"

struct reader_thread;

/* The run's profile now, as bytes for the module, which the caller frees. NULL on failure. */
typedef char *reader_thread_encoder(void *context, size_t *size);

struct reader_thread_settings {
    unsigned extras; /* enum ring_extra */
    bool collecting;
    /* For the writers' requests for a snapshot. NULL if the only writer is this process. */
    reader_thread_encoder *encode;
    /*
     * Hears of each reset, a script's included, before any snapshot that has it is returned. It
     * must not call the functions here. It may be NULL.
     */
    void (*on_reset)(void *context, uint32_t resets);
    void *context;
};

/*
 * Rings can be admitted from now on. The writers count the reader as gone once the calling thread
 * has ended. NULL, with errno, on failure.
 */
struct reader_thread *reader_thread_create(const struct reader_thread_settings *settings);

/* `command` must be clean and outlive the snapshots. False, with errno, on failure. */
bool reader_thread_start(struct reader_thread *reader_thread, pid_t child, const char *command);

/* Reads what is left, closes the rings and ends the thread. Snapshots can still be taken. */
void reader_thread_finish(struct reader_thread *reader_thread);

/* By the thread that created it, if its own has finished or never started. It invalidates
 * snapshots. */
void reader_thread_destroy(struct reader_thread *reader_thread);

struct admission *reader_thread_admission(struct reader_thread *reader_thread);

/* The descriptor of the link that writers map; -1 if the only writer is this process. */
int reader_thread_link_fd(const struct reader_thread *reader_thread);

/* It first builds the holders, as below. NULL when memory runs out. */
struct snapshot *reader_thread_snapshot(struct reader_thread *reader_thread, bool begin_lap);
void reader_thread_reset(struct reader_thread *reader_thread);
void reader_thread_collect(struct reader_thread *reader_thread, bool collecting);

/* Whether any writer is to collect, which a script can change. It never waits for the tracer. */
bool reader_thread_is_collecting(const struct reader_thread *reader_thread);

/* Returns how many states were asked. */
size_t reader_thread_ask(struct reader_thread *reader_thread, enum heap_request kind,
                         struct track_choice choice);

/* Whether each state that ends from now on is to send its holders. */
void reader_thread_want_final_holders(struct reader_thread *reader_thread, bool is_wanted);

/*
 * Builds the trees of the heaps that have been walked. That may take seconds, which are the calling
 * thread's alone: the rings are read meanwhile.
 */
void reader_thread_build_holders(struct reader_thread *reader_thread);

/* It never waits for the tracer. */
struct heap_status reader_thread_heap_status(struct reader_thread *reader_thread);

struct tracer_status {
    bool has_seen_writer; /* a process has asked for a ring */
    bool has_seen_script; /* and a state has run Lua code */
    bool child_is_stopped;
    unsigned interrupts; /* SIGINTs that are known to have reached the child */
};

struct tracer_status reader_thread_status(struct reader_thread *reader_thread);

#endif
