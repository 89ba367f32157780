#include "export/saved_sections.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "profile/verify.h"

/* After the first failure, `error` keeps its cause and every value read is 0 or empty. */
struct reader {
    struct snapshot *snapshot;
    size_t at, end; /* offsets into the storage */
    size_t body_length;
    struct source *sources;
    size_t source_count;
    bool failed;
    struct error *error;
};

#define fail(reader, ...) \
    ((reader)->failed = (reader)->failed || !error_set((reader)->error, __VA_ARGS__))

static const char *take_bytes(struct reader *reader, uint64_t length)
{
    if (length > reader->end - reader->at)
        fail(reader, "it is damaged: a section ends too soon");
    if (reader->failed)
        return NULL;
    reader->at += length;
    return (const char *)reader->snapshot->storage + reader->at - length;
}

static uint64_t take_up_to(struct reader *reader, uint64_t largest)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const unsigned char *byte = (const unsigned char *)take_bytes(reader, 1);
        if (!byte || (shift == 63 && *byte > 1))
            break;
        value |= (uint64_t)(*byte & 0x7F) << shift;
        if (value > largest)
            break;
        if (*byte < 0x80)
            return value;
    }
    fail(reader, "it is damaged: a number is out of range");
    return 0;
}

static uint64_t take_64(struct reader *reader)
{
    return take_up_to(reader, UINT64_MAX);
}

static uint32_t take_32(struct reader *reader)
{
    return (uint32_t)take_up_to(reader, UINT32_MAX);
}

static const char *take_string(struct reader *reader, size_t *length)
{
    *length = take_32(reader);
    const char *text = take_bytes(reader, (uint64_t)*length + 1);
    if (text && text[*length] == '\0')
        return text;
    fail(reader, "it is damaged: a string has no end");
    *length = 0;
    return "";
}

static const char *take_name(struct reader *reader)
{
    size_t length;
    const char *name = take_string(reader, &length);
    if (strlen(name) != length)
        fail(reader, "it is damaged: a name is not clean text");
    return name;
}

static size_t take_count(struct reader *reader, size_t most, const char *items)
{
    const uint64_t count = take_64(reader);
    if (count > most)
        fail(reader, "it is too large: %" PRIu64 " %s, and the limit is %zu", count, items, most);
    else if (count > reader->end - reader->at)
        fail(reader, "it is damaged: a section ends too soon");
    return reader->failed ? 0 : (size_t)count;
}

static void *allocate(struct reader *reader, size_t count, size_t item_size)
{
    void *array = calloc(count ? count : 1, item_size);
    if (!array)
        fail(reader, "out of memory");
    return array;
}

static void *take_array(struct reader *reader, size_t *count, size_t item_size, size_t most,
                        const char *items)
{
    *count = take_count(reader, most, items);
    return allocate(reader, *count, item_size);
}

/* The sources go behind the body, in the same block. As that moves it, they are read first. */
static void read_sources(struct reader *reader)
{
    const size_t count = take_count(reader, SAVED_MOST_FUNCTIONS, "sources");
    const size_t start =
        (reader->body_length / alignof(struct source) + 1) * alignof(struct source);
    char *storage = realloc(reader->snapshot->storage, start + count * sizeof(struct source));
    if (!storage) {
        fail(reader, "out of memory");
        return;
    }
    reader->snapshot->storage = storage;
    reader->sources = (struct source *)(storage + start);
    reader->source_count = count;
    for (size_t i = 0; i < count && !reader->failed; i++) {
        struct source *source = &reader->sources[i];
        *source = (struct source){ .file = take_name(reader) };
        if (take_up_to(reader, true))
            source->text = take_string(reader, &source->length);
    }
}

static void read_info(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    snapshot->command = take_name(reader);
    snapshot->started_at = (int64_t)take_64(reader);
    snapshot->elapsed_ns = take_64(reader);
    snapshot->total_ns = take_64(reader);
    snapshot->overhead_ns = take_64(reader);
    snapshot->calls = take_64(reader);
    snapshot->heap_bytes = take_64(reader);
    snapshot->resets = take_32(reader);
    snapshot->notices = take_32(reader);
    if (snapshot->notices >= NOTICE_END)
        fail(reader, "it needs a newer luatop: it has a notice that this one does not know");
}

