#include "export/saved_tracks.h"

#include "base/array.h"
#include "profile/snapshot_tracks.h"

static void code_track(struct coder *coder, struct track_summary *track)
{
    CODE(coder, track->id);
    CODE(coder, track->count);
    CODE(coder, track->run);
    CODE_UP_TO(coder, track->pid, INT32_MAX);
    CODE_UP_TO(coder, track->tid, INT32_MAX);
    CODE(coder, track->state);
    CODE(coder, track->mode);
    CODE_UP_TO(coder, track->activity, TRACK_FINISHED);
    CODE(coder, track->stack_start);
    CODE(coder, track->stack_depth);
    coder_name_in(coder, track->command, sizeof track->command);
    coder_name_in(coder, track->lua, sizeof track->lua);
    CODE(coder, track->calls);
    CODE(coder, track->total_ns);
    CODE(coder, track->wait_ns);
    CODE(coder, track->overhead_ns);
    CODE(coder, track->preempted_ns);
    CODE(coder, track->cpu_ns);
    CODE(coder, track->gc_cycles);
    CODE(coder, track->heap_bytes);
}

void saved_tracks_code(struct coder *coder)
{
    coder_begin_list(coder, LIST_TRACKS, "states");
    for (size_t i = 0; i < coder->snapshot->track_count && !coder->failed; i++)
        code_track(coder, &coder->snapshot->tracks[i]);
    coder_begin_list(coder, LIST_TRACK_STACKS, "frames on the states' stacks");
    for (size_t i = 0; i < coder->snapshot->track_stack_count && !coder->failed; i++)
        CODE(coder, coder->snapshot->track_stacks[i]);
}

void saved_tracks_code_resident(struct coder *coder)
{
    for (size_t i = 0; i < coder->snapshot->track_count && !coder->failed; i++)
        CODE_UP_TO(coder, coder->snapshot->tracks[i].resident_bytes, TRACK_MOST_RESIDENT_BYTES);
}

/* A key goes field by field, since the order of its bytes differs between machines. */
static void code_figure_item(struct coder *coder, struct track_figure *figure)
{
    static const uint16_t lists[] = { LIST_FUNCTIONS, LIST_NODES, LIST_LINES, LIST_OPCODES,
                                      LIST_PAIRS };
    size_t kind = 0;
    while (kind + 1 < ARRAY_LENGTH(lists) && lists[kind] != figure->list)
        kind++;
    CODE(coder, figure->track);
    figure->list = lists[coder_number(coder, kind, ARRAY_LENGTH(lists) - 1)];
    if (figure->list < LIST_LINES) {
        CODE(coder, figure->item);
        return;
    }
    union {
        uint64_t word;
        struct opcode opcode; /* a line's key has the same fields */
        struct opcode_pair pair;
    } key = { figure->item };
    CODE(coder, key.opcode.function);
    if (figure->list == LIST_PAIRS) {
        CODE(coder, key.pair.first);
        CODE(coder, key.pair.second);
    } else {
        CODE(coder, key.opcode.opcode);
    }
    figure->item = key.word;
}

/* The buckets' figures have a section of their own, since older readers refuse them here. */
static void begin_figures(struct coder *coder)
{
    const struct snapshot *snapshot = coder->snapshot;
    size_t count = 0;
    for (size_t i = 0; i < snapshot->track_figure_count; i++)
        count += snapshot->track_figures[i].list != LIST_BUCKETS;
    if (coder->out)
        byte_buffer_add_varint(coder->out, count);
    else
        coder_begin_list(coder, LIST_TRACK_FIGURES, "figures of states");
}

/* A counter that a later luatop has added is skipped. */
void saved_tracks_code_figures(struct coder *coder)
{
    struct snapshot *snapshot = coder->snapshot;
    begin_figures(coder);
    struct track_figure last = { 0 };
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->track_figure_count && !coder->failed; i++) {
        struct track_figure figure = coder->out ? snapshot->track_figures[i] : last;
        if (figure.list == LIST_BUCKETS)
            continue;
        const bool is_new =
            figure.item != last.item || figure.track != last.track || figure.list != last.list;
        const uint64_t head =
            coder_number(coder, 2 * (uint64_t)figure.counter + is_new, 2 * UINT16_MAX + 1);
        figure.counter = (uint16_t)(head / 2);
        if (head % 2)
            code_figure_item(coder, &figure);
        CODE(coder, figure.value);
        if (!coder->out && track_figure_has_known_counter(&figure))
            snapshot->track_figures[kept++] = figure;
        last = figure;
    }
    if (!coder->out)
        snapshot->track_figure_count = kept;
}
