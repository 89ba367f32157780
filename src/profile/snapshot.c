#include "profile/snapshot.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"

_Static_assert(offsetof(struct line, hits) == sizeof(uint64_t) &&
                   offsetof(struct path_line, excl_ns) == sizeof(uint64_t) &&
                   offsetof(struct opcode, count) == sizeof(uint64_t) &&
                   offsetof(struct opcode_pair, count) == sizeof(uint64_t) &&
                   offsetof(struct bucket, count) == sizeof(uint64_t),
               "a key fills one word");

/* Where a snapshot keeps each list. */
#define PLACE(items, count)                                                 \
    {                                                                       \
        offsetof(struct snapshot, items), offsetof(struct snapshot, count), \
            sizeof *((struct snapshot *)0)->items                           \
    }
static const struct {
    size_t items, count, item_size;
} places[LIST_COUNT] = {
    [LIST_FUNCTIONS] = PLACE(functions, function_count),
    [LIST_NODES] = PLACE(nodes, node_count),
    [LIST_STACK] = PLACE(stack, stack_depth),
    [LIST_TIMELINE] = PLACE(timeline, span_count),
    [LIST_TRACKS] = PLACE(tracks, track_count),
    [LIST_TRACK_STACKS] = PLACE(track_stacks, track_stack_count),
    [LIST_TRACK_FIGURES] = PLACE(track_figures, track_figure_count),
    [LIST_ABORTS] = PLACE(aborts, abort_count),
    [LIST_STRIP_POINTS] = PLACE(strip_points, strip_point_count),
    [LIST_SLOW_CALLS] = PLACE(slow_calls, slow_call_count),
    [LIST_SLOW_NODES] = PLACE(slow_nodes, slow_node_count),
    [LIST_SUSPENSIONS] = PLACE(suspensions, suspension_count),
    [LIST_SUSPENDED_FRAMES] = PLACE(suspended_frames, suspended_frame_count),
    [LIST_SLICES] = PLACE(slices, slice_count),
    [LIST_HEAP_POINTS] = PLACE(heap_points, heap_point_count),
    [LIST_LINES] = PLACE(lines, line_count),
    [LIST_PATH_LINES] = PLACE(path_lines, path_line_count),
    [LIST_OPCODES] = PLACE(opcodes, opcode_count),
    [LIST_PAIRS] = PLACE(pairs, pair_count),
    [LIST_BUCKETS] = PLACE(buckets, bucket_count),
};

struct snapshot_list snapshot_get_list(const struct snapshot *snapshot, enum list_id id)
{
    struct snapshot_list list = { .item_size = places[id].item_size };
    memcpy(&list.items, (const char *)snapshot + places[id].items, sizeof list.items);
    memcpy(&list.count, (const char *)snapshot + places[id].count, sizeof list.count);
    return list;
}

void snapshot_set_list(struct snapshot *snapshot, enum list_id id, struct snapshot_list list)
{
    memcpy((char *)snapshot + places[id].items, &list.items, sizeof list.items);
    memcpy((char *)snapshot + places[id].count, &list.count, sizeof list.count);
}

void snapshot_drop_empty_items(struct snapshot *snapshot, enum list_id id)
{
    struct snapshot_list list = snapshot_get_list(snapshot, id);
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++) {
        uint64_t any = 0;
        for (size_t at = sizeof any; at < list.item_size; at += sizeof any)
            any |= *list_counter(list, i, at);
        if (any)
            memmove(list_counter(list, kept++, 0), list_counter(list, i, 0), list.item_size);
    }
    list.count = kept;
    snapshot_set_list(snapshot, id, list);
}

bool snapshot_set_stack(struct snapshot *snapshot, const struct track_summary *track)
{
    free(snapshot->stack);
    snapshot->stack_depth = track ? track->stack_depth : 0;
    snapshot->stack = array_copy(track ? &snapshot->track_stacks[track->stack_start] : NULL,
                                 snapshot->stack_depth, sizeof *snapshot->stack);
    return snapshot->stack != NULL;
}

bool snapshot_allocate_node_metrics(struct snapshot *snapshot)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!metrics[metric].by_path || !metric_is_held(metric, snapshot->contents))
            continue;
        snapshot->node_metrics[metric] = calloc(snapshot->node_count + 1, sizeof(uint64_t));
        if (!snapshot->node_metrics[metric])
            return false;
    }
    return true;
}

uint64_t snapshot_node_total(const struct snapshot *snapshot, enum metric metric)
{
    uint64_t total = 0;
    for (size_t i = 0; i < snapshot->node_count; i++)
        total += snapshot->node_metrics[metric][i];
    return total;
}

void snapshot_drop_walks(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->walk_count; i++) {
        walk_tree_release(snapshot->walks[i].latest);
        walk_tree_release(snapshot->walks[i].earlier);
    }
    free(snapshot->walks);
    snapshot->walks = NULL;
    snapshot->walk_count = 0;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    for (enum list_id id = 0; id < LIST_COUNT; id++)
        free(snapshot_get_list(snapshot, id).items);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        free(snapshot->node_metrics[metric]);
    snapshot_drop_walks(snapshot);
    free(snapshot->storage);
    free(snapshot);
}