static void read_functions(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    snapshot->functions = take_array(reader, &snapshot->function_count, sizeof(struct function),
                                     SAVED_MOST_FUNCTIONS, "functions");
    if (reader->source_count == 0)
        fail(reader, "it is damaged: it has no sources");
    for (size_t i = 0; i < snapshot->function_count && !reader->failed; i++) {
        struct function *function = &snapshot->functions[i];
        function->name = take_name(reader);
        function->source = &reader->sources[take_up_to(reader, reader->source_count - 1)];
        function->line = take_32(reader);
        function->last_line = take_32(reader);
        function->kind = (enum function_kind)take_up_to(reader, FUNCTION_MARKER);
        function->on_stack = take_up_to(reader, true);
        function->metrics[METRIC_CALLS] = take_64(reader);
        function->metrics[METRIC_EXCL] = take_64(reader);
        function->metrics[METRIC_INCL] = take_64(reader);
        function->metrics[METRIC_MAX] = take_64(reader);
        function->metrics[METRIC_LAP_MAX] = take_64(reader);
    }
}

static void read_tree(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    snapshot->nodes = take_array(reader, &snapshot->node_count, sizeof(struct node),
                                 SAVED_MOST_ITEMS, "call paths");
    for (size_t i = 0; i < snapshot->node_count && !reader->failed; i++) {
        struct node *node = &snapshot->nodes[i];
        node->parent = (uint32_t)(i - take_up_to(reader, i));
        node->function = take_32(reader);
        node->calls = take_64(reader);
        node->excl_ns = take_64(reader);
    }
}

static void read_stack(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    snapshot->stack = take_array(reader, &snapshot->stack_depth, sizeof *snapshot->stack,
                                 SAVED_MOST_ITEMS, "frames on the stack");
    for (size_t i = 0; i < snapshot->stack_depth && !reader->failed; i++)
        snapshot->stack[i] = take_32(reader);
}

static void read_timeline(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    snapshot->timeline = take_array(reader, &snapshot->span_count, sizeof(struct span),
                                    SAVED_MOST_ITEMS, "spans in the timeline");
    uint64_t now_ns = 0;
    for (size_t i = 0; i < snapshot->span_count && !reader->failed; i++) {
        now_ns += take_up_to(reader, UINT64_MAX - now_ns);
        snapshot->timeline[i] = (struct span){ .end_ns = now_ns, .node = take_32(reader) };
    }
}

static void read_lines(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    snapshot->contents |= CONTENT_LINES;
    snapshot->lines =
        take_array(reader, &snapshot->line_count, sizeof(struct line), SAVED_MOST_ITEMS, "lines");
    for (size_t i = 0; i < snapshot->line_count && !reader->failed; i++) {
        struct line *line = &snapshot->lines[i];
        line->function = take_32(reader);
        line->line = take_32(reader);
        line->hits = take_64(reader);
        line->excl_ns = take_64(reader);
        line->fallbacks = take_64(reader);
        line->c_calls = take_64(reader);
    }
    snapshot->path_lines = take_array(reader, &snapshot->path_line_count, sizeof(struct path_line),
                                      SAVED_MOST_ITEMS, "lines in call paths");
    for (size_t i = 0; i < snapshot->path_line_count && !reader->failed; i++) {
        struct path_line *line = &snapshot->path_lines[i];
        line->node = take_32(reader);
        line->line = take_32(reader);
        line->excl_ns = take_64(reader);
    }
}

static void read_opcodes(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    snapshot->contents |= CONTENT_OPCODES;
    snapshot->opcodes = take_array(reader, &snapshot->opcode_count, sizeof(struct opcode),
                                   SAVED_MOST_ITEMS, "opcodes");
    for (size_t i = 0; i < snapshot->opcode_count && !reader->failed; i++) {
        struct opcode *opcode = &snapshot->opcodes[i];
        opcode->function = take_32(reader);
        opcode->opcode = take_32(reader);
        opcode->count = take_64(reader);
        opcode->excl_ns = take_64(reader);
    }
    snapshot->pairs = take_array(reader, &snapshot->pair_count, sizeof(struct opcode_pair),
                                 SAVED_MOST_ITEMS, "opcode pairs");
    for (size_t i = 0; i < snapshot->pair_count && !reader->failed; i++) {
        struct opcode_pair *pair = &snapshot->pairs[i];
        pair->function = take_32(reader);
        pair->first = (uint16_t)take_up_to(reader, UINT16_MAX);
        pair->second = (uint16_t)take_up_to(reader, UINT16_MAX);
        pair->count = take_64(reader);
    }
}

