/*
 * walks.h - keeps each state's last two trees of holders, and the graph that the next is built of.
 *
 * A finished state's trees count as its live bytes do: only once no state is alive, and only until
 * another begins. Nothing here is thread-safe, but a graph that was taken needs no lock.
 */
#ifndef LUATOP_TRACE_WALKS_H
#define LUATOP_TRACE_WALKS_H

#include "holders/graph.h"
#include "profile/tracks.h"

/* What is kept for one state. */
struct state_walks {
    const struct track *track;    /* NULL once the state has finished */
    struct track_summary summary; /* its track's at that time */
    struct graph *unbuilt;
    uint64_t unbuilt_ns, latest_ns, earlier_ns; /* when each was walked, by the monotonic clock */
    struct walk_tree *latest, *earlier;
    bool is_building; /* a graph has been taken, and this must stay until its tree comes */
    bool is_dropped;  /* it is to be freed then */
};

/* It starts as zeros. */
struct walks {
    struct state_walks **states;
    size_t count, capacity;
    size_t finished_count;
    size_t unbuilt_count; /* graphs, with one that has been taken */
};

void walks_free(struct walks *walks);

/*
 * Takes over a complete graph, in place of any that is still unbuilt. `*own` is the state's entry,
 * and starts as NULL. False when memory runs out.
 */
bool walks_add_graph(struct walks *walks, struct state_walks **own, const struct track *track,
                     struct graph *graph);

/* Call it before the state's track is finished. NULL is ignored. */
void walks_finish_state(struct walks *walks, struct state_walks *own);
void walks_drop_finished(struct walks *walks);

struct taken_graph {
    struct graph *graph; /* the caller's to free */
    struct state_walks *state;
    uint64_t walked_ns;
};

/*
 * Goes through the unbuilt graphs, and then gives false. `*place` starts as SIZE_MAX. Each
 * must be answered with walks_put_tree before the next is taken.
 */
bool walks_take_graph(struct walks *walks, size_t *place, struct taken_graph *taken);

/* It takes over the tree, which is NULL if none could be built. */
void walks_put_tree(struct walks *walks, const struct taken_graph *taken, struct walk_tree *tree);

/* Gives the snapshot, which has its tracks, their walks. False when memory runs out. */
bool walks_read(const struct walks *walks, bool any_is_alive, uint64_t now_ns,
                struct snapshot *snapshot);

#endif
