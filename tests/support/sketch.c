#include "sketch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "export/labels.h"
#include "profile/heap_figures.h"
#include "profile/histogram.h"
#include "profile/inclusive.h"
#include "profile/snapshot_tracks.h"

struct sketch {
    struct snapshot snapshot;
    size_t function_capacity, node_capacity, span_capacity, calls_capacity, excl_capacity;
    size_t bucket_capacity, strip_capacity, slow_call_capacity, slow_node_capacity;
};

static const struct source c_source = { .file = "[C]" }, no_source = { .file = "[luatop]" };

static void need(bool satisfied)
{
    if (!satisfied)
        abort();
}

/* Keeps the block reachable, so that a leak checker reports only the product's leaks. */
static void *keep(void *block)
{
    static void **kept;
    static size_t count, capacity;
    need(block && array_reserve(kept, capacity, count + 1));
    return kept[count++] = block;
}

static const char *cleaned(const char *text, size_t size)
{
    char clean[SNAPSHOT_FILE_SIZE];
    text_clean(clean, size, text, strlen(text));
    return keep(strdup(clean));
}

struct snapshot *sketch_new(void)
{
    static const char *const markers[] = { "(root)", "(other paths)", "(other functions)" };
    struct sketch *whole = keep(calloc(1, sizeof *whole));
    struct snapshot *sketch = &whole->snapshot;
    sketch->command = "lua main.lua";
    sketch->opcode_set = vm_opcodes;
    sketch->started_at = 1700000000;
    for (size_t i = 0; i < ARRAY_LENGTH(markers); i++) {
        sketch_function(sketch, markers[i], &no_source, 0);
        sketch->functions[i].kind = FUNCTION_MARKER;
    }
    sketch_call(sketch, TREE_ROOT, FUNCTION_ROOT, 0, 0);
    return sketch;
}

const struct source *sketch_source(const char *file, const char *text)
{
    struct source *source = keep(malloc(sizeof *source));
    *source = (struct source){ cleaned(file, SNAPSHOT_FILE_SIZE), text, text ? strlen(text) : 0 };
    return source;
}

uint32_t sketch_function(struct snapshot *sketch, const char *name, const struct source *source,
                         uint32_t line)
{
    struct sketch *whole = (struct sketch *)sketch;
    need(array_reserve(sketch->functions, whole->function_capacity, sketch->function_count + 1));
    sketch->functions[sketch->function_count] = (struct function){
        .name = cleaned(name, SNAPSHOT_NAME_SIZE),
        .source = source ? source : &c_source,
        .kind = source ? FUNCTION_LUA : FUNCTION_C,
        .line = line,
        .last_line = line,
    };
    return (uint32_t)sketch->function_count++;
}

uint32_t sketch_call(struct snapshot *sketch, uint32_t parent, uint32_t function, uint64_t calls,
                     uint64_t excl_ns)
{
    struct sketch *whole = (struct sketch *)sketch;
    need(array_reserve(sketch->nodes, whole->node_capacity, sketch->node_count + 1) &&
         array_reserve(sketch->timeline, whole->span_capacity, sketch->span_count + 1));
    uint64_t **figures = sketch->node_metrics;
    need(array_reserve(figures[METRIC_CALLS], whole->calls_capacity, sketch->node_count + 1) &&
         array_reserve(figures[METRIC_EXCL], whole->excl_capacity, sketch->node_count + 1));
    const uint32_t node = (uint32_t)sketch->node_count++;
    sketch->nodes[node] = (struct node){ .parent = parent, .function = function };
    figures[METRIC_CALLS][node] = calls;
    figures[METRIC_EXCL][node] = excl_ns;
    sketch->calls += calls;
    sketch->total_ns += excl_ns;
    if (excl_ns)
        sketch->timeline[sketch->span_count++] = (struct span){ sketch->total_ns, node };
    return node;
}

uint32_t sketch_gc(struct snapshot *sketch, uint32_t parent, uint64_t excl_ns)
{
    if (!sketch->gc_function) {
        sketch->gc_function = sketch_function(sketch, "(garbage collector)", &no_source, 0);
        sketch->functions[sketch->gc_function].kind = FUNCTION_MARKER;
        sketch->functions[sketch->gc_function].is_uncounted = true;
    }
    return sketch_call(sketch, parent, sketch->gc_function, 0, excl_ns);
}

