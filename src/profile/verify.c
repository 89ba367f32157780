#include "profile/verify.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/text.h"
#include "profile/aborts.h"
#include "profile/code_times.h"
#include "profile/inclusive.h"
#include "profile/single_call_lists.h"
#include "profile/snapshot_tracks.h"
#include "profile/snapshot_walks.h"

/* Over a century of nanoseconds, and small enough that adding two figures cannot overflow. */
static const uint64_t largest_figure = UINT64_MAX / 4;

static const char too_large[] = "a figure is too large";
static const char not_clean[] = "a name is not clean text";
static const char unknown_on_stack[] = "the stack holds an unknown function";
static const char too_long_a_wait[] = "a wait is longer than the time that includes it";

static bool add(uint64_t *sum, uint64_t figure)
{
    *sum += figure;
    return figure <= largest_figure && *sum <= largest_figure;
}

static bool is_clean(const char *text, size_t size)
{
    char cleaned[SNAPSHOT_FILE_SIZE];
    const size_t length = strnlen(text, size);
    return length > 0 && text_clean(cleaned, size, text, length) == length &&
           memcmp(cleaned, text, length + 1) == 0;
}

static bool is_marker(const struct function *function)
{
    return function->kind == FUNCTION_MARKER && function->name[0] == '(' &&
           function->name[strlen(function->name) - 1] == ')';
}

static const char *function_fault(const struct snapshot *snapshot, size_t index)
{
    const struct function *function = &snapshot->functions[index];
    const bool same_source = index > 0 && function->source == function[-1].source;
    if (!is_clean(function->name, SNAPSHOT_NAME_SIZE) ||
        !(same_source || is_clean(function->source->file, SNAPSHOT_FILE_SIZE)))
        return not_clean;
    if (!is_marker(function) && (index < FUNCTION_FIRST_REAL || function->kind > FUNCTION_C))
        return "a function is of the wrong kind";
    if (function->metrics[METRIC_EXCL] > function->metrics[METRIC_INCL] ||
        function->metrics[METRIC_INCL] > snapshot->total_ns)
        return "a function's costs are impossible";
    if (snapshot_includes_waits(snapshot) &&
        (function->metrics[METRIC_WAIT] > function->metrics[METRIC_EXCL] ||
         function->metrics[METRIC_INCL_WAIT] > function->metrics[METRIC_INCL]))
        return too_long_a_wait;
    return NULL;
}

static const char *table_fault(const struct snapshot *snapshot)
{
    if (!is_clean(snapshot->command, SNAPSHOT_FILE_SIZE))
        return "the command is not clean text";
    if (snapshot->function_count < FUNCTION_FIRST_REAL)
        return "the markers are missing";
    if ((snapshot->contents & CONTENT_MIXED) && !(snapshot->contents & CONTENT_SAMPLES))
        return "it is partly sampled, but has no samples";
    if (snapshot->gc_function >= snapshot->function_count ||
        snapshot->functions[snapshot->gc_function].kind != FUNCTION_MARKER)
        return "the garbage collector's row is not a marker";
    if (snapshot->jit_function >= snapshot->function_count ||
        snapshot->functions[snapshot->jit_function].kind != FUNCTION_MARKER)
        return "the JIT compiler's row is not a marker";
    if (MAX(snapshot->cpu_ns, MAX(snapshot->preempted_ns, snapshot->gc_cycles)) > largest_figure)
        return too_large;
    const char *fault = NULL;
    for (size_t i = 0; !fault && i < snapshot->function_count; i++)
        fault = function_fault(snapshot, i);
    return fault;
}

static const char *tree_fault(const struct snapshot *snapshot)
{
    const struct node *nodes = snapshot->nodes;
    if (snapshot->node_count == 0 || nodes[TREE_ROOT].function != FUNCTION_ROOT ||
        nodes[TREE_ROOT].parent != TREE_ROOT || snapshot->node_metrics[METRIC_EXCL][TREE_ROOT] ||
        snapshot->functions[FUNCTION_ROOT].metrics[METRIC_EXCL])
        return "the call tree has no proper root";
    for (size_t i = TREE_ROOT + 1; i < snapshot->node_count; i++)
        if (nodes[i].parent >= i || nodes[i].function == FUNCTION_ROOT ||
            nodes[i].function >= snapshot->function_count)
            return "a call path leads nowhere";
    for (size_t i = 0; snapshot_includes_waits(snapshot) && i < snapshot->node_count; i++)
        if (snapshot->node_metrics[METRIC_WAIT][i] > snapshot->node_metrics[METRIC_EXCL][i])
            return too_long_a_wait;
    return NULL;
}

