/* saved_write.c - writes a snapshot whole. saved_sections.c has each section's counterpart. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "export/byte_buffer.h"
#include "export/saved.h"
#include "export/sources.h"
#include "export/writers.h"

struct contents {
    const struct snapshot *snapshot;
    const uint32_t *sources; /* the number of each function's */
};

static void add_string(struct byte_buffer *section, const char *text, size_t length)
{
    byte_buffer_add_varint(section, length);
    byte_buffer_add(section, text, length);
    byte_buffer_add(section, "", 1);
}

static void add_info(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    add_string(section, snapshot->command, strlen(snapshot->command));
    byte_buffer_add_varint(section, (uint64_t)snapshot->started_at);
    byte_buffer_add_varint(section, snapshot->elapsed_ns);
    byte_buffer_add_varint(section, snapshot->total_ns);
    byte_buffer_add_varint(section, snapshot->overhead_ns);
    byte_buffer_add_varint(section, snapshot->calls);
    byte_buffer_add_varint(section, snapshot->heap_bytes);
    byte_buffer_add_varint(section, snapshot->resets);
    byte_buffer_add_varint(section, snapshot->notices);
}

/* Texts may fill half of what a reader takes; one that would overfill it is left out. */
static void add_sources(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    uint32_t count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        count += contents->sources[i] == count;
    byte_buffer_add_varint(section, count);

    for (size_t i = 0, next = 0; i < snapshot->function_count; i++) {
        if (contents->sources[i] != next)
            continue;
        next++;
        const struct source *source = snapshot->functions[i].source;
        const bool has_text =
            source->text && section->length + source->length <= SAVED_MOST_BYTES / 2;
        add_string(section, source->file, strlen(source->file));
        byte_buffer_add_varint(section, has_text);
        if (has_text)
            add_string(section, source->text, source->length);
    }
}

static void add_functions(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    byte_buffer_add_varint(section, snapshot->function_count);
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        add_string(section, function->name, strlen(function->name));
        byte_buffer_add_varint(section, contents->sources[i]);
        byte_buffer_add_varint(section, function->line);
        byte_buffer_add_varint(section, function->last_line);
        byte_buffer_add_varint(section, function->kind);
        byte_buffer_add_varint(section, function->on_stack);
        byte_buffer_add_varint(section, function->metrics[METRIC_CALLS]);
        byte_buffer_add_varint(section, function->metrics[METRIC_EXCL]);
        byte_buffer_add_varint(section, function->metrics[METRIC_INCL]);
        byte_buffer_add_varint(section, function->metrics[METRIC_MAX]);
        byte_buffer_add_varint(section, function->metrics[METRIC_LAP_MAX]);
    }
}

static void add_tree(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    byte_buffer_add_varint(section, snapshot->node_count);
    for (size_t i = 0; i < snapshot->node_count; i++) {
        const struct node *node = &snapshot->nodes[i];
        byte_buffer_add_varint(section, i - node->parent);
        byte_buffer_add_varint(section, node->function);
        byte_buffer_add_varint(section, node->calls);
        byte_buffer_add_varint(section, node->excl_ns);
    }
}

static void add_stack(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    byte_buffer_add_varint(section, snapshot->stack_depth);
    for (size_t i = 0; i < snapshot->stack_depth; i++)
        byte_buffer_add_varint(section, snapshot->stack[i]);
}

static void add_timeline(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    byte_buffer_add_varint(section, snapshot->span_count);
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span *span = &snapshot->timeline[i];
        byte_buffer_add_varint(section, span->end_ns - (i ? span[-1].end_ns : 0));
        byte_buffer_add_varint(section, span->node);
    }
}

static void add_lines(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    byte_buffer_add_varint(section, snapshot->line_count);
    for (size_t i = 0; i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        byte_buffer_add_varint(section, line->function);
        byte_buffer_add_varint(section, line->line);
        byte_buffer_add_varint(section, line->hits);
        byte_buffer_add_varint(section, line->excl_ns);
        byte_buffer_add_varint(section, line->fallbacks);
        byte_buffer_add_varint(section, line->c_calls);
    }
    byte_buffer_add_varint(section, snapshot->path_line_count);
    for (size_t i = 0; i < snapshot->path_line_count; i++) {
        const struct path_line *line = &snapshot->path_lines[i];
        byte_buffer_add_varint(section, line->node);
        byte_buffer_add_varint(section, line->line);
        byte_buffer_add_varint(section, line->excl_ns);
    }
}