struct snapshot *sketch_finish(struct snapshot *sketch)
{
    struct inclusive times;
    need(inclusive_build(&times, sketch, METRIC_EXCL));
    for (size_t i = 1; i < sketch->node_count; i++) {
        const struct node *node = &sketch->nodes[i];
        struct function *function = &sketch->functions[node->function];
        const uint64_t calls = sketch->node_metrics[METRIC_CALLS][i];
        if (sketch->gc_function && sketch->nodes[node->parent].function == sketch->gc_function)
            function->is_uncounted = true;
        function->metrics[METRIC_CALLS] += calls;
        function->metrics[METRIC_EXCL] += sketch->node_metrics[METRIC_EXCL][i];
        function->metrics[METRIC_INCL] += inclusive_cost(&times, i);
        const uint64_t average_ns = times.totals[i] / (calls ? calls : 1);
        if (average_ns > function->metrics[METRIC_MAX])
            function->metrics[METRIC_MAX] = average_ns;
    }
    inclusive_free(&times);
    if (sketch->gc_function)
        sketch->gc_ns = sketch->functions[sketch->gc_function].metrics[METRIC_INCL];
    sketch->overhead_ns = sketch->total_ns / 4;
    sketch->elapsed_ns = sketch->total_ns + sketch->overhead_ns;
    return sketch;
}

static bool is_lua(const struct snapshot *sketch, uint32_t function)
{
    return sketch->functions[function].kind == FUNCTION_LUA;
}

static void add_lines(struct snapshot *sketch)
{
    sketch->lines = keep(calloc(2 * sketch->function_count, sizeof *sketch->lines));
    sketch->path_lines = keep(calloc(2 * sketch->node_count, sizeof *sketch->path_lines));
    for (uint32_t i = 0; i < sketch->function_count; i++) {
        const uint32_t first = labels_first_line(&sketch->functions[i]);
        const uint64_t n = sketch->functions[i].metrics[METRIC_CALLS],
                       ns = sketch->functions[i].metrics[METRIC_EXCL];
        if (is_lua(sketch, i)) {
            sketch->lines[sketch->line_count++] =
                (struct line){ i, first + 1, 3 * n, ns / 4, n, .c_calls = 2 * n };
            sketch->lines[sketch->line_count++] =
                (struct line){ i, first, n, ns / 2, 0, .c_calls = 0 };
        }
    }
    for (uint32_t i = 0; i < sketch->node_count; i++) {
        const struct node *node = &sketch->nodes[i];
        const uint32_t first = labels_first_line(&sketch->functions[node->function]);
        for (uint32_t j = 0; j < 2 && is_lua(sketch, node->function); j++)
            sketch->path_lines[sketch->path_line_count++] =
                (struct path_line){ i, first + j, sketch->node_metrics[METRIC_EXCL][i] >> (j + 1) };
    }
}

static void add_opcodes(struct snapshot *sketch)
{
    const uint16_t move = 0, leave = 70;
    sketch->opcodes = keep(calloc(2 * sketch->function_count, sizeof *sketch->opcodes));
    sketch->pairs = keep(calloc(2 * sketch->function_count, sizeof *sketch->pairs));
    for (uint32_t i = 0; i < sketch->function_count; i++) {
        const uint64_t n = sketch->functions[i].metrics[METRIC_CALLS],
                       ns = sketch->functions[i].metrics[METRIC_EXCL];
        if (!is_lua(sketch, i))
            continue;
        sketch->opcodes[sketch->opcode_count++] = (struct opcode){ i, leave, n, ns / 4 };
        sketch->opcodes[sketch->opcode_count++] = (struct opcode){ i, move, 3 * n, ns / 2 };
        sketch->pairs[sketch->pair_count++] = (struct opcode_pair){ i, move, leave, n };
        sketch->pairs[sketch->pair_count++] = (struct opcode_pair){ i, move, move, 2 * n };
    }
}

