/* pprof.c - a gzipped perftools.profiles.Profile, encoded by hand: it needs two wire types only. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/portion.h"
#include "export/byte_buffer.h"
#include "export/pruned_tree.h"
#include "export/track_paths.h"
#include "export/writers.h"
#include "profile/cpu_clock.h"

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
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    LABEL_NUMBER = 3,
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
    MOST_BYTES = 32 << 20, /* of stacks, before they are compressed */
};

static size_t frame_bytes(const struct function *function, const struct label *label)
{
    (void)function, (void)label;
    return 2; /* a typical location id */
}

/* Fields may come in any order, so a string or a location is added when it is first needed. */
struct encoder {
    struct pruned_tree tree;
    enum metric types[METRIC_COUNT]; /* those that the snapshot has */
    size_t type_count;
    struct byte_buffer profile, message, inner;
    struct byte_buffer callers; /* the locations of a node's callers, kept for its next sibling */
    struct node *links; /* the tree without its figures, so that walking up stays in the cache */
    struct map strings, line_locations;
    struct track_paths track_paths;
    struct byte_buffer labels; /* encoded; those of track n are from first_labels[n] to [n + 1] */
    size_t *first_labels;
};

static void add_number(struct byte_buffer *message, enum field field, uint64_t value)
{
    byte_buffer_add_varint(message, (uint64_t)field << 3 | WIRE_VARINT);
    byte_buffer_add_varint(message, value);
}

static void add_part(struct byte_buffer *message, enum field field, struct byte_buffer *part)
{
    byte_buffer_add_varint(message, (uint64_t)field << 3 | WIRE_LENGTH);
    byte_buffer_add_part(message, part);
}

static uint32_t string_index(struct encoder *encoder, const char *text)
{
    const size_t unused = encoder->strings.count;
    uint32_t index = 0;
    if (!map_number(&encoder->strings, hash_text(text), &index)) {
        encoder->profile.failed = true;
    } else if (index == unused) {
        byte_buffer_add(&encoder->inner, text, strlen(text));
        add_part(&encoder->profile, PROFILE_STRING, &encoder->inner);
    }
    return index;
}

static void add_value_type(struct encoder *encoder, enum field field, const char *name,
                           enum unit unit)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "count", [UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes"
    };
    add_number(&encoder->message, VALUE_TYPE, string_index(encoder, name));
    add_number(&encoder->message, VALUE_UNIT, string_index(encoder, units[unit]));
    add_part(&encoder->profile, field, &encoder->message);
}

/* The time is always on the wall clock, as its name says. The CPU clock follows the metrics. */
static void add_types(struct encoder *encoder, enum metric default_type)
{
    const struct snapshot *snapshot = encoder->tree.snapshot;
    for (unsigned place = 0; place < METRIC_COUNT; place++) {
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            const struct metric_info *info = &metrics[metric];
            if (!info->pprof_name || info->pprof_place != place ||
                !metric_is_known(metric, snapshot->contents))
                continue;
            encoder->types[encoder->type_count++] = metric;
            add_value_type(encoder, PROFILE_SAMPLE_TYPE, info->pprof_name, info->unit);
        }
    }
    if (snapshot->contents & CONTENT_WAITING)
        add_value_type(encoder, PROFILE_SAMPLE_TYPE, clock_names[PROFILE_CLOCK_CPU], UNIT_TIME);
    const char *clock = clock_names[snapshot->clock];
    add_value_type(encoder, PROFILE_PERIOD_TYPE, clock, UNIT_TIME);
    add_number(&encoder->profile, PROFILE_DEFAULT_TYPE,
               string_index(encoder, default_type == METRIC_EXCL
                                         ? clock
                                         : metrics[default_type].pprof_name));
}

static void add_header(struct encoder *encoder, const struct snapshot *snapshot)
{
    struct byte_buffer *profile = &encoder->profile, *message = &encoder->message;
    add_number(profile, PROFILE_PERIOD,
               snapshot->samples && contents_are_only_sampled(snapshot->contents)
                   ? snapshot->total_ns / snapshot->samples
                   : 1);
    add_number(profile, PROFILE_TIME, (uint64_t)snapshot->started_at * NS_PER_SECOND);
    add_number(profile, PROFILE_DURATION, snapshot->elapsed_ns);

    add_number(profile, PROFILE_COMMENT, string_index(encoder, snapshot->command));
    char buffer[SNAPSHOT_NOTICE_SIZE];
    const char *notice;
    for (unsigned place = 0; (notice = snapshot_next_notice(snapshot, &place, buffer));)
        add_number(profile, PROFILE_COMMENT, string_index(encoder, notice));

    /* Without a mapping that claims to be symbolised, pprof looks for a binary. */
    add_number(message, MAPPING_ID, ONLY_MAPPING);
    add_number(message, MAPPING_FILE, string_index(encoder, "lua"));
    add_number(message, MAPPING_HAS_FUNCTIONS, true);
    add_number(message, MAPPING_HAS_FILES, true);
    add_number(message, MAPPING_HAS_LINES, true);
    add_part(profile, PROFILE_MAPPING, message);
}

