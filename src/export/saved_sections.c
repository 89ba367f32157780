/*
 * Each section has one function, which both writes and reads it, so the two cannot disagree.
 * Nothing is stored in the snapshot while it is written.
 */
#include "export/saved_sections.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "export/saved_single_calls.h"
#include "export/saved_tracks.h"
#include "export/saved_walks.h"
#include "profile/heap_figures.h"
#include "profile/histogram.h"
#include "profile/single_call_lists.h"
#include "profile/verify.h"

/* The tracks' figures are cut short instead, with a notice. */
bool saved_sections_can_hold(const struct snapshot *snapshot)
{
    for (enum list_id id = 0; id < LIST_COUNT; id++)
        if (id != LIST_TRACK_FIGURES &&
            snapshot_get_list(snapshot, id).count > coder_most_items(id))
            return false;
    return saved_walks_fit(snapshot);
}

/* Source texts may fill half of the largest body. A text that does not fit is left out. */
static void code_source(struct coder *coder, struct source *source)
{
    const bool has_text =
        coder->out && source->text && coder->out->length + source->length <= SAVED_MOST_BYTES / 2;
    coder_name(coder, &source->file);
    if (coder_number(coder, has_text, true))
        coder_string(coder, &source->text, &source->length);
}

static void write_sources(struct coder *coder)
{
    const struct snapshot *snapshot = coder->snapshot;
    uint32_t count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        count += coder->source_numbers[i] == count;
    byte_buffer_add_varint(coder->out, count);
    for (size_t i = 0, next = 0; i < snapshot->function_count; i++) {
        if (coder->source_numbers[i] == next) {
            struct source source = *snapshot->functions[i].source;
            code_source(coder, &source);
            next++;
        }
    }
}

/* The sources are appended to the storage. That may move it, so they are read before any string. */
static void read_sources(struct coder *coder)
{
    const size_t count = coder_take_count(coder, SAVED_MOST_FUNCTIONS, "sources");
    const size_t start = (coder->body_length / alignof(struct source) + 1) * alignof(struct source);
    char *storage = realloc(coder->snapshot->storage, start + count * sizeof(struct source));
    if (!storage) {
        coder_fail(coder, "out of memory");
        return;
    }
    coder->snapshot->storage = storage;
    coder->sources = (struct source *)(storage + start);
    coder->source_count = count;
    for (size_t i = 0; i < count && !coder->failed; i++) {
        coder->sources[i] = (struct source){ 0 };
        code_source(coder, &coder->sources[i]);
    }
}

static void code_sources(struct coder *coder)
{
    (coder->out ? write_sources : read_sources)(coder);
}

/* The first release refuses a file that has any other notice in its INFO section. */
static const unsigned first_notices = 2 * NOTICE_UNCOVERED - 1;

static unsigned notices_in_info(const struct snapshot *snapshot)
{
    const bool has_gaps = snapshot->missed.count ||
                          (snapshot->notices & (NOTICE_UNSUPPORTED_LUA | NOTICE_THREADS_MISSED));
    return (snapshot->notices & first_notices) | (has_gaps ? NOTICE_UNCOVERED : 0);
}

static void code_notices(struct coder *coder, unsigned written)
{
    const unsigned notices = (unsigned)coder_number(coder, written, UINT32_MAX);
    if (coder->out)
        return;
    coder->snapshot->notices = notices;
    if (notices >= NOTICE_END)
        coder_fail(coder, "it needs a newer luatop: it has a notice that this one does not know");
}

static void code_info(struct coder *coder)
{
    struct snapshot *snapshot = coder->snapshot;
    coder_name(coder, &snapshot->command);
    CODE(coder, snapshot->started_at);
    CODE(coder, snapshot->elapsed_ns);
    CODE(coder, snapshot->total_ns);
    CODE(coder, snapshot->overhead_ns);
    CODE(coder, snapshot->calls);
    CODE(coder, snapshot->heap_bytes);
    CODE(coder, snapshot->resets);
    code_notices(coder, notices_in_info(snapshot));
}

static void code_notes(struct coder *coder)
{
    struct missed *missed = &coder->snapshot->missed;
    code_notices(coder, coder->snapshot->notices);
    CODE(coder, missed->count);
    coder_name_in(coder, missed->names, sizeof missed->names);
}