static void add_memory(struct snapshot *sketch)
{
    static const struct {
        enum metric metric;
        uint64_t of_root, per_call;
    } amounts[] = { { METRIC_ALLOC, 512, 1024 },
                    { METRIC_ALLOCS, 1, 2 },
                    { METRIC_LIVE, 512, 256 },
                    { METRIC_PEAK, 512, 384 },
                    { METRIC_GROWTH, 0, 64 } };
    for (size_t j = 0; j < ARRAY_LENGTH(amounts); j++) {
        const enum metric metric = amounts[j].metric;
        if (metrics[metric].needs & ~sketch->contents)
            continue;
        sketch->node_metrics[metric] = keep(calloc(sketch->node_count, sizeof(uint64_t)));
        sketch->node_metrics[metric][TREE_ROOT] = amounts[j].of_root;
        for (size_t i = TREE_ROOT + 1; i < sketch->node_count; i++)
            snapshot_add(sketch, sketch->nodes[i].function, i, metric,
                         amounts[j].per_call * sketch->node_metrics[METRIC_CALLS][i]);
    }
}

static void add_samples(struct snapshot *sketch)
{
    sketch->node_metrics[METRIC_SAMPLES] = keep(calloc(sketch->node_count, sizeof(uint64_t)));
    for (size_t i = 0; i < sketch->node_count; i++) {
        struct function *function = &sketch->functions[sketch->nodes[i].function];
        sketch->node_metrics[METRIC_SAMPLES][i] = sketch->node_metrics[METRIC_EXCL][i] / NS_PER_MS;
        function->metrics[METRIC_SAMPLES] += sketch->node_metrics[METRIC_SAMPLES][i];
        sketch->samples += sketch->node_metrics[METRIC_SAMPLES][i];
        sketch->calls = sketch->node_metrics[METRIC_CALLS][i] = function->metrics[METRIC_CALLS] =
            function->metrics[METRIC_MAX] = 0;
    }
    sketch->samples_discarded = 3;
    sketch->gc_ns = sketch->total_ns / 8;
}

static void add_waits(struct snapshot *sketch)
{
    uint64_t *waits = keep(calloc(sketch->node_count, sizeof *waits));
    for (size_t i = 0; i < sketch->node_count; i++) {
        const uint64_t ns = sketch->node_metrics[METRIC_EXCL][i];
        waits[i] =
            sketch->functions[sketch->nodes[i].function].kind == FUNCTION_C ? 3 * ns / 4 : ns / 10;
    }
    sketch->node_metrics[METRIC_WAIT] = waits;
    struct inclusive inclusive;
    need(inclusive_build(&inclusive, sketch, METRIC_WAIT));
    for (size_t i = 1; i < sketch->node_count; i++) {
        uint64_t *figures = sketch->functions[sketch->nodes[i].function].metrics;
        figures[METRIC_WAIT] += waits[i];
        figures[METRIC_INCL_WAIT] += inclusive_cost(&inclusive, i);
        figures[METRIC_CPU_MAX] = figures[METRIC_MAX] / 4;
    }
    sketch->preempted_ns = sketch->total_ns / 10;
    sketch->cpu_ns = sketch->elapsed_ns - inclusive.totals[TREE_ROOT];
    sketch->elapsed_ns += sketch->preempted_ns;
    inclusive_free(&inclusive);
}

static void add_call_sites(struct snapshot *sketch)
{
    struct line *calls = keep(calloc(sketch->function_count, sizeof *calls));
    const uint64_t *waits = sketch->node_metrics[METRIC_WAIT];
    for (size_t i = 1; i < sketch->node_count; i++) {
        struct line *line = &calls[sketch->nodes[sketch->nodes[i].parent].function];
        if (sketch->functions[sketch->nodes[i].function].kind == FUNCTION_C) {
            line->c_ns += sketch->node_metrics[METRIC_EXCL][i];
            line->c_wait_ns += waits ? waits[i] : 0;
        }
    }
    if (!sketch->lines) {
        sketch->lines = keep(calloc(sketch->function_count, sizeof *sketch->lines));
        for (uint32_t i = 0; i < sketch->function_count; i++) {
            const struct function *function = &sketch->functions[i];
            if (is_lua(sketch, i) &&
                function->metrics[METRIC_INCL] > function->metrics[METRIC_EXCL])
                sketch->lines[sketch->line_count++] =
                    (struct line){ .function = i, .line = labels_first_line(function) + 1 };
        }
    }
    for (struct line *line = sketch->lines; line < sketch->lines + sketch->line_count; line++) {
        const struct function *function = &sketch->functions[line->function];
        line->incl_ns = line->excl_ns;
        line->incl_wait_ns = waits ? line->excl_ns / 10 : 0;
        if (line->line == labels_first_line(function))
            continue;
        line->incl_ns += function->metrics[METRIC_INCL] - function->metrics[METRIC_EXCL];
        line->incl_wait_ns += function->metrics[METRIC_INCL_WAIT] - function->metrics[METRIC_WAIT];
        line->c_ns = calls[line->function].c_ns;
        line->c_wait_ns = calls[line->function].c_wait_ns;
    }
}