/* A function's id, and that of the location at its first line. pprof reserves 0. */
static uint64_t id_of(uint32_t function)
{
    return (uint64_t)function + 1;
}

static void add_location(struct encoder *encoder, uint64_t id, uint32_t function, uint32_t line)
{
    add_number(&encoder->inner, LINE_FUNCTION, id_of(function));
    add_number(&encoder->inner, LINE_NUMBER, line);
    add_number(&encoder->message, LOCATION_ID, id);
    add_number(&encoder->message, LOCATION_MAPPING, ONLY_MAPPING);
    add_part(&encoder->message, LOCATION_LINE, &encoder->inner);
    add_part(&encoder->profile, PROFILE_LOCATION, &encoder->message);
}

static uint64_t line_location(struct encoder *encoder, uint32_t function, uint32_t line)
{
    const size_t unused = encoder->line_locations.count;
    uint32_t number = 0;
    encoder->profile.failed |=
        !map_number(&encoder->line_locations, hash_word(function, (uint64_t)line << 32), &number);
    const uint64_t id = encoder->tree.snapshot->function_count + id_of(number);
    if (number == unused)
        add_location(encoder, id, function, line);
    return id;
}

/* system_name is left unset: given one, pprof strips what is in brackets and merges the rest. */
static void add_functions(struct encoder *encoder)
{
    const struct pruned_tree *tree = &encoder->tree;
    const struct source *source = NULL;
    uint32_t file = 0;
    for (uint32_t i = 0; i < tree->snapshot->function_count; i++) {
        const struct function *function = &tree->snapshot->functions[i];
        if (!source || function->source != source) {
            source = function->source;
            file = string_index(encoder, source->file);
        }
        const uint32_t line = labels_first_line(function);
        add_number(&encoder->message, FUNCTION_ID, id_of(i));
        add_number(&encoder->message, FUNCTION_NAME, string_index(encoder, tree->labels[i].text));
        add_number(&encoder->message, FUNCTION_FILE, file);
        add_number(&encoder->message, FUNCTION_START_LINE, line);
        add_part(&encoder->profile, PROFILE_FUNCTION, &encoder->message);
        add_location(encoder, id_of(i), i, line);
    }
}

/* pprof's filters take a value that looks like a number for one, so ids are not texts. */
static void add_label(struct encoder *encoder, const char *key, enum field field, uint64_t value)
{
    if (value == 0)
        return;
    add_number(&encoder->message, LABEL_KEY, string_index(encoder, key));
    add_number(&encoder->message, field, value);
    add_part(&encoder->labels, SAMPLE_LABEL, &encoder->message);
}

/* What no track accounts for has no labels, and neither has what needs none to be told apart. */
static bool encode_labels(struct encoder *encoder)
{
    const struct snapshot *snapshot = encoder->tree.snapshot;
    encoder->first_labels = calloc(snapshot->track_count + 2, sizeof *encoder->first_labels);
    for (size_t i = 0; encoder->first_labels && i < snapshot->track_count; i++) {
        const struct track_summary *track = &snapshot->tracks[i];
        add_label(encoder, "pid", LABEL_NUMBER, (uint64_t)track->pid);
        add_label(encoder, "tid", LABEL_NUMBER, (uint64_t)track->tid);
        if (snapshot->track_count > 1) {
            add_label(encoder, "state", LABEL_NUMBER, track->state);
            add_label(encoder, "profile", LABEL_NUMBER, track->run);
            add_label(encoder, "command", LABEL_TEXT, string_index(encoder, track->command));
        }
        encoder->first_labels[i + 1] = encoder->first_labels[i + 2] = encoder->labels.length;
    }
    return encoder->first_labels && !encoder->labels.failed;
}

static void add_sample(struct encoder *encoder, uint64_t location, const struct track_path *sample)
{
    const struct snapshot *snapshot = encoder->tree.snapshot;
    const uint64_t ns = sample->metrics[METRIC_EXCL], wait_ns = sample->metrics[METRIC_WAIT];
    uint64_t any = 0;
    for (size_t i = 0; i < encoder->type_count; i++) {
        const enum metric type = encoder->types[i];
        const uint64_t value = type == METRIC_EXCL
                                   ? time_on_clock(snapshot, PROFILE_CLOCK_WALL, ns, wait_ns)
                                   : sample->metrics[type];
        byte_buffer_add_varint(&encoder->inner, value);
        any |= value;
    }
    if (snapshot->contents & CONTENT_WAITING)
        byte_buffer_add_varint(&encoder->inner,
                               time_on_clock(snapshot, PROFILE_CLOCK_CPU, ns, wait_ns));
    if (!any) {
        encoder->inner.length = 0;
        return;
    }
    add_part(&encoder->message, SAMPLE_VALUES, &encoder->inner);
    byte_buffer_add_varint(&encoder->inner, location);
    byte_buffer_add(&encoder->inner, encoder->callers.data, encoder->callers.length);
    add_part(&encoder->message, SAMPLE_LOCATIONS, &encoder->inner);
    const size_t *labels = &encoder->first_labels[sample->track];
    if (labels[1] > labels[0])
        byte_buffer_add(&encoder->message, encoder->labels.data + labels[0], labels[1] - labels[0]);
    add_part(&encoder->profile, PROFILE_SAMPLE, &encoder->message);
}