static bool has_notes(const struct snapshot *snapshot)
{
    return snapshot->missed.count || (snapshot->notices & ~first_notices);
}

static void select_metrics(struct coder *coder, const char *tag)
{
    uint64_t **next = coder->node_metrics;
    coder->metric_count = 0;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (strcmp(metrics[metric].section, tag) != 0)
            continue;
        coder->metrics[coder->metric_count++] = metric;
        if (metrics[metric].by_path)
            *next++ = coder->snapshot->node_metrics[metric];
    }
    *next = NULL;
}

static void code_function_metrics(struct coder *coder, struct function *function)
{
    for (size_t i = 0; i < coder->metric_count; i++)
        CODE(coder, function->metrics[coder->metrics[i]]);
}

static inline void code_node_metrics(struct coder *coder, size_t node)
{
    for (uint64_t **figures = coder->node_metrics; *figures; figures++)
        CODE(coder, (*figures)[node]);
}

static void code_functions(struct coder *coder)
{
    coder_begin_list(coder, LIST_FUNCTIONS, "functions");
    if (!coder->out && coder->source_count == 0)
        coder_fail(coder, "it is damaged: it has no sources");
    for (size_t i = 0; i < coder->snapshot->function_count && !coder->failed; i++) {
        struct function *function = &coder->snapshot->functions[i];
        coder_name(coder, &function->name);
        if (coder->out)
            byte_buffer_add_varint(coder->out, coder->source_numbers[i]);
        else
            function->source = &coder->sources[coder_take_up_to(coder, coder->source_count - 1)];
        CODE(coder, function->line);
        CODE(coder, function->last_line);
        CODE_UP_TO(coder, function->kind, FUNCTION_MARKER);
        CODE_UP_TO(coder, function->on_stack, true);
        code_function_metrics(coder, function);
    }
}

static void code_tree(struct coder *coder)
{
    coder_begin_list(coder, LIST_NODES, "call paths");
    if (!coder->out && !snapshot_allocate_node_metrics(coder->snapshot))
        coder_fail(coder, "out of memory");
    select_metrics(coder, "FUNC");
    for (size_t i = 0; i < coder->snapshot->node_count && !coder->failed; i++) {
        struct node *node = &coder->snapshot->nodes[i];
        const uint64_t distance = coder_number(coder, i - node->parent, i);
        if (!coder->out)
            node->parent = (uint32_t)(i - distance);
        CODE(coder, node->function);
        code_node_metrics(coder, i);
    }
}

static void code_stack(struct coder *coder)
{
    coder_begin_list(coder, LIST_STACK, "frames on the stack");
    for (size_t i = 0; i < coder->snapshot->stack_depth && !coder->failed; i++)
        CODE(coder, coder->snapshot->stack[i]);
}

static void code_timeline(struct coder *coder)
{
    coder_begin_list(coder, LIST_TIMELINE, "spans in the timeline");
    uint64_t now_ns = 0;
    for (size_t i = 0; i < coder->snapshot->span_count && !coder->failed; i++) {
        struct span *span = &coder->snapshot->timeline[i];
        now_ns += coder_number(coder, span->end_ns - now_ns, UINT64_MAX - now_ns);
        if (!coder->out)
            span->end_ns = now_ns;
        CODE(coder, span->node);
    }
}

static void code_path_lines(struct coder *coder)
{
    coder_begin_list(coder, LIST_PATH_LINES, "lines in call paths");
    for (size_t i = 0; i < coder->snapshot->path_line_count && !coder->failed; i++) {
        struct path_line *line = &coder->snapshot->path_lines[i];
        CODE(coder, line->node);
        CODE(coder, line->line);
        CODE(coder, line->excl_ns);
    }
}

static void code_lines(struct coder *coder)
{
    coder_begin_list(coder, LIST_LINES, "lines");
    for (size_t i = 0; i < coder->snapshot->line_count && !coder->failed; i++) {
        struct line *line = &coder->snapshot->lines[i];
        CODE(coder, line->function);
        CODE(coder, line->line);
        CODE(coder, line->hits);
        CODE(coder, line->excl_ns);
        CODE(coder, line->fallbacks);
        CODE(coder, line->c_calls);
    }
    code_path_lines(coder);
}