/* The line after a function's first has all that the function allocated. */
static void add_memory_of_lines(struct snapshot *sketch)
{
    for (struct line *line = sketch->lines; line < sketch->lines + sketch->line_count; line++) {
        const struct function *function = &sketch->functions[line->function];
        for (size_t k = 0; line->line != labels_first_line(function) && k < HEAP_METRIC_COUNT; k++)
            *line_metric(line, heap_metrics[k]) = function->metrics[heap_metrics[k]];
    }
}

struct snapshot *sketch_detail(struct snapshot *sketch, unsigned contents)
{
    sketch->contents = contents;
    if (contents & CONTENT_LINES)
        add_lines(sketch);
    if (contents & CONTENT_OPCODES)
        add_opcodes(sketch);
    if (contents & CONTENT_MEMORY)
        add_memory(sketch);
    if (contents & CONTENT_SAMPLES)
        add_samples(sketch);
    if (contents & CONTENT_WAITING)
        add_waits(sketch);
    if (contents & CONTENT_CALL_SITES)
        add_call_sites(sketch);
    if (contents & CONTENT_GROWTH)
        add_memory_of_lines(sketch);
    if (contents & CONTENT_GC)
        sketch->gc_cycles = 5;
    return sketch;
}

struct sharing {
    struct snapshot *sketch;
    struct track_figure *figures;
    size_t count, capacity;
    uint32_t track, track_count, sharers;
};

static bool take_share(struct track_figure figure, void *context)
{
    struct sharing *sharing = context;
    struct track_summary *track = &sharing->sketch->tracks[sharing->track];
    const uint32_t owner =
        figure.list < LIST_LINES ? (uint32_t)figure.item : key_owner(figure.item);
    const uint32_t first =
        figure.list == LIST_NODES ? sharing->sketch->nodes[owner].function : owner;
    const uint32_t place = (sharing->track + sharing->track_count - first % sharing->track_count) %
                           sharing->track_count;
    if (place >= sharing->sharers)
        return true;
    figure.track = sharing->track;
    if (figure.list != LIST_FUNCTIONS)
        figure.value = figure.value / sharing->sharers + (place < figure.value % sharing->sharers);
    if (figure.list == LIST_NODES) {
        track->calls += figure.counter == METRIC_CALLS ? figure.value : 0;
        track->total_ns += figure.counter == METRIC_EXCL ? figure.value : 0;
        track->wait_ns += figure.counter == METRIC_WAIT ? figure.value : 0;
    }
    need(array_reserve(sharing->figures, sharing->capacity, sharing->count + 1));
    sharing->figures[sharing->count] = figure;
    sharing->count += figure.value > 0;
    return true;
}

struct snapshot *sketch_tracks(struct snapshot *sketch, uint32_t count, uint32_t sharers)
{
    struct sharing sharing = { .sketch = sketch, .track_count = count, .sharers = sharers };
    sketch->tracks = keep(calloc(count, sizeof *sketch->tracks));
    for (uint32_t i = 0; i < count; i++) {
        struct track_summary *track = &sketch->tracks[i];
        *track = snapshot_as_track(sketch);
        track_summary_clear(track);
        track->id = i + 1;
        track->pid = 100 + (int32_t)i / 2;
        track->tid = 200 + (int32_t)i;
        track->state = 1 + i % 2;
        track->heap_bytes = 1000 * (uint64_t)track->id;
        snprintf(track->command, sizeof track->command, "worker %u", i / 2);
        snprintf(track->lua, sizeof track->lua, "Lua 5.4.4");
        sharing.track = i;
        snapshot_visit_figures(sketch, take_share, &sharing);
    }
    sketch->track_count = count;
    sketch->track_figures = sharing.figures ? keep(sharing.figures) : NULL;
    sketch->track_figure_count = count > 1 ? sharing.count : 0;
    return sketch;
}