/*
 * The track takes its share of what is left of each line, out of `left_ns` that are left of the
 * node. A line's sample has only its time and wait, and the node's own sample has all the rest.
 */
static void add_track_samples(struct encoder *encoder, uint32_t node, struct track_path *path,
                              uint64_t left_ns)
{
    const struct pruned_tree *tree = &encoder->tree;
    const uint32_t function = encoder->links[node].function;
    uint64_t *rest = path->metrics;
    struct portions times = { .amount = rest[METRIC_EXCL], .whole = left_ns };
    struct portions waits = { .amount = rest[METRIC_WAIT], .whole = rest[METRIC_EXCL] };
    for (uint32_t i = tree->first_lines[node]; i < tree->first_lines[node + 1]; i++) {
        struct path_line *line = &tree->lines[i];
        const uint64_t share_ns = portions_next(&times, line->excl_ns);
        const uint64_t ns = MIN(share_ns, line->excl_ns);
        if (ns == 0)
            continue;
        const uint64_t wait_ns = portions_next(&waits, ns);
        add_sample(
            encoder, line_location(encoder, function, line->line),
            &(struct track_path){ path->track, { [METRIC_EXCL] = ns, [METRIC_WAIT] = wait_ns } });
        line->excl_ns -= ns;
        rest[METRIC_EXCL] -= ns;
        rest[METRIC_WAIT] -= wait_ns;
    }
    add_sample(encoder, id_of(function), path);
}

static void add_samples(struct encoder *encoder, uint32_t node)
{
    const struct node *nodes = encoder->links;
    if (node != TREE_ROOT && nodes[node].parent != nodes[node - 1].parent) {
        encoder->callers.length = 0;
        for (uint32_t above = nodes[node].parent; above != TREE_ROOT; above = nodes[above].parent)
            byte_buffer_add_varint(&encoder->callers, id_of(nodes[above].function));
    }
    uint64_t left_ns = encoder->tree.metrics[METRIC_EXCL][node];
    for (struct track_path path; track_paths_next(&encoder->track_paths, node, &path);) {
        const uint64_t ns = path.metrics[METRIC_EXCL];
        add_track_samples(encoder, node, &path, left_ns);
        left_ns -= ns;
    }
}

static bool encode(struct encoder *encoder, const struct column *weight)
{
    const struct pruned_tree *tree = &encoder->tree;
    encoder->links = calloc(tree->count, sizeof *encoder->links);
    if (!encoder->links)
        return false;
    for (size_t i = 0; i < tree->count; i++)
        encoder->links[i] = (struct node){ tree->nodes[i].parent, tree->nodes[i].function };
    string_index(encoder, "");
    add_types(encoder, weight->metric);
    add_header(encoder, tree->snapshot);
    add_functions(encoder);
    if (!encode_labels(encoder) || !track_paths_build(&encoder->track_paths, tree))
        return false;
    for (uint32_t node = TREE_ROOT; node < tree->count; node++)
        add_samples(encoder, node);
    return !encoder->callers.failed && !encoder->inner.failed;
}

bool pprof_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    const struct column *weight = column_weight(report->sort, snapshot->contents);
    /* Each line and track of a path is a sample with the whole stack, and values to compress. */
    const uint64_t most_bytes = (uint64_t)MOST_BYTES * snapshot->node_count /
                                (snapshot->node_count + 2 * snapshot->path_line_count) *
                                snapshot->node_count /
                                (2 * track_paths_estimate(snapshot) - snapshot->node_count);
    const struct pruned_tree_budget budget = { most_bytes, frame_bytes, PRUNED_TREE_ALL_STACKS };
    struct encoder encoder = { 0 };
    const bool written = pruned_tree_build(&encoder.tree, snapshot, weight->metric, &budget) &&
                         encode(&encoder, weight) && byte_buffer_write_gzip(&encoder.profile, out);
    byte_buffer_free(&encoder.profile);
    byte_buffer_free(&encoder.message);
    byte_buffer_free(&encoder.inner);
    byte_buffer_free(&encoder.callers);
    byte_buffer_free(&encoder.labels);
    free(encoder.first_labels);
    track_paths_free(&encoder.track_paths);
    free(encoder.links);
    map_free(&encoder.strings);
    map_free(&encoder.line_locations);
    pruned_tree_free(&encoder.tree);
    return written;
}