static const char *history_fault(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->stack_depth; i++)
        if (snapshot->stack[i] >= snapshot->function_count)
            return unknown_on_stack;
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span *span = &snapshot->timeline[i];
        if (span->node >= snapshot->node_count)
            return "the timeline holds an unknown call path";
        if (i > 0 && span->end_ns < span[-1].end_ns)
            return "the timeline runs backwards";
    }
    return NULL;
}

static const char *metrics_fault(const struct snapshot *snapshot)
{
    uint64_t in_table[METRIC_COUNT] = { 0 }, in_tree[METRIC_COUNT] = { 0 };
    for (size_t i = 0; i < snapshot->function_count; i++) {
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            const uint64_t figure = snapshot->functions[i].metrics[metric];
            if (metrics[metric].by_path ? !add(&in_table[metric], figure) : figure > largest_figure)
                return too_large;
        }
    }
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        for (size_t i = 0; snapshot->node_metrics[metric] && i < snapshot->node_count; i++)
            if (!add(&in_tree[metric], snapshot->node_metrics[metric][i]))
                return too_large;
    if (in_table[METRIC_EXCL] != snapshot->total_ns)
        return "the functions do not add up to the total";
    if (in_tree[METRIC_EXCL] != snapshot->total_ns)
        return "the call paths do not add up to the total";
    return snapshot->gc_ns > snapshot->total_ns ? "the garbage collector's time is impossible"
                                                : NULL;
}

static const char unknown_opcode[] = "an opcode or its function is unknown";

static const char *opcodes_fault(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->opcode_count; i++)
        if (snapshot->opcodes[i].opcode >= snapshot->opcode_set.count)
            return unknown_opcode;
    for (size_t i = 0; i < snapshot->pair_count; i++)
        if (snapshot->pairs[i].first >= snapshot->opcode_set.count ||
            snapshot->pairs[i].second >= snapshot->opcode_set.count)
            return unknown_opcode;
    return NULL;
}

/* An item's owner is its function or its call path. */
static const struct list_rule {
    const char *unknown_owner;
    const char *too_long; /* NULL if the owner's time does not limit the items' */
    size_t time_offset;
} list_rules[LIST_COUNT] = {
    [LIST_LINES] = { "a line is of an unknown function", "lines took longer than their function",
                     offsetof(struct line, excl_ns) },
    [LIST_PATH_LINES] = { "a line is of an unknown call path",
                          "lines took longer than their call path",
                          offsetof(struct path_line, excl_ns) },
    [LIST_OPCODES] = { .unknown_owner = unknown_opcode },
    [LIST_PAIRS] = { .unknown_owner = unknown_opcode },
    [LIST_BUCKETS] = { .unknown_owner = "a bucket is of an unknown function" },
};

/* `keys` has room to sort the list, and `spent_ns` a zero for each owner. */
static const char *list_fault(const struct snapshot *snapshot, enum list_id id, struct keyed *keys,
                              uint64_t *spent_ns)
{
    const struct snapshot_list list = snapshot_get_list(snapshot, id);
    const struct list_rule *rule = &list_rules[id];
    const bool by_path = id == LIST_PATH_LINES;
    uint64_t counts = 0;
    for (size_t i = 0; i < list.count; i++) {
        uint32_t key[2];
        memcpy(key, list_counter(list, i, 0), sizeof key);
        const uint32_t owner = key[0];
        if (owner >= (by_path ? snapshot->node_count : snapshot->function_count))
            return rule->unknown_owner;
        const uint64_t owner_ns = by_path ? snapshot->node_metrics[METRIC_EXCL][owner]
                                          : snapshot->functions[owner].metrics[METRIC_EXCL];
        if (rule->too_long && (!add(&spent_ns[owner], *list_counter(list, i, rule->time_offset)) ||
                               spent_ns[owner] > owner_ns))
            return rule->too_long;
        for (size_t at = sizeof key; at < list.item_size; at += sizeof counts)
            if (at != rule->time_offset && !add(&counts, *list_counter(list, i, at)))
                return too_large;
        keys[i].key = (uint64_t)owner << 32 | key[1];
    }
    sort_keyed(keys, list.count, keys + list.count);
    for (size_t i = 1; i < list.count; i++)
        if (keys[i].key == keys[i - 1].key)
            return id == LIST_BUCKETS ? "a bucket is listed twice"
                                      : "a line or an opcode is listed twice";
    return NULL;
}