/* With CONTENT_LINES the lines are those of the section before, which older readers know. */
static void code_call_sites(struct coder *coder)
{
    const bool has_own_list = !(coder->snapshot->contents & CONTENT_LINES);
    if (has_own_list)
        coder_begin_list(coder, LIST_LINES, "lines");
    for (size_t i = 0; i < coder->snapshot->line_count && !coder->failed; i++) {
        struct line *line = &coder->snapshot->lines[i];
        if (has_own_list) {
            CODE(coder, line->function);
            CODE(coder, line->line);
        }
        CODE(coder, line->incl_ns);
        CODE(coder, line->incl_wait_ns);
        CODE(coder, line->c_ns);
        CODE(coder, line->c_wait_ns);
    }
}

/* A sampled profile has the gc's row without CONTENT_GC, so the section says if that is set. */
static void code_gc(struct coder *coder)
{
    struct snapshot *snapshot = coder->snapshot;
    if (coder_number(coder, (snapshot->contents & CONTENT_GC) != 0, true) && !coder->out)
        snapshot->contents |= CONTENT_GC;
    CODE(coder, snapshot->gc_function);
    CODE(coder, snapshot->gc_ns);
    CODE(coder, snapshot->gc_cycles);
    for (size_t i = 0; i < snapshot->function_count && !coder->failed; i++)
        CODE_UP_TO(coder, snapshot->functions[i].is_uncounted, true);
}

/* A reader that skips this section takes the whole profile for sampled, and shows no counts. */
static void code_mixed(struct coder *coder)
{
    for (size_t i = 0; i < coder->snapshot->function_count && !coder->failed; i++)
        CODE_UP_TO(coder, coder->snapshot->functions[i].is_sampled, true);
}

static bool has_gc(const struct snapshot *snapshot)
{
    return snapshot->gc_function || (snapshot->contents & CONTENT_GC);
}

/* A sampled profile from before the gc had a section has the row under this name alone. */
static uint32_t find_gc_function(const struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->function_count; i++)
        if (snapshot->functions[i].kind == FUNCTION_MARKER &&
            strcmp(snapshot->functions[i].name, "(garbage collector)") == 0)
            return i;
    return 0;
}

static void code_opcodes(struct coder *coder)
{
    coder_begin_list(coder, LIST_OPCODES, "opcodes");
    for (size_t i = 0; i < coder->snapshot->opcode_count && !coder->failed; i++) {
        struct opcode *opcode = &coder->snapshot->opcodes[i];
        CODE(coder, opcode->function);
        CODE(coder, opcode->opcode);
        CODE(coder, opcode->count);
        CODE(coder, opcode->excl_ns);
    }
    coder_begin_list(coder, LIST_PAIRS, "opcode pairs");
    for (size_t i = 0; i < coder->snapshot->pair_count && !coder->failed; i++) {
        struct opcode_pair *pair = &coder->snapshot->pairs[i];
        CODE(coder, pair->function);
        CODE(coder, pair->first);
        CODE(coder, pair->second);
        CODE(coder, pair->count);
    }
}

static bool has_tracks(const struct snapshot *snapshot)
{
    return snapshot->track_count > 0;
}

static bool has_resident_bytes(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->track_count; i++)
        if (snapshot->tracks[i].resident_bytes)
            return true;
    return false;
}

static bool has_track_figures(const struct snapshot *snapshot)
{
    return snapshot->track_count > 1;
}

/* A section that metrics name: their figures for each function, each path and each line. */
static void code_metrics(struct coder *coder)
{
    struct snapshot *snapshot = coder->snapshot;
    if (coder->metrics[0] == METRIC_SAMPLES) {
        CODE(coder, snapshot->samples);
        CODE(coder, snapshot->samples_discarded);
        CODE(coder, snapshot->gc_ns);
    } else if (coder->metrics[0] == METRIC_WAIT) {
        CODE(coder, snapshot->preempted_ns);
        CODE(coder, snapshot->cpu_ns);
    }
    for (size_t i = 0; i < snapshot->function_count && !coder->failed; i++)
        code_function_metrics(coder, &snapshot->functions[i]);
    for (size_t i = 0; i < snapshot->node_count && !coder->failed; i++)
        code_node_metrics(coder, i);
    const struct snapshot_list lines = snapshot_get_list(snapshot, LIST_LINES);
    for (size_t i = 0; i < lines.count && !coder->failed; i++)
        for (size_t j = 0; j < coder->metric_count; j++)
            if (metric_is_divided_among_lines(coder->metrics[j]))
                CODE(coder, *list_counter(lines, i, metrics[coder->metrics[j]].in_line));
}