static void add_opcodes(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    byte_buffer_add_varint(section, snapshot->opcode_count);
    for (size_t i = 0; i < snapshot->opcode_count; i++) {
        const struct opcode *opcode = &snapshot->opcodes[i];
        byte_buffer_add_varint(section, opcode->function);
        byte_buffer_add_varint(section, opcode->opcode);
        byte_buffer_add_varint(section, opcode->count);
        byte_buffer_add_varint(section, opcode->excl_ns);
    }
    byte_buffer_add_varint(section, snapshot->pair_count);
    for (size_t i = 0; i < snapshot->pair_count; i++) {
        const struct opcode_pair *pair = &snapshot->pairs[i];
        byte_buffer_add_varint(section, pair->function);
        byte_buffer_add_varint(section, pair->first);
        byte_buffer_add_varint(section, pair->second);
        byte_buffer_add_varint(section, pair->count);
    }
}

static void add_memory(struct byte_buffer *section, const struct memory *memory)
{
    byte_buffer_add_varint(section, memory->alloc_bytes);
    byte_buffer_add_varint(section, memory->allocs);
    byte_buffer_add_varint(section, memory->live_bytes);
}

static void add_heap(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    for (size_t i = 0; i < snapshot->function_count; i++)
        for (enum metric metric = METRIC_ALLOC; metric <= METRIC_LIVE; metric++)
            byte_buffer_add_varint(section, snapshot->functions[i].metrics[metric]);
    for (size_t i = 0; i < snapshot->node_count; i++)
        add_memory(section, &snapshot->node_memory[i]);
}

static void add_samples(struct byte_buffer *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    byte_buffer_add_varint(section, snapshot->samples);
    byte_buffer_add_varint(section, snapshot->samples_discarded);
    byte_buffer_add_varint(section, snapshot->gc_ns);
    for (size_t i = 0; i < snapshot->function_count; i++)
        byte_buffer_add_varint(section, snapshot->functions[i].metrics[METRIC_SAMPLES]);
    for (size_t i = 0; i < snapshot->node_count; i++)
        byte_buffer_add_varint(section, snapshot->node_samples[i]);
}

static const struct {
    const char *tag;
    void (*add)(struct byte_buffer *section, const struct contents *contents);
    unsigned needs;
} sections[] = {
    { "INFO", add_info, 0 },
    { "SRCS", add_sources, 0 },
    { "FUNC", add_functions, 0 },
    { "TREE", add_tree, 0 },
    { "STCK", add_stack, 0 },
    { "TIME", add_timeline, 0 },
    { "line", add_lines, CONTENT_LINES },
    { "opcd", add_opcodes, CONTENT_OPCODES },
    { "heap", add_heap, CONTENT_MEMORY },
    { "SMPL", add_samples, CONTENT_SAMPLES },
};

static void write_little_endian(FILE *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        putc((int)(value & 0xFF), out);
}

bool saved_write(FILE *out, const struct report *report)
{
    uint32_t *sources = sources_number(report->snapshot);
    if (!sources)
        return false;
    const struct contents contents = { report->snapshot, sources };
    struct byte_buffer body = { 0 }, section = { 0 };
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++) {
        if (sections[i].needs & ~report->snapshot->contents)
            continue;
        sections[i].add(&section, &contents);
        byte_buffer_add(&body, sections[i].tag, SAVED_TAG_SIZE);
        byte_buffer_add_part(&body, &section);
    }
    byte_buffer_free(&section);
    free(sources);

    fputs(SAVED_MAGIC, out);
    write_little_endian(out, SAVED_VERSION, SAVED_VERSION_SIZE);
    write_little_endian(out, body.length, SAVED_LENGTH_SIZE);
    const bool written = byte_buffer_write_gzip(&body, out);
    byte_buffer_free(&body);
    return written;
}
