/* pprof.c - a gzipped perftools.profiles.Profile, encoded by hand: it needs two wire types only. */
#include <stdlib.h>
#include <string.h>

#include "export/bytes.h"
#include "export/numbering.h"
#include "export/outline.h"
#include "export/writers.h"
#include "ring/clock.h"
#include "util/array.h"

/* The field numbers of profile.proto. */
enum field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
    VALUE_TYPE = 1,
    VALUE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE = 5,
};

enum {
    WIRE_VARINT = 0,
    WIRE_LENGTH = 2,
    ONLY_MAPPING = 1,
};

static uint64_t calls_of(const struct node *node)
{
    return node->calls;
}

static uint64_t time_of(const struct node *node)
{
    return node->excl_ns;
}

enum {
    TYPE_CALLS,
    TYPE_WALL,
};

static const struct sample_type {
    const char *name, *unit;
    uint64_t (*value)(const struct node *node);
} sample_types[] = {
    [TYPE_CALLS] = { "calls", "count", calls_of },
    [TYPE_WALL] = { "wall", "nanoseconds", time_of },
};

static size_t frame_bytes(const struct function *function, const struct label *label)
{
    (void)function, (void)label;
    return 2; /* a typical location id */
}

static const struct outline_budget budget = { 32 << 20, frame_bytes, true };

/* Fields may come in any order, so a string joins the table when it is first needed. */
struct encoder {
    struct bytes profile, message, inner;
    struct map strings;
};

static void add_number(struct bytes *message, enum field field, uint64_t value)
{
    bytes_add_varint(message, (uint64_t)field << 3 | WIRE_VARINT);
    bytes_add_varint(message, value);
}

static void add_part(struct bytes *message, enum field field, struct bytes *part)
{
    bytes_add_varint(message, (uint64_t)field << 3 | WIRE_LENGTH);
    bytes_add_part(message, part);
}

static uint32_t string_index(struct encoder *encoder, const char *text)
{
    const size_t unused = encoder->strings.count;
    uint32_t index = 0;
    if (!numbering_get(&encoder->strings, numbering_text_key(text), &index)) {
        encoder->profile.failed = true;
    } else if (index == unused) {
        bytes_add(&encoder->inner, text, strlen(text));
        add_part(&encoder->profile, PROFILE_STRING, &encoder->inner);
    }
    return index;
}

static void add_value_type(struct encoder *encoder, enum field field,
                           const struct sample_type *type)
{
    add_number(&encoder->message, VALUE_TYPE, string_index(encoder, type->name));
    add_number(&encoder->message, VALUE_UNIT, string_index(encoder, type->unit));
    add_part(&encoder->profile, field, &encoder->message);
}

static void add_header(struct encoder *encoder, const struct snapshot *snapshot)
{
    struct bytes *profile = &encoder->profile, *message = &encoder->message;
    string_index(encoder, "");
    for (size_t i = 0; i < ARRAY_LENGTH(sample_types); i++)
        add_value_type(encoder, PROFILE_SAMPLE_TYPE, &sample_types[i]);
    add_number(profile, PROFILE_DEFAULT_TYPE, string_index(encoder, sample_types[TYPE_WALL].name));
    add_value_type(encoder, PROFILE_PERIOD_TYPE, &sample_types[TYPE_WALL]);
    add_number(profile, PROFILE_PERIOD, 1);
    add_number(profile, PROFILE_TIME, (uint64_t)snapshot->started_at * NS_PER_SECOND);
    add_number(profile, PROFILE_DURATION, snapshot->elapsed_ns);

    add_number(profile, PROFILE_COMMENT, string_index(encoder, snapshot->command));
    for (unsigned notice = 1; notice < NOTICE_END; notice <<= 1)
        if (snapshot->notices & notice)
            add_number(profile, PROFILE_COMMENT,
                       string_index(encoder, snapshot_notice_text(notice)));

    /* Without a mapping that claims to be symbolised, pprof looks for a binary. */
    add_number(message, MAPPING_ID, ONLY_MAPPING);
    add_number(message, MAPPING_FILE, string_index(encoder, "lua"));
    add_number(message, MAPPING_HAS_FUNCTIONS, true);
    add_number(message, MAPPING_HAS_FILES, true);
    add_number(message, MAPPING_HAS_LINES, true);
    add_part(profile, PROFILE_MAPPING, message);
}