/* The lines' own times follow the metrics, unless the section of lines has had them. */
static void code_jit(struct coder *coder)
{
    struct snapshot *snapshot = coder->snapshot;
    CODE(coder, snapshot->jit_function);
    code_metrics(coder);
    if (snapshot->contents & CONTENT_LINES)
        return;
    for (size_t i = 0; i < snapshot->line_count && !coder->failed; i++)
        CODE(coder, snapshot->lines[i].excl_ns);
    code_path_lines(coder);
}

/* The lines have all memory figures here, since the layout of the section `heap` is released. */
static void code_growth(struct coder *coder)
{
    const struct snapshot *snapshot = coder->snapshot;
    if (!(snapshot->contents & CONTENT_MEMORY))
        coder_fail(coder, "it is damaged: it has no heap section");
    code_metrics(coder);
    for (size_t i = 0; i < snapshot->line_count && !coder->failed; i++)
        for (size_t k = 0; k < HEAP_METRIC_COUNT; k++)
            CODE(coder, *line_metric(&snapshot->lines[i], heap_metrics[k]));
}

static void code_aborts(struct coder *coder)
{
    coder_begin_list(coder, LIST_ABORTS, "aborted traces");
    for (size_t i = 0; i < coder->snapshot->abort_count && !coder->failed; i++) {
        struct trace_abort *item = &coder->snapshot->aborts[i];
        coder_name(coder, &item->file);
        CODE(coder, item->function_line);
        CODE(coder, item->line);
        coder_name(coder, &item->reason);
        CODE(coder, item->count);
    }
}

static bool has_aborts(const struct snapshot *snapshot)
{
    return snapshot->abort_count > 0;
}

static bool has_walks(const struct snapshot *snapshot)
{
    return snapshot->walk_count > 0;
}

/* Written in this order, and followed by the sections that metrics name. */
static const struct section {
    const char *tag;
    void (*code)(struct coder *coder);
    bool required;
    unsigned content;
    bool (*is_written)(const struct snapshot *snapshot); /* NULL if `content` alone decides */
} fixed_sections[] = {
    { "INFO", code_info, .required = true },
    { "SRCS", code_sources, .required = true },
    { "FUNC", code_functions, .required = true },
    { "TREE", code_tree, .required = true },
    { "STCK", code_stack, .required = false },
    { "TIME", code_timeline, .required = false },
    { "line", code_lines, .content = CONTENT_LINES },
    { "site", code_call_sites, .content = CONTENT_CALL_SITES },
    { "opcd", code_opcodes, .content = CONTENT_OPCODES },
    { "garb", code_gc, .is_written = has_gc },
    { "mixd", code_mixed, .content = CONTENT_MIXED },
    { "jitc", code_jit, .content = CONTENT_JIT },
    { "grow", code_growth, .content = CONTENT_GROWTH },
    { "abrt", code_aborts, .is_written = has_aborts },
    { "note", code_notes, .is_written = has_notes },
    { "trak", saved_tracks_code, .is_written = has_tracks },
    { "resi", saved_tracks_code_resident, .is_written = has_resident_bytes },
    { "part", saved_tracks_code_figures, .is_written = has_track_figures },
    { "elap", saved_single_calls_code, .content = CONTENT_ELAPSED },
    { "elpt", saved_single_calls_code_figures, .content = CONTENT_ELAPSED,
      .is_written = has_track_figures },
    { "hold", saved_walks_code, .is_written = has_walks },
};

enum {
    SECTION_COUNT = ARRAY_LENGTH(fixed_sections) + METRIC_COUNT
};

