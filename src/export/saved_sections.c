/*
 * Each section has one function, which both writes and reads it, so the two cannot disagree.
 * Nothing is stored in the snapshot while it is written.
 */
#include "export/saved_sections.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/snapshot_tracks.h"
#include "profile/verify.h"

struct coder {
    struct snapshot *snapshot;
    enum metric metrics[METRIC_COUNT]; /* those of the current section */
    size_t metric_count;
    uint64_t *node_metrics[METRIC_COUNT + 1]; /* the arrays of those that paths have, then NULL */

    /* For writing; `out` is NULL when reading. */
    struct byte_buffer *out;
    const uint32_t *source_numbers; /* by function */

    /* For reading. After a failure, `error` keeps its cause and every value read is 0 or empty. */
    size_t at, end; /* offsets into the storage */
    size_t body_length;
    struct source *sources;
    size_t source_count;
    bool failed;
    struct error *error;
};

#define fail(coder, ...) \
    ((coder)->failed = (coder)->failed || !error_set((coder)->error, __VA_ARGS__))

static const char *take_bytes(struct coder *coder, uint64_t length)
{
    if (length > coder->end - coder->at)
        fail(coder, "it is damaged: a section ends too soon");
    if (coder->failed)
        return NULL;
    coder->at += length;
    return (const char *)coder->snapshot->storage + coder->at - length;
}

static inline uint64_t take_up_to(struct coder *coder, uint64_t largest)
{
    const unsigned char *bytes = coder->snapshot->storage;
    const size_t end = coder->failed ? coder->at : coder->end;
    uint64_t value = 0;
    for (size_t at = coder->at, shift = 0; at < end; shift += 7) {
        const unsigned char byte = bytes[at++];
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (value > largest || (shift == 63 && byte > 1)) {
            fail(coder, "it is damaged: a number is out of range");
            break;
        }
        if (byte < 0x80) {
            coder->at = at;
            return value;
        }
    }
    fail(coder, "it is damaged: a section ends too soon");
    return 0;
}

/* Writes `value` and returns it, or returns the number read. */
static uint64_t code_number(struct coder *coder, uint64_t value, uint64_t largest)
{
    if (!coder->out)
        return take_up_to(coder, largest);
    byte_buffer_add_varint(coder->out, value);
    return value;
}

#define CODE_UP_TO(coder, field, largest)                                   \
    ((coder)->out ? byte_buffer_add_varint((coder)->out, (uint64_t)(field)) \
                  : (void)((field) = (__typeof__(field))take_up_to(coder, largest)))

/* Writes or reads a field, which takes any number that fits in it. */
#define CODE(coder, field) CODE_UP_TO(coder, field, UINT64_MAX >> (64 - 8 * sizeof(field)))

static void code_string(struct coder *coder, const char **text, size_t *length)
{
    CODE_UP_TO(coder, *length, UINT32_MAX);
    if (coder->out) {
        byte_buffer_add(coder->out, *text, *length);
        byte_buffer_add(coder->out, "", 1);
        return;
    }
    *text = take_bytes(coder, (uint64_t)*length + 1);
    if (*text && (*text)[*length] == '\0')
        return;
    fail(coder, "it is damaged: a string has no end");
    *text = "";
    *length = 0;
}

static void code_name(struct coder *coder, const char **name)
{
    size_t length = *name ? strlen(*name) : 0;
    code_string(coder, name, &length);
    if (*name && strlen(*name) != length)
        fail(coder, "it is damaged: a name is not clean text");
}

/* A name that its structure has room for. */
static void code_name_in(struct coder *coder, char *room, size_t size)
{
    const char *name = room;
    code_name(coder, &name);
    if (!coder->out && (size_t)snprintf(room, size, "%s", name) >= size)
        fail(coder, "it is damaged: a name is not clean text");
}

static size_t take_count(struct coder *coder, size_t most, const char *items)
{
    const uint64_t count = take_up_to(coder, UINT64_MAX);
    if (count > most)
        fail(coder, "it is too large: %" PRIu64 " %s, and the limit is %zu", count, items, most);
    else if (count > coder->end - coder->at)
        fail(coder, "it is damaged: a section ends too soon");
    return coder->failed ? 0 : (size_t)count;
}

static size_t most_items(enum list_id id)
{
    if (id == LIST_TRACKS)
        return SAVED_MOST_TRACKS;
    return id == LIST_FUNCTIONS ? SAVED_MOST_FUNCTIONS : SAVED_MOST_ITEMS;
}

/* The tracks' figures are cut short instead, with a notice. */
bool saved_sections_can_hold(const struct snapshot *snapshot)
{
    for (enum list_id id = 0; id < LIST_COUNT; id++)
        if (id != LIST_TRACK_FIGURES && snapshot_get_list(snapshot, id).count > most_items(id))
            return false;
    return true;
}