static void take_memory(struct reader *reader, struct memory *memory)
{
    memory->alloc_bytes = take_64(reader);
    memory->allocs = take_64(reader);
    memory->live_bytes = take_64(reader);
}

static void read_heap(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    snapshot->contents |= CONTENT_MEMORY;
    snapshot->node_memory = allocate(reader, snapshot->node_count, sizeof *snapshot->node_memory);
    for (size_t i = 0; i < snapshot->function_count && !reader->failed; i++)
        for (enum metric metric = METRIC_ALLOC; metric <= METRIC_LIVE; metric++)
            snapshot->functions[i].metrics[metric] = take_64(reader);
    for (size_t i = 0; i < snapshot->node_count && !reader->failed; i++)
        take_memory(reader, &snapshot->node_memory[i]);
}

static void read_samples(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    snapshot->contents |= CONTENT_SAMPLES;
    snapshot->samples = take_64(reader);
    snapshot->samples_discarded = take_64(reader);
    snapshot->gc_ns = take_64(reader);
    snapshot->node_samples = allocate(reader, snapshot->node_count, sizeof *snapshot->node_samples);
    for (size_t i = 0; i < snapshot->function_count && !reader->failed; i++)
        snapshot->functions[i].metrics[METRIC_SAMPLES] = take_64(reader);
    for (size_t i = 0; i < snapshot->node_count && !reader->failed; i++)
        snapshot->node_samples[i] = take_64(reader);
}

/* Read in this order, whatever their order in the file. */
static const struct {
    const char *tag;
    void (*read)(struct reader *reader);
    bool required;
} sections[] = {
    { "SRCS", read_sources, true },   { "INFO", read_info, true },
    { "FUNC", read_functions, true }, { "TREE", read_tree, true },
    { "STCK", read_stack, false },    { "TIME", read_timeline, false },
    { "line", read_lines, false },    { "opcd", read_opcodes, false },
    { "heap", read_heap, false },     { "SMPL", read_samples, false },
};

/* Where a section's contents are; `end` is 0 if the file has no such section. */
struct extent {
    size_t start, end;
};

static void find_sections(struct reader *reader, struct extent extents[ARRAY_LENGTH(sections)])
{
    while (reader->at < reader->end && !reader->failed) {
        const char *tag = take_bytes(reader, SAVED_TAG_SIZE);
        const size_t length = take_32(reader);
        if (!take_bytes(reader, length) || !tag)
            return;
        size_t i = 0;
        while (i < ARRAY_LENGTH(sections) && memcmp(tag, sections[i].tag, SAVED_TAG_SIZE) != 0)
            i++;
        if (i < ARRAY_LENGTH(sections) && extents[i].end)
            fail(reader, "it is damaged: it has two %.4s sections", tag);
        else if (i < ARRAY_LENGTH(sections))
            extents[i] = (struct extent){ reader->at - length, reader->at };
        else if (*tag >= 'A' && *tag <= 'Z')
            fail(reader, "it needs a newer luatop: this one does not know its %.4s section", tag);
        else if (*tag < 'a' || *tag > 'z')
            fail(reader, "it is damaged: a section has no tag");
    }
}

bool saved_sections_read(struct snapshot *snapshot, size_t length, struct error *cause)
{
    struct reader reader = {
        .snapshot = snapshot, .end = length, .body_length = length, .error = cause
    };
    struct extent extents[ARRAY_LENGTH(sections)] = { 0 };
    find_sections(&reader, extents);
    for (size_t i = 0; i < ARRAY_LENGTH(sections) && !reader.failed; i++) {
        reader.at = extents[i].start;
        reader.end = extents[i].end;
        if (extents[i].end)
            sections[i].read(&reader);
        else if (sections[i].required)
            fail(&reader, "it is damaged: it has no %s section", sections[i].tag);
        if (reader.at != reader.end)
            fail(&reader, "it is damaged: its %s section is too long", sections[i].tag);
    }
    if (reader.failed)
        return false;

    const char *fault;
    if (!snapshot_verify(snapshot, &fault))
        return error_no_memory(cause);
    return !fault || error_set(cause, "it is damaged: %s", fault);
}