static struct bucket *bucket_at(struct snapshot *sketch, uint32_t function, uint32_t index)
{
    struct sketch *whole = (struct sketch *)sketch;
    for (size_t i = 0; i < sketch->bucket_count; i++)
        if (sketch->buckets[i].function == function && sketch->buckets[i].index == index)
            return &sketch->buckets[i];
    need(array_reserve(sketch->buckets, whole->bucket_capacity, sketch->bucket_count + 1));
    sketch->buckets[sketch->bucket_count] = (struct bucket){ .function = function, .index = index };
    return &sketch->buckets[sketch->bucket_count++];
}

void sketch_elapsed(struct snapshot *sketch, uint32_t function, uint64_t count, uint64_t start_ns,
                    uint64_t elapsed_ns)
{
    struct sketch *whole = (struct sketch *)sketch;
    sketch->contents |= CONTENT_ELAPSED;
    need(array_reserve(sketch->strip_points, whole->strip_capacity, sketch->strip_point_count + 1));
    sketch->strip_points[sketch->strip_point_count++] =
        (struct strip_point){ .function = function,
                              .start_ns = start_ns,
                              .elapsed_ns = elapsed_ns,
                              .count = count,
                              .total_ns = count * elapsed_ns };
    if (contents_are_only_sampled(sketch->contents))
        return;
    bucket_at(sketch, function, 0)->begun += count;
    struct bucket *bucket = bucket_at(sketch, function, histogram_bucket_of(elapsed_ns));
    bucket->count += count;
    bucket->total_ns += count * elapsed_ns;
    need(histogram_derive_metrics(sketch));
}

void sketch_slow_call(struct snapshot *sketch, struct slow_call call, const struct slow_node *nodes,
                      size_t node_count)
{
    struct sketch *whole = (struct sketch *)sketch;
    sketch->contents |= CONTENT_ELAPSED;
    need(
        array_reserve(sketch->slow_calls, whole->slow_call_capacity, sketch->slow_call_count + 1) &&
        array_reserve(sketch->slow_nodes, whole->slow_node_capacity,
                      sketch->slow_node_count + node_count));
    call.function = nodes[0].function;
    call.first_node = (uint32_t)sketch->slow_node_count;
    call.node_count = (uint32_t)node_count;
    call.is_estimate = contents_are_only_sampled(sketch->contents);
    call.number = call.is_estimate ? 0 : call.number;
    for (const struct slow_node *node = nodes; node < nodes + node_count; node++) {
        sketch->slow_nodes[sketch->slow_node_count++] = *node;
        call.parts_ns[node->function == sketch->gc_function ? PART_GC : PART_RUNNING] +=
            node->excl_ns - node->wait_ns;
        call.parts_ns[PART_WAITING] += node->wait_ns;
        call.parts_ns[PART_SUSPENDED] += node->suspended_ns;
    }
    for (enum call_part part = 0; part < PART_COUNT; part++)
        call.elapsed_ns += call.parts_ns[part];
    sketch->slow_calls[sketch->slow_call_count++] = call;
}

struct snapshot *sketch_random(struct sketch_shape shape, unsigned seed)
{
    const uint32_t functions_per_file = 40;
    need(shape.functions > 0 && shape.reach > 0);
    struct snapshot *sketch = sketch_new();
    const struct source *source = NULL;
    for (uint32_t i = 0; i < shape.functions; i++) {
        char name[64];
        snprintf(name, sizeof name, "src/package/module_%u.lua", i / functions_per_file);
        if (i % functions_per_file == 0)
            source = sketch_source(name, NULL);
        snprintf(name, sizeof name, "Object:method_%u", i);
        sketch_function(sketch, name, i % 8 == 7 ? NULL : source,
                        i % 8 == 7 ? 0 : i % functions_per_file * 10);
    }

    struct map paths = { 0 };
    while (paths.count < shape.paths) {
        const uint32_t last = (uint32_t)paths.count,
                       choices = last < shape.reach ? last + 1 : shape.reach;
        const uint32_t parent = last - (uint32_t)rand_r(&seed) % choices;
        const uint32_t function = FUNCTION_FIRST_REAL + (uint32_t)rand_r(&seed) % shape.functions;
        uint32_t number;
        need(map_number(&paths, (uint64_t)parent << 32 | function, &number));
        if (number != last)
            continue;
        const uint64_t calls = 1 + (uint64_t)rand_r(&seed) % 50;
        const uint64_t size = 100 + (uint64_t)rand_r(&seed) % 900;
        sketch_call(sketch, parent, function, calls, size << rand_r(&seed) % 12);
    }
    map_free(&paths);
    return sketch_finish(sketch);
}