/* Codes a list's length. Reading also allocates it, and leaves it empty after a failure. */
static void begin_list(struct coder *coder, enum list_id id, const char *items)
{
    struct snapshot_list list = snapshot_get_list(coder->snapshot, id);
    if (coder->out) {
        byte_buffer_add_varint(coder->out, list.count);
        return;
    }
    list.count = take_count(coder, most_items(id), items);
    list.items = calloc(list.count + 1, list.item_size);
    if (list.items)
        snapshot_set_list(coder->snapshot, id, list);
    else
        fail(coder, "out of memory");
}

/* Source texts may fill half of the largest body. A text that does not fit is left out. */
static void code_source(struct coder *coder, struct source *source)
{
    const bool has_text =
        coder->out && source->text && coder->out->length + source->length <= SAVED_MOST_BYTES / 2;
    code_name(coder, &source->file);
    if (code_number(coder, has_text, true))
        code_string(coder, &source->text, &source->length);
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
    const size_t count = take_count(coder, SAVED_MOST_FUNCTIONS, "sources");
    const size_t start = (coder->body_length / alignof(struct source) + 1) * alignof(struct source);
    char *storage = realloc(coder->snapshot->storage, start + count * sizeof(struct source));
    if (!storage) {
        fail(coder, "out of memory");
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
    const unsigned notices = (unsigned)code_number(coder, written, UINT32_MAX);
    if (coder->out)
        return;
    coder->snapshot->notices = notices;
    if (notices >= NOTICE_END)
        fail(coder, "it needs a newer luatop: it has a notice that this one does not know");
}

static void code_info(struct coder *coder)
{
    struct snapshot *snapshot = coder->snapshot;
    code_name(coder, &snapshot->command);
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
    code_name_in(coder, missed->names, sizeof missed->names);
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
    begin_list(coder, LIST_FUNCTIONS, "functions");
    if (!coder->out && coder->source_count == 0)
        fail(coder, "it is damaged: it has no sources");
    for (size_t i = 0; i < coder->snapshot->function_count && !coder->failed; i++) {
        struct function *function = &coder->snapshot->functions[i];
        code_name(coder, &function->name);
        if (coder->out)
            byte_buffer_add_varint(coder->out, coder->source_numbers[i]);
        else
            function->source = &coder->sources[take_up_to(coder, coder->source_count - 1)];
        CODE(coder, function->line);
        CODE(coder, function->last_line);
        CODE_UP_TO(coder, function->kind, FUNCTION_MARKER);
        CODE_UP_TO(coder, function->on_stack, true);
        code_function_metrics(coder, function);
    }
}

static void code_tree(struct coder *coder)
{
    begin_list(coder, LIST_NODES, "call paths");
    if (!coder->out && !snapshot_allocate_node_metrics(coder->snapshot))
        fail(coder, "out of memory");
    select_metrics(coder, "FUNC");
    for (size_t i = 0; i < coder->snapshot->node_count && !coder->failed; i++) {
        struct node *node = &coder->snapshot->nodes[i];
        const uint64_t distance = code_number(coder, i - node->parent, i);
        if (!coder->out)
            node->parent = (uint32_t)(i - distance);
        CODE(coder, node->function);
        code_node_metrics(coder, i);
    }
}

static void code_stack(struct coder *coder)
{
    begin_list(coder, LIST_STACK, "frames on the stack");
    for (size_t i = 0; i < coder->snapshot->stack_depth && !coder->failed; i++)
        CODE(coder, coder->snapshot->stack[i]);
}

static void code_timeline(struct coder *coder)
{
    begin_list(coder, LIST_TIMELINE, "spans in the timeline");
    uint64_t now_ns = 0;
    for (size_t i = 0; i < coder->snapshot->span_count && !coder->failed; i++) {
        struct span *span = &coder->snapshot->timeline[i];
        now_ns += code_number(coder, span->end_ns - now_ns, UINT64_MAX - now_ns);
        if (!coder->out)
            span->end_ns = now_ns;
        CODE(coder, span->node);
    }
}

static void code_lines(struct coder *coder)
{
    begin_list(coder, LIST_LINES, "lines");
    for (size_t i = 0; i < coder->snapshot->line_count && !coder->failed; i++) {
        struct line *line = &coder->snapshot->lines[i];
        CODE(coder, line->function);
        CODE(coder, line->line);
        CODE(coder, line->hits);
        CODE(coder, line->excl_ns);
        CODE(coder, line->fallbacks);
        CODE(coder, line->c_calls);
    }
    begin_list(coder, LIST_PATH_LINES, "lines in call paths");
    for (size_t i = 0; i < coder->snapshot->path_line_count && !coder->failed; i++) {
        struct path_line *line = &coder->snapshot->path_lines[i];
        CODE(coder, line->node);
        CODE(coder, line->line);
        CODE(coder, line->excl_ns);
    }
}

/* With CONTENT_LINES the lines are those of the section before, which older readers know. */
static void code_call_sites(struct coder *coder)
{
    const bool has_own_list = !(coder->snapshot->contents & CONTENT_LINES);
    if (has_own_list)
        begin_list(coder, LIST_LINES, "lines");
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
    if (code_number(coder, (snapshot->contents & CONTENT_GC) != 0, true) && !coder->out)
        snapshot->contents |= CONTENT_GC;
    CODE(coder, snapshot->gc_function);
    CODE(coder, snapshot->gc_ns);
    CODE(coder, snapshot->gc_cycles);
    for (size_t i = 0; i < snapshot->function_count && !coder->failed; i++)
        CODE_UP_TO(coder, snapshot->functions[i].is_uncounted, true);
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
    begin_list(coder, LIST_OPCODES, "opcodes");
    for (size_t i = 0; i < coder->snapshot->opcode_count && !coder->failed; i++) {
        struct opcode *opcode = &coder->snapshot->opcodes[i];
        CODE(coder, opcode->function);
        CODE(coder, opcode->opcode);
        CODE(coder, opcode->count);
        CODE(coder, opcode->excl_ns);
    }
    begin_list(coder, LIST_PAIRS, "opcode pairs");
    for (size_t i = 0; i < coder->snapshot->pair_count && !coder->failed; i++) {
        struct opcode_pair *pair = &coder->snapshot->pairs[i];
        CODE(coder, pair->function);
        CODE(coder, pair->first);
        CODE(coder, pair->second);
        CODE(coder, pair->count);
    }
}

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
    code_name_in(coder, track->command, sizeof track->command);
    code_name_in(coder, track->lua, sizeof track->lua);
    CODE(coder, track->calls);
    CODE(coder, track->total_ns);
    CODE(coder, track->wait_ns);
    CODE(coder, track->overhead_ns);
    CODE(coder, track->preempted_ns);
    CODE(coder, track->cpu_ns);
    CODE(coder, track->gc_cycles);
    CODE(coder, track->heap_bytes);
}