static void add_location(struct encoder *encoder, uint64_t id, uint32_t function, uint32_t line)
{
    add_number(&encoder->inner, LINE_FUNCTION, function);
    add_number(&encoder->inner, LINE_NUMBER, line);
    add_number(&encoder->message, LOCATION_ID, id);
    add_number(&encoder->message, LOCATION_MAPPING, ONLY_MAPPING);
    add_part(&encoder->message, LOCATION_LINE, &encoder->inner);
    add_part(&encoder->profile, PROFILE_LOCATION, &encoder->message);
}

/*
 * A function's index is its id and that of its location; 0, which pprof reserves, is the root's.
 * There is no system name: given one, pprof strips what is in brackets and merges what is left.
 */
static void add_functions(struct encoder *encoder, const struct outline *outline)
{
    const struct source *source = NULL;
    uint32_t file = 0;
    for (uint32_t id = FUNCTION_ROOT + 1; id < outline->tree.function_count; id++) {
        const struct function *function = &outline->tree.functions[id];
        if (!source || function->source != source) {
            source = function->source;
            file = string_index(encoder, source->file);
        }
        const uint32_t line = labels_first_line(function);
        add_number(&encoder->message, FUNCTION_ID, id);
        add_number(&encoder->message, FUNCTION_NAME,
                   string_index(encoder, outline->labels[id].text));
        add_number(&encoder->message, FUNCTION_FILE, file);
        add_number(&encoder->message, FUNCTION_START_LINE, line);
        add_part(&encoder->profile, PROFILE_FUNCTION, &encoder->message);
        add_location(encoder, id, id, line);
    }
}

static void add_sample(struct encoder *encoder, const struct node *nodes, uint32_t leaf)
{
    bool has_value = false;
    for (size_t i = 0; i < ARRAY_LENGTH(sample_types); i++)
        has_value |= sample_types[i].value(&nodes[leaf]) != 0;
    if (!has_value)
        return;
    for (uint32_t node = leaf; node != TREE_ROOT; node = nodes[node].parent)
        bytes_add_varint(&encoder->inner, nodes[node].function);
    add_part(&encoder->message, SAMPLE_LOCATIONS, &encoder->inner);
    for (size_t i = 0; i < ARRAY_LENGTH(sample_types); i++)
        bytes_add_varint(&encoder->inner, sample_types[i].value(&nodes[leaf]));
    add_part(&encoder->message, SAMPLE_VALUES, &encoder->inner);
    add_part(&encoder->profile, PROFILE_SAMPLE, &encoder->message);
}

bool pprof_write(FILE *out, const struct report *report)
{
    struct outline outline;
    struct encoder encoder = { 0 };
    bool written = outline_build(&outline, report->snapshot, &budget);
    if (written) {
        add_header(&encoder, report->snapshot);
        add_functions(&encoder, &outline);
        /* Depth first, so that neighbours share their callers and compress well. */
        for (uint32_t node = outline.branches[TREE_ROOT].first_child; node != TREE_NONE;
             node = tree_next(&outline.tree, outline.branches, node))
            add_sample(&encoder, outline.tree.nodes, node);
        written = bytes_write_gzip(&encoder.profile, out);
    }
    bytes_free(&encoder.profile);
    bytes_free(&encoder.message);
    bytes_free(&encoder.inner);
    map_free(&encoder.strings);
    outline_free(&outline);
    return written;
}
