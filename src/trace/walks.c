#include "trace/walks.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/snapshot_tracks.h"

static void drop_graph(struct walks *walks, struct state_walks *state)
{
    if (!state->unbuilt)
        return;
    graph_free(state->unbuilt);
    state->unbuilt = NULL;
    walks->unbuilt_count--;
}

static void drop_state(struct walks *walks, struct state_walks *state)
{
    drop_graph(walks, state);
    state->is_dropped = true;
    if (state->is_building)
        return;
    walk_tree_release(state->latest);
    walk_tree_release(state->earlier);
    free(state);
}

void walks_free(struct walks *walks)
{
    for (size_t i = 0; i < walks->count; i++)
        drop_state(walks, walks->states[i]);
    free(walks->states);
}

bool walks_add_graph(struct walks *walks, struct state_walks **own, const struct track *track,
                     struct graph *graph)
{
    if (!*own && array_reserve(walks->states, walks->capacity, walks->count + 1) &&
        (*own = calloc(1, sizeof **own)))
        walks->states[walks->count++] = *own;
    struct state_walks *state = *own;
    if (!state) {
        graph_free(graph);
        return false;
    }
    drop_graph(walks, state);
    state->track = track;
    state->unbuilt = graph;
    state->unbuilt_ns = clock_monotonic_ns();
    walks->unbuilt_count++;
    return true;
}

void walks_finish_state(struct walks *walks, struct state_walks *own)
{
    if (!own)
        return;
    own->summary = own->track->summary;
    own->track = NULL;
    walks->finished_count++;
}

void walks_drop_finished(struct walks *walks)
{
    if (walks->finished_count == 0)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < walks->count; i++)
        if (walks->states[i]->track)
            walks->states[kept++] = walks->states[i];
        else
            drop_state(walks, walks->states[i]);
    walks->count = kept;
    walks->finished_count = 0;
}

/* Entries only ever move towards the start of the list, so going that way misses none. */
bool walks_take_graph(struct walks *walks, size_t *place, struct taken_graph *taken)
{
    for (*place = MIN(*place, walks->count); *place > 0;) {
        struct state_walks *state = walks->states[--*place];
        if (!state->unbuilt)
            continue;
        *taken = (struct taken_graph){ state->unbuilt, state, state->unbuilt_ns };
        state->unbuilt = NULL;
        state->is_building = true;
        return true;
    }
    return false;
}

void walks_put_tree(struct walks *walks, const struct taken_graph *taken, struct walk_tree *tree)
{
    struct state_walks *state = taken->state;
    walks->unbuilt_count--;
    state->is_building = false;
    if (tree) {
        walk_tree_release(state->earlier);
        state->earlier = state->latest;
        state->earlier_ns = state->latest_ns;
        state->latest = tree;
        state->latest_ns = taken->walked_ns;
    }
    if (state->is_dropped)
        drop_state(walks, state);
}

bool walks_read(const struct walks *walks, bool any_is_alive, uint64_t now_ns,
                struct snapshot *snapshot)
{
    if (walks->count > 0 && !(snapshot->walks = calloc(walks->count, sizeof *snapshot->walks)))
        return false;
    for (size_t i = 0; i < walks->count; i++) {
        const struct state_walks *state = walks->states[i];
        if (!state->latest || (!state->track && any_is_alive))
            continue;
        const size_t track =
            snapshot_find_track(snapshot, state->track ? &state->track->summary : &state->summary);
        if (track < snapshot->track_count)
            snapshot->walks[snapshot->walk_count++] = (struct track_walk){
                .track = (uint32_t)track,
                .age_ns = now_ns - MIN(state->latest_ns, now_ns),
                .interval_ns = state->earlier ? state->latest_ns - state->earlier_ns : 0,
                .latest = walk_tree_retain(state->latest),
                .earlier = walk_tree_retain(state->earlier),
            };
    }
    return true;
}