static bool check_lists(const struct snapshot *snapshot, const char **fault)
{
    bool allocated = true;
    for (enum list_id id = LIST_LINES; allocated && !*fault && id < LIST_COUNT; id++) {
        const size_t count = snapshot_get_list(snapshot, id).count;
        if (count == 0)
            continue;
        struct keyed *keys = sort_allocate(count);
        uint64_t *spent_ns =
            calloc(snapshot->function_count + snapshot->node_count, sizeof *spent_ns);
        allocated = keys && spent_ns;
        if (allocated)
            *fault = list_fault(snapshot, id, keys, spent_ns);
        free(keys);
        free(spent_ns);
    }
    return allocated;
}

/* The lines' functions are known to exist, and their figures not to overflow. */
static const char *call_sites_fault(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        if (line->excl_ns + line->c_ns > line->incl_ns ||
            line->incl_ns > snapshot->functions[line->function].metrics[METRIC_INCL])
            return "a line's costs are impossible";
        if (snapshot_includes_waits(snapshot) &&
            (line->incl_wait_ns > line->incl_ns || line->c_wait_ns > line->c_ns))
            return too_long_a_wait;
    }
    return NULL;
}

static const char impossible_code[] = "compiled or interpreted time is impossible";

static bool code_fits(uint64_t compiled, uint64_t interpreted, uint64_t with_inlined,
                      uint64_t running_ns)
{
    return compiled + interpreted <= running_ns && with_inlined <= compiled;
}

/* No figure overflows, and no wait is longer than its time. */
static const char *code_fault(const struct snapshot *snapshot)
{
    const bool has_waits = snapshot_includes_waits(snapshot);
    bool fits = true;
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const uint64_t *own = snapshot->functions[i].metrics;
        fits &= code_fits(own[METRIC_COMPILED], own[METRIC_INTERPRETED], own[METRIC_WITH_INLINED],
                          own[METRIC_EXCL] - (has_waits ? own[METRIC_WAIT] : 0));
    }
    uint64_t *const *paths = snapshot->node_metrics;
    for (size_t i = 0; i < snapshot->node_count; i++)
        fits &= code_fits(paths[METRIC_COMPILED][i], paths[METRIC_INTERPRETED][i],
                          paths[METRIC_WITH_INLINED][i],
                          paths[METRIC_EXCL][i] - (has_waits ? paths[METRIC_WAIT][i] : 0));
    for (size_t i = 0; i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        fits &= code_fits(line->compiled_ns, line->interpreted_ns, line->with_inlined_ns,
                          line->excl_ns);
    }
    return fits ? NULL : impossible_code;
}

/* The lines of a function have no more of each kind of code than it has. */
static bool check_code_of_lines(const struct snapshot *snapshot, const char **fault)
{
    struct code_time *spent = calloc(snapshot->function_count, sizeof *spent);
    for (size_t i = 0; spent && i < snapshot->line_count; i++) {
        struct line *line = &snapshot->lines[i];
        for (size_t k = 0; k < CODE_TIME_COUNTERS; k++) {
            const enum metric metric = code_time_metric(k);
            spent[line->function].ns[k] += *line_metric(line, metric);
            if (spent[line->function].ns[k] > snapshot->functions[line->function].metrics[metric])
                *fault = impossible_code;
        }
    }
    const bool allocated = spent != NULL;
    free(spent);
    return allocated;
}

static bool check_aborts(const struct snapshot *snapshot, const char **fault)
{
    struct map seen = { 0 };
    bool allocated = true;
    uint64_t sum = 0;
    for (uint32_t i = 0, number = 0; allocated && !*fault && i < snapshot->abort_count; i++) {
        const struct trace_abort *item = &snapshot->aborts[i];
        allocated = map_number(&seen, aborts_key(item), &number);
        if (!is_clean(item->file, SNAPSHOT_FILE_SIZE) ||
            !is_clean(item->reason, SNAPSHOT_NAME_SIZE))
            *fault = not_clean;
        else if (!add(&sum, item->count))
            *fault = too_large;
        else if (item->count == 0 || (allocated && number != i))
            *fault = "an aborted trace has no count, or is listed twice";
    }
    map_free(&seen);
    return allocated;
}

static bool is_clean_or_empty(const char *text, size_t size)
{
    return *text == '\0' || is_clean(text, size);
}

