#include "export/saved_single_calls.h"

#include <stdlib.h>

/* One more than the index, so that TRACK_UNKNOWN is 0. */
static void code_track(struct coder *coder, uint32_t *track)
{
    const uint32_t number = (uint32_t)coder_number(coder, (uint32_t)(*track + 1), UINT32_MAX);
    if (!coder->out)
        *track = number - 1;
}

static void code_buckets(struct coder *coder)
{
    coder_begin_list(coder, LIST_BUCKETS, "buckets of elapsed times");
    for (size_t i = 0; i < coder->snapshot->bucket_count && !coder->failed; i++) {
        struct bucket *bucket = &coder->snapshot->buckets[i];
        CODE(coder, bucket->function);
        CODE(coder, bucket->index);
        CODE(coder, bucket->count);
        CODE(coder, bucket->total_ns);
        CODE(coder, bucket->begun);
    }
}

static void code_strips(struct coder *coder)
{
    coder_begin_list(coder, LIST_STRIP_POINTS, "points in strips");
    for (size_t i = 0; i < coder->snapshot->strip_point_count && !coder->failed; i++) {
        struct strip_point *point = &coder->snapshot->strip_points[i];
        CODE(coder, point->function);
        code_track(coder, &point->track);
        CODE(coder, point->start_ns);
        CODE(coder, point->elapsed_ns);
        CODE(coder, point->count);
        CODE(coder, point->total_ns);
    }
}

static void code_slow_calls(struct coder *coder)
{
    coder_begin_list(coder, LIST_SLOW_CALLS, "slow calls");
    for (size_t i = 0; i < coder->snapshot->slow_call_count && !coder->failed; i++) {
        struct slow_call *call = &coder->snapshot->slow_calls[i];
        CODE(coder, call->function);
        code_track(coder, &call->track);
        CODE(coder, call->number);
        CODE(coder, call->start_ns);
        CODE(coder, call->elapsed_ns);
        for (enum call_part part = 0; part < PART_COUNT; part++)
            CODE(coder, call->parts_ns[part]);
        CODE(coder, call->first_node);
        CODE(coder, call->node_count);
        CODE_UP_TO(coder, call->is_duplicate, true);
        CODE_UP_TO(coder, call->is_estimate, true);
    }
    coder_begin_list(coder, LIST_SLOW_NODES, "call paths in slow calls");
    for (size_t i = 0; i < coder->snapshot->slow_node_count && !coder->failed; i++) {
        struct slow_node *node = &coder->snapshot->slow_nodes[i];
        CODE(coder, node->parent);
        CODE(coder, node->function);
        CODE(coder, node->excl_ns);
        CODE(coder, node->wait_ns);
        CODE(coder, node->suspended_ns);
    }
}

static void code_suspensions(struct coder *coder)
{
    coder_begin_list(coder, LIST_SUSPENSIONS, "places of suspended coroutines");
    for (size_t i = 0; i < coder->snapshot->suspension_count && !coder->failed; i++) {
        struct suspension *item = &coder->snapshot->suspensions[i];
        code_track(coder, &item->track);
        CODE(coder, item->first_frame);
        CODE(coder, item->depth);
        CODE(coder, item->count);
        CODE(coder, item->longest_ns);
        CODE(coder, item->shortest_ns);
    }
    coder_begin_list(coder, LIST_SUSPENDED_FRAMES, "frames of suspended coroutines");
    for (size_t i = 0; i < coder->snapshot->suspended_frame_count && !coder->failed; i++) {
        CODE(coder, coder->snapshot->suspended_frames[i].function);
        CODE(coder, coder->snapshot->suspended_frames[i].line);
    }
}

static void code_slices(struct coder *coder)
{
    coder_begin_list(coder, LIST_SLICES, "slices");
    for (size_t i = 0; i < coder->snapshot->slice_count && !coder->failed; i++) {
        struct slice *slice = &coder->snapshot->slices[i];
        CODE(coder, slice->function);
        code_track(coder, &slice->track);
        CODE(coder, slice->start_ns);
        CODE(coder, slice->ns);
        CODE(coder, slice->depth);
        CODE_UP_TO(coder, slice->is_estimate, true);
    }
    coder_begin_list(coder, LIST_HEAP_POINTS, "sizes of heaps");
    for (size_t i = 0; i < coder->snapshot->heap_point_count && !coder->failed; i++) {
        struct heap_point *point = &coder->snapshot->heap_points[i];
        code_track(coder, &point->track);
        CODE(coder, point->at_ns);
        CODE(coder, point->bytes);
    }
}

void saved_single_calls_code(struct coder *coder)
{
    CODE(coder, coder->snapshot->window_start_ns);
    code_buckets(coder);
    code_strips(coder);
    code_slow_calls(coder);
    code_suspensions(coder);
    code_slices(coder);
}

/* A key goes field by field, since the order of its bytes differs between machines. */
static void code_figure(struct coder *coder, struct track_figure *figure)
{
    union {
        uint64_t word;
        struct bucket bucket;
    } key = { figure->item };
    CODE(coder, figure->track);
    CODE(coder, key.bucket.function);
    CODE(coder, key.bucket.index);
    CODE(coder, figure->counter);
    CODE(coder, figure->value);
    figure->item = key.word;
}

static void write_figures(struct coder *coder)
{
    const struct snapshot *snapshot = coder->snapshot;
    size_t count = 0;
    for (size_t i = 0; i < snapshot->track_figure_count; i++)
        count += snapshot->track_figures[i].list == LIST_BUCKETS;
    byte_buffer_add_varint(coder->out, count);
    for (size_t i = 0; i < snapshot->track_figure_count; i++) {
        struct track_figure figure = snapshot->track_figures[i];
        if (figure.list == LIST_BUCKETS)
            code_figure(coder, &figure);
    }
}

static void read_figures(struct coder *coder)
{
    struct snapshot *snapshot = coder->snapshot;
    const size_t count = coder_take_count(coder, SAVED_MOST_ITEMS - snapshot->track_figure_count,
                                          "figures of states");
    struct track_figure *figures = reallocarray(
        snapshot->track_figures, snapshot->track_figure_count + count + 1, sizeof *figures);
    if (!figures) {
        coder_fail(coder, "out of memory");
        return;
    }
    snapshot->track_figures = figures;
    for (size_t i = 0; i < count && !coder->failed; i++) {
        struct track_figure *figure = &figures[snapshot->track_figure_count++];
        *figure = (struct track_figure){ .list = LIST_BUCKETS };
        code_figure(coder, figure);
    }
}

void saved_single_calls_code_figures(struct coder *coder)
{
    (coder->out ? write_figures : read_figures)(coder);
}