const char *snapshot_notice_text(enum notice notice)
{
    switch (notice) {
    case NOTICE_FUNCTIONS_FULL:
        return "too many functions: the excess is gathered in (other functions)";
    case NOTICE_TREE_FULL:
        return "too many call paths: the excess is in (other paths); the table is exact";
    case NOTICE_HOOK_LOST:
        return "the hook was replaced: what ran without it is not counted";
    case NOTICE_DAMAGED:
        return "the script's process damaged the event stream: counting stopped there";
    case NOTICE_NO_MEMORY:
        return "out of memory: counting stopped there";
    case NOTICE_CODE_FULL:
        return "too much code: some lines or opcodes are not counted; the table is exact";
    case NOTICE_UNCOVERED:
        return "not covered: some processes or Lua states that ran beside the profiled ones";
    case NOTICE_NO_LUA:
        return "nothing was profiled: luatop saw no Lua code run";
    case NOTICE_UNSUPPORTED_LUA:
        return "not covered: a version or build of Lua that luatop cannot profile";
    case NOTICE_MANY_DISCARDED:
        return "over a tenth of the samples were discarded: the shares may be wrong";
    case NOTICE_THREADS_MISSED:
        return "not covered: threads that luatop lacked the resources to sample";
    case NOTICE_TRACKS_FULL:
        return "too many states and call paths: one state's figures may be incomplete; the sum is "
               "exact";
    case NOTICE_CONTENTS_DIFFER:
        return "left out of the sum: lines, opcodes, memory, waits, gc or elapsed times that only "
               "some profiles have";
    case NOTICE_SAMPLED:
        return "sampled: luatop's collector cannot reach this Lua, so calls are not counted";
    case NOTICE_JIT_OFF:
        return "the JIT is off so that calls can be counted: the times are the interpreter's";
    case NOTICE_ABORTS_FULL:
        return "too many aborted traces: some of their lines and reasons are left out";
    case NOTICE_END:
        break;
    }
    return "";
}

static bool has_inlined_calls(const struct snapshot *snapshot)
{
    for (size_t i = 0; (snapshot->contents & CONTENT_JIT) && i < snapshot->function_count; i++)
        if (function_has_inlined_calls(&snapshot->functions[i]))
            return true;
    return false;
}

const char *snapshot_next_notice(const struct snapshot *snapshot, unsigned *place,
                                 char buffer[SNAPSHOT_NOTICE_SIZE])
{
    const struct missed *missed = &snapshot->missed;
    while (1U << *place <= NOTICE_END) {
        const enum notice notice = 1U << (*place)++;
        if (notice == NOTICE_END && has_inlined_calls(snapshot))
            return "some functions, marked " INLINED_MARK
                   " in tables, include the time of calls inlined into them";
        if (notice == NOTICE_UNCOVERED && missed->count) {
            snprintf(buffer, SNAPSHOT_NOTICE_SIZE, "not covered: %s %s%s%s",
                     units_format(UNIT_COUNT, missed->count).text,
                     missed->count == 1 ? "process or Lua state" : "processes or Lua states",
                     *missed->names ? ": " : "", missed->names);
            return buffer;
        }
        if (notice == NOTICE_SAMPLED && (snapshot->contents & CONTENT_MIXED))
            return "partly sampled: calls are not counted for the functions with sampled time";
        if (snapshot->notices & notice)
            return snapshot_notice_text(notice);
    }
    return NULL;
}

void missed_add_name(struct missed *missed, const char *name)
{
    char listed[sizeof missed->names + sizeof ", , "], sought[sizeof listed];
    snprintf(listed, sizeof listed, ", %s, ", missed->names);
    snprintf(sought, sizeof sought, ", %s, ", name);
    const size_t used = strlen(missed->names);
    const char *comma = used ? ", " : "";
    if (*name && used + strlen(comma) + strlen(name) < sizeof missed->names &&
        !strstr(listed, sought))
        snprintf(missed->names + used, sizeof missed->names - used, "%s%s", comma, name);
}

bool function_has_row(const struct function *function)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (function->metrics[metric] && metric_adds_up(metric))
            return true;
    return function->on_stack;
}

size_t snapshot_row_count(const struct snapshot *snapshot)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        count += function_has_row(&snapshot->functions[i]);
    return count;
}

uint32_t *snapshot_number_sources(const struct snapshot *snapshot)
{
    struct map seen = { 0 };
    uint32_t *numbers = calloc(snapshot->function_count, sizeof *numbers);
    for (size_t i = 0; numbers && i < snapshot->function_count; i++) {
        if (!map_number(&seen, (uintptr_t)snapshot->functions[i].source, &numbers[i])) {
            free(numbers);
            numbers = NULL;
        }
    }
    map_free(&seen);
    return numbers;
}

const char *function_position(const struct function *function, char out[SNAPSHOT_POSITION_SIZE])
{
    if (function->kind == FUNCTION_LUA)
        snprintf(out, SNAPSHOT_POSITION_SIZE, "%s:%" PRIu32, function->source->file,
                 function->line);
    else
        snprintf(out, SNAPSHOT_POSITION_SIZE, "%s", function->source->file);
    return out;
}

static bool ends_line(const struct source *source, size_t at)
{
    return at < source->length && (source->text[at] == '\n' || source->text[at] == '\r');
}

const char *source_next_line(const struct source *source, size_t *offset, size_t *length)
{
    static const char mark[] = "\xEF\xBB\xBF";
    if (!source->text || *offset >= source->length)
        return NULL;
    size_t start = *offset;
    if (start == 0 && source->length >= strlen(mark) && !memcmp(source->text, mark, strlen(mark)))
        start = strlen(mark);
    size_t end = start;
    while (end < source->length && !ends_line(source, end))
        end++;
    const bool is_pair = ends_line(source, end + 1) && source->text[end + 1] != source->text[end];
    *length = end - start;
    *offset = end + (end < source->length) + is_pair;
    return source->text + start;
}
