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

static void add_string(struct bytes *section, const char *text, size_t length)
{
    bytes_add_varint(section, length);
    bytes_add(section, text, length);
    bytes_add(section, "", 1);
}

static void add_info(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    add_string(section, snapshot->command, strlen(snapshot->command));
    bytes_add_varint(section, (uint64_t)snapshot->started_at);
    bytes_add_varint(section, snapshot->elapsed_ns);
    bytes_add_varint(section, snapshot->total_ns);
    bytes_add_varint(section, snapshot->overhead_ns);
    bytes_add_varint(section, snapshot->calls);
    bytes_add_varint(section, snapshot->heap_bytes);
    bytes_add_varint(section, snapshot->resets);
    bytes_add_varint(section, snapshot->notices);
}

/* Texts may fill half of what a reader takes; one that would overfill it is left out. */
static void add_sources(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    uint32_t count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        count += contents->sources[i] == count;
    bytes_add_varint(section, count);

    for (size_t i = 0, next = 0; i < snapshot->function_count; i++) {
        if (contents->sources[i] != next)
            continue;
        next++;
        const struct source *source = snapshot->functions[i].source;
        const bool has_text =
            source->text && section->length + source->length <= SAVED_MOST_BYTES / 2;
        add_string(section, source->file, strlen(source->file));
        bytes_add_varint(section, has_text);
        if (has_text)
            add_string(section, source->text, source->length);
    }
}

static void add_functions(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    bytes_add_varint(section, snapshot->function_count);
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        add_string(section, function->name, strlen(function->name));
        bytes_add_varint(section, contents->sources[i]);
        bytes_add_varint(section, function->line);
        bytes_add_varint(section, function->last_line);
        bytes_add_varint(section, function->kind);
        bytes_add_varint(section, function->on_stack);
        bytes_add_varint(section, function->calls);
        bytes_add_varint(section, function->excl_ns);
        bytes_add_varint(section, function->incl_ns);
        bytes_add_varint(section, function->max_ns);
        bytes_add_varint(section, function->lap_max_ns);
    }
}

static void add_tree(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    bytes_add_varint(section, snapshot->node_count);
    for (size_t i = 0; i < snapshot->node_count; i++) {
        const struct node *node = &snapshot->nodes[i];
        bytes_add_varint(section, i - node->parent);
        bytes_add_varint(section, node->function);
        bytes_add_varint(section, node->calls);
        bytes_add_varint(section, node->excl_ns);
    }
}

static void add_stack(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    bytes_add_varint(section, snapshot->stack_depth);
    for (size_t i = 0; i < snapshot->stack_depth; i++)
        bytes_add_varint(section, snapshot->stack[i]);
}

static void add_timeline(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    bytes_add_varint(section, snapshot->span_count);
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span *span = &snapshot->timeline[i];
        bytes_add_varint(section, span->end_ns - (i ? span[-1].end_ns : 0));
        bytes_add_varint(section, span->node);
    }
}

static void add_lines(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    bytes_add_varint(section, snapshot->line_count);
    for (size_t i = 0; i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        bytes_add_varint(section, line->function);
        bytes_add_varint(section, line->line);
        bytes_add_varint(section, line->hits);
        bytes_add_varint(section, line->excl_ns);
        bytes_add_varint(section, line->fallbacks);
        bytes_add_varint(section, line->c_calls);
    }
    bytes_add_varint(section, snapshot->path_line_count);
    for (size_t i = 0; i < snapshot->path_line_count; i++) {
        const struct path_line *line = &snapshot->path_lines[i];
        bytes_add_varint(section, line->node);
        bytes_add_varint(section, line->line);
        bytes_add_varint(section, line->excl_ns);
    }
}

static void add_opcodes(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    bytes_add_varint(section, snapshot->opcode_count);
    for (size_t i = 0; i < snapshot->opcode_count; i++) {
        const struct opcode *opcode = &snapshot->opcodes[i];
        bytes_add_varint(section, opcode->function);
        bytes_add_varint(section, opcode->opcode);
        bytes_add_varint(section, opcode->count);
        bytes_add_varint(section, opcode->excl_ns);
    }
    bytes_add_varint(section, snapshot->pair_count);
    for (size_t i = 0; i < snapshot->pair_count; i++) {
        const struct opcode_pair *pair = &snapshot->pairs[i];
        bytes_add_varint(section, pair->function);
        bytes_add_varint(section, pair->first);
        bytes_add_varint(section, pair->second);
        bytes_add_varint(section, pair->count);
    }
}

static void add_memory(struct bytes *section, const struct memory *memory)
{
    bytes_add_varint(section, memory->alloc_bytes);
    bytes_add_varint(section, memory->allocs);
    bytes_add_varint(section, memory->live_bytes);
}

static void add_heap(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    for (size_t i = 0; i < snapshot->function_count; i++)
        add_memory(section, &snapshot->functions[i].memory);
    for (size_t i = 0; i < snapshot->node_count; i++)
        add_memory(section, &snapshot->node_memory[i]);
}

static void add_samples(struct bytes *section, const struct contents *contents)
{
    const struct snapshot *snapshot = contents->snapshot;
    bytes_add_varint(section, snapshot->samples);
    bytes_add_varint(section, snapshot->samples_discarded);
    bytes_add_varint(section, snapshot->collector_ns);
    for (size_t i = 0; i < snapshot->function_count; i++)
        bytes_add_varint(section, snapshot->functions[i].samples);
    for (size_t i = 0; i < snapshot->node_count; i++)
        bytes_add_varint(section, snapshot->node_samples[i]);
}

static const struct {
    const char *tag;
    void (*add)(struct bytes *section, const struct contents *contents);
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
    struct bytes body = { 0 }, section = { 0 };
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++) {
        if (sections[i].needs & ~report->snapshot->contents)
            continue;
        sections[i].add(&section, &contents);
        bytes_add(&body, sections[i].tag, SAVED_TAG_SIZE);
        bytes_add_part(&body, &section);
    }
    bytes_free(&section);
    free(sources);

    fputs(SAVED_MAGIC, out);
    write_little_endian(out, SAVED_VERSION, SAVED_VERSION_SIZE);
    write_little_endian(out, body.length, SAVED_LENGTH_SIZE);
    const bool written = bytes_write_gzip(&body, out);
    bytes_free(&body);
    return written;
}