/* Several metrics may name one section; only the first place with a tag is used. */
static struct section section_at(size_t place)
{
    if (place < ARRAY_LENGTH(fixed_sections))
        return fixed_sections[place];
    const struct metric_info *metric = &metrics[place - ARRAY_LENGTH(fixed_sections)];
    return (struct section){ metric->section, code_metrics, false, metric->needs, NULL };
}

/* SECTION_COUNT for an unknown tag. */
static size_t place_of(const char *tag)
{
    size_t place = 0;
    while (place < SECTION_COUNT && memcmp(tag, section_at(place).tag, SAVED_TAG_SIZE) != 0)
        place++;
    return place;
}

void saved_sections_write(const struct snapshot *snapshot, struct byte_buffer *body)
{
    struct snapshot written = *snapshot;
    written.notices |= written.track_figure_count > SAVED_MOST_ITEMS ? NOTICE_TRACKS_FULL : 0;
    written.track_figure_count = MIN(written.track_figure_count, SAVED_MOST_ITEMS);
    struct byte_buffer contents = { 0 };
    uint32_t *numbers = snapshot_number_sources(snapshot);
    struct coder coder = { .snapshot = &written, .out = &contents, .source_numbers = numbers };
    body->failed |= !numbers;
    for (size_t i = 0; numbers && i < SECTION_COUNT; i++) {
        const struct section section = section_at(i);
        if (place_of(section.tag) != i || (section.content & ~snapshot->contents) ||
            (section.is_written && !section.is_written(&written)))
            continue;
        select_metrics(&coder, section.tag);
        section.code(&coder);
        byte_buffer_add(body, section.tag, SAVED_TAG_SIZE);
        byte_buffer_add_part(body, &contents);
    }
    byte_buffer_free(&contents);
    free(numbers);
}

/* Where a section's contents are; `end` is 0 if the file has no such section. */
struct section_range {
    size_t start, end;
};

static void find_sections(struct coder *coder, struct section_range ranges[SECTION_COUNT])
{
    while (coder->at < coder->end && !coder->failed) {
        const char *tag = coder_take_bytes(coder, SAVED_TAG_SIZE);
        const size_t length = coder_take_up_to(coder, UINT32_MAX);
        if (!coder_take_bytes(coder, length) || !tag)
            return;
        const size_t i = place_of(tag);
        if (i < SECTION_COUNT && ranges[i].end)
            coder_fail(coder, "it is damaged: it has two %.4s sections", tag);
        else if (i < SECTION_COUNT)
            ranges[i] = (struct section_range){ coder->at - length, coder->at };
        else if (*tag >= 'A' && *tag <= 'Z')
            coder_fail(coder, "it needs a newer luatop: this one does not know its %.4s section",
                       tag);
        else if (*tag < 'a' || *tag > 'z')
            coder_fail(coder, "it is damaged: a section has no tag");
    }
}

bool saved_sections_read(struct snapshot *snapshot, size_t length, struct error *cause)
{
    struct coder coder = {
        .snapshot = snapshot, .end = length, .body_length = length, .error = cause
    };
    struct section_range ranges[SECTION_COUNT] = { 0 };
    find_sections(&coder, ranges);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        snapshot->contents |= ranges[i].end ? section_at(i).content : 0;
    for (size_t step = 0; step < SECTION_COUNT && !coder.failed; step++) {
        const size_t i = step < 2 ? 1 - step : step; /* SRCS before INFO */
        const struct section section = section_at(i);
        coder.at = ranges[i].start;
        coder.end = ranges[i].end;
        select_metrics(&coder, section.tag);
        if (ranges[i].end)
            section.code(&coder);
        else if (section.required)
            coder_fail(&coder, "it is damaged: it has no %s section", section.tag);
        if (coder.at != coder.end)
            coder_fail(&coder, "it is damaged: its %s section is too long", section.tag);
    }
    if (coder.failed)
        return false;
    if (!snapshot->gc_function)
        snapshot->gc_function = find_gc_function(snapshot);

    const char *fault;
    if (!snapshot_verify(snapshot, &fault))
        return error_no_memory(cause);
    if (fault)
        return error_set(cause, "it is damaged: %s", fault);
    return (single_call_lists_tidy(snapshot) && histogram_derive_metrics(snapshot)) ||
           error_no_memory(cause);
}
