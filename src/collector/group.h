/*
 * group.h - what the collectors of one process share: function ids, the calibration, and a writer
 * for each OS thread that runs Lua.
 *
 * A writer has one ring, and writes for one Lua state at a time, its *current* one. When an event
 * comes from another state, or from a state that last ran on another thread, records tell the
 * reader of the switch. A thread that ends leaves its writer to the next.
 *
 * The module on its own has a group for each state, whose one writer goes wherever the state does.
 */
#ifndef LUATOP_COLLECTOR_GROUP_H
#define LUATOP_COLLECTOR_GROUP_H

#include "collector/copies.h"
#include "collector/functions.h"

struct collector;

struct ring_writer {
    struct stream stream;
    struct collector *current; /* NULL for none */
    uintptr_t thread;          /* its thread_identity; 0 while it has none */
    uint64_t unloads;          /* the group's, when its C functions were last forgotten */
    struct collector_group *group;
    struct ring_writer *next;
    struct functions functions;
};

/* Gets a ring from the luatop command for the calling thread. NULL if there is none to be had. */
typedef struct ring *ring_supplier(void);

struct collector_group {
    /* Guards the lists, each writer's `current` and `thread`, and each collector's turn. */
    pthread_mutex_t lock;
    struct collector *collectors;
    size_t collector_count;
    struct ring_writer *writers;
    struct collector_copies *copies, own_copies; /* the first is the second, or another copy's */
    _Atomic uint64_t
        unloads; /* how many libraries the process had unloaded when a state last began */

    struct reader_link *link;
    ring_supplier *supply;      /* NULL in a group with one writer */
    void *(*open_module)(void); /* as dlopen; likewise */
    pthread_key_t own_writer;
    struct ring *only_ring;                    /* of a group with one writer */
    struct ring_peek_addresses peek_addresses; /* those that are the same for every state */
    bool
        starts_paused; /* the next writer does, as the thread that forked this process was paused */
    size_t signal_holders; /* collectors; see pause.c */
    struct collector_group *next;
    struct function_table table;

    pthread_mutex_t calibration_lock;
    struct calibration *calibration; /* NULL until it is needed */
};

/*
 * These two give NULL when memory runs out. The link and the one ring stay the caller's. A thread's
 * writer is passed to `end_thread` when that thread ends.
 */
struct collector_group *group_create(struct reader_link *link, ring_supplier *supply,
                                     void (*end_thread)(void *writer));
struct collector_group *group_create_with_ring(struct reader_link *link, struct ring *ring);

/* Only for a group with one writer and no collectors. NULL is ignored. */
void group_destroy(struct collector_group *group);

/*
 * The calling thread's writer, for which it may have to ask for a ring. NULL if there is none. Call
 * it with the lock held.
 */
struct ring_writer *group_find_writer(struct collector_group *group);

/* In a forked child: drops every writer, since their rings are the parent's. */
void group_forget_writers(struct collector_group *group);

#endif