static const char *summaries_fault(const struct snapshot *snapshot)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < snapshot->track_count; i++) {
        const struct track_summary *track = &snapshot->tracks[i];
        if (!is_clean_or_empty(track->command, sizeof track->command) ||
            !is_clean_or_empty(track->lua, sizeof track->lua))
            return not_clean;
        if (track->count == 0 || track->pid < 0 || track->tid < 0 ||
            (uint64_t)track->stack_start + track->stack_depth > snapshot->track_stack_count)
            return "a state is impossible";
        const uint64_t largest_time =
            MAX(MAX(track->total_ns, track->cpu_ns), MAX(track->overhead_ns, track->preempted_ns));
        if (!add(&sum,
                 MAX(MAX(largest_time, track->calls), MAX(track->gc_cycles, track->heap_bytes))))
            return too_large;
        if (snapshot_includes_waits(snapshot) && track->wait_ns > track->total_ns)
            return too_long_a_wait;
    }
    for (size_t i = 0; i < snapshot->track_stack_count; i++)
        if (snapshot->track_stacks[i] >= snapshot->function_count)
            return unknown_on_stack;
    if (!is_clean_or_empty(snapshot->missed.names, sizeof snapshot->missed.names))
        return not_clean;
    return snapshot->missed.count > largest_figure ? too_large : NULL;
}

/* A line, an opcode or a pair need not be listed, and its figures then count for nothing. */
static bool has_place_for(const struct snapshot *snapshot, const struct track_figure *figure)
{
    if (figure->track >= snapshot->track_count || !track_figure_has_known_counter(figure))
        return false;
    if (figure->list == LIST_NODES)
        return figure->item < snapshot->node_count && snapshot->node_metrics[figure->counter];
    if (figure->list == LIST_FUNCTIONS)
        return figure->item < snapshot->function_count;
    return key_owner(figure->item) < snapshot->function_count;
}

/* They need not add up to the totals, since a run may have left some out. */
static const char *track_figures_fault(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->track_figure_count; i++) {
        if (!has_place_for(snapshot, &snapshot->track_figures[i]))
            return "a state's figure belongs nowhere";
        if (snapshot->track_figures[i].value > largest_figure)
            return too_large;
    }
    return NULL;
}

static bool check_track_ids(const struct snapshot *snapshot, const char **fault)
{
    struct map seen = { 0 };
    bool allocated = true;
    for (uint32_t i = 0, number = 0; allocated && !*fault && i < snapshot->track_count; i++) {
        const uint32_t id = snapshot->tracks[i].id;
        allocated = !id || map_number(&seen, id, &number);
        if (allocated && (!id || number != i))
            *fault = "a state has no id of its own";
    }
    map_free(&seen);
    return allocated;
}

static bool compare_tree_with_table(const struct snapshot *snapshot, const char **fault)
{
    struct function *sums = array_copy(snapshot->functions, snapshot->function_count, sizeof *sums);
    const bool compared = sums && inclusive_add_up(snapshot, sums);
    /* The saved format promises this only of calls, times and waits. */
    for (size_t i = FUNCTION_ROOT + 1; compared && i < snapshot->function_count; i++)
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            if (!(metrics[metric].needs & ~(unsigned)CONTENT_WAITING) &&
                sums[i].metrics[metric] != snapshot->functions[i].metrics[metric])
                *fault = "the call paths disagree with the functions";
    free(sums);
    return compared;
}

bool snapshot_verify(const struct snapshot *snapshot, const char **fault)
{
    static const char *(*const checks[])(const struct snapshot *) = {
        table_fault,   tree_fault,      metrics_fault,       history_fault,
        opcodes_fault, summaries_fault, track_figures_fault, single_call_lists_fault,
    };
    *fault = NULL;
    for (size_t i = 0; !*fault && i < ARRAY_LENGTH(checks); i++)
        *fault = checks[i](snapshot);
    if (!check_lists(snapshot, fault) || !check_track_ids(snapshot, fault) ||
        !check_aborts(snapshot, fault) || !snapshot_check_walks(snapshot, fault))
        return false;
    if (!*fault && (snapshot->contents & CONTENT_CALL_SITES))
        *fault = call_sites_fault(snapshot);
    if (!*fault && (snapshot->contents & CONTENT_JIT))
        *fault = code_fault(snapshot);
    if (!*fault && (snapshot->contents & CONTENT_JIT) && !check_code_of_lines(snapshot, fault))
        return false;
    return *fault || (snapshot->notices & NOTICE_TREE_FULL) ||
           compare_tree_with_table(snapshot, fault);
}