static void code_tracks(struct coder *coder)
{
    begin_list(coder, LIST_TRACKS, "states");
    for (size_t i = 0; i < coder->snapshot->track_count && !coder->failed; i++)
        code_track(coder, &coder->snapshot->tracks[i]);
    begin_list(coder, LIST_TRACK_STACKS, "frames on the states' stacks");
    for (size_t i = 0; i < coder->snapshot->track_stack_count && !coder->failed; i++)
        CODE(coder, coder->snapshot->track_stacks[i]);
}

static bool has_tracks(const struct snapshot *snapshot)
{
    return snapshot->track_count > 0;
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
    figure->list = lists[code_number(coder, kind, ARRAY_LENGTH(lists) - 1)];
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

/* A counter that a later luatop has added is skipped. */
static void code_track_figures(struct coder *coder)
{
    struct snapshot *snapshot = coder->snapshot;
    begin_list(coder, LIST_TRACK_FIGURES, "figures of states");
    struct track_figure last = { 0 };
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->track_figure_count && !coder->failed; i++) {
        struct track_figure figure = coder->out ? snapshot->track_figures[i] : last;
        const bool is_new =
            figure.item != last.item || figure.track != last.track || figure.list != last.list;
        const uint64_t head =
            code_number(coder, 2 * (uint64_t)figure.counter + is_new, 2 * UINT16_MAX + 1);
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
            if (metrics[coder->metrics[j]].in_line)
                CODE(coder, *list_counter(lines, i, metrics[coder->metrics[j]].in_line));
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
    { "note", code_notes, .is_written = has_notes },
    { "trak", code_tracks, .is_written = has_tracks },
    { "part", code_track_figures, .is_written = has_track_figures },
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
        const char *tag = take_bytes(coder, SAVED_TAG_SIZE);
        const size_t length = take_up_to(coder, UINT32_MAX);
        if (!take_bytes(coder, length) || !tag)
            return;
        const size_t i = place_of(tag);
        if (i < SECTION_COUNT && ranges[i].end)
            fail(coder, "it is damaged: it has two %.4s sections", tag);
        else if (i < SECTION_COUNT)
            ranges[i] = (struct section_range){ coder->at - length, coder->at };
        else if (*tag >= 'A' && *tag <= 'Z')
            fail(coder, "it needs a newer luatop: this one does not know its %.4s section", tag);
        else if (*tag < 'a' || *tag > 'z')
            fail(coder, "it is damaged: a section has no tag");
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
            fail(&coder, "it is damaged: it has no %s section", section.tag);
        if (coder.at != coder.end)
            fail(&coder, "it is damaged: its %s section is too long", section.tag);
    }
    if (coder.failed)
        return false;
    if (!snapshot->gc_function)
        snapshot->gc_function = find_gc_function(snapshot);

    const char *fault;
    if (!snapshot_verify(snapshot, &fault))
        return error_no_memory(cause);
    return !fault || error_set(cause, "it is damaged: %s", fault);
}
