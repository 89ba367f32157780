/* Saved profiles: nothing is lost, and a bad file is refused with its cause. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "analysis/compare.h"
#include "analysis/merge.h"
#include "base/array.h"
#include "export/byte_buffer.h"
#include "export/saved.h"
#include "profile/difference.h"
#include "profile/jit_run.h"
#include "profile/narrow.h"
#include "support/command.h"
#include "support/digest.h"
#include "support/made_up_holders.h"
#include "support/recording.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

enum {
    LARGEST_FILE = 8192,
    LENGTH_OFFSET = SAVED_MAGIC_SIZE + SAVED_VERSION_SIZE,
};

/* A small file, or the unpacked body of one. */
struct blob {
    unsigned char data[LARGEST_FILE];
    size_t length;
};

/* With every field of a snapshot in use. */
static struct snapshot *complete_snapshot(void)
{
    static const char text[] = "\xEF\xBB\xBF-- \0\xFF\r\n";
    static const struct source raw = { "raw.lua", text, sizeof text - 1 },
                               empty = { "e.lua", "", 0 };
    static uint32_t stack[] = { FUNCTION_FIRST_REAL, FUNCTION_FIRST_REAL + 1 };
    struct snapshot *sketch =
        small_with(SKETCH_TRACED_DETAILS | CONTENT_SAMPLES | SKETCH_EVERY_RUN | CONTENT_GC);
    sketch_function(sketch, "unused", &raw, UINT32_MAX);
    sketch_function(sketch, "<main>", &empty, 0);
    sketch->functions[FUNCTION_FIRST_REAL].on_stack = true;
    sketch->functions[FUNCTION_FIRST_REAL].metrics[METRIC_LAP_MAX] = 77;
    sketch->functions[FUNCTION_FIRST_REAL + 1].last_line = 3;
    sketch->functions[FUNCTION_FIRST_REAL].metrics[METRIC_CPU_LAP_MAX] = 66;
    sketch->functions[FUNCTION_FIRST_REAL].metrics[METRIC_MAX_BOUND] = 123456;
    sketch->started_at = -5;
    sketch->heap_bytes = UINT64_C(1) << 40;
    sketch->resets = 2;
    sketch->notices = NOTICE_HOOK_LOST | NOTICE_DAMAGED | NOTICE_TRACKS_FULL;
    sketch->stack = stack;
    sketch->stack_depth = ARRAY_LENGTH(stack);
    sketch->missed = (struct missed){ 3, "make, ü" };
    sketch_tracks(sketch, 3, 1);
    const struct made_up_holder holders[] = {
        { 0, HOLDER_GLOBAL, "Bus", 1, 56, { 0 } },
        { 1,
          HOLDER_FIELD,
          "[\"ü\"]",
          300,
          70000,
          { FUNCTION_FIRST_REAL + 1, FUNCTION_FIRST_REAL, 9 } },
    };
    made_up_walk(sketch, 2, holders, 1);
    made_up_walk(sketch, 2, holders, 2);
    made_up_walk(sketch, 0, holders, 2);
    sketch->track_stacks = stack;
    sketch->track_stack_count = ARRAY_LENGTH(stack);
    struct track_summary *track = &sketch->tracks[1];
    track->count = 7;
    track->run = 2;
    track->activity = TRACK_WAITING;
    track->stack_start = track->stack_depth = 1;
    track->overhead_ns = 11;
    track->preempted_ns = 12;
    track->cpu_ns = 13;
    track->gc_cycles = 14;
    return sketch;
}

/* Two states of LuaJIT. */
static struct snapshot *jit_snapshot(void)
{
    struct profile *profile = game_run(FRAME_CODE_WITH_INLINED);
    profile_switch(profile, profile_add_track(profile));
    game_play(profile, FRAME_CODE_COMPILED);
    return snapshot_of(profile);
}

/* Two traced states, with something in every list of single calls. */
static struct snapshot *timed_snapshot(void)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+a 2000000 +b 3000000 - - +a 300000 -");
    recording_begin(recording, 0);
    recording_play(recording, "+a {2 +b @1 +Y ] 4000000 [2 - +C _1000000 - - +b @2 +Y ] 9");
    decoder_tick(recording->decoder, recording->now, &(struct gc_status){ .heap_bytes = 77 });
    struct snapshot *snapshot = snapshot_copy(recording_snapshot(recording, false));
    ck_assert(snapshot && snapshot->suspension_count && snapshot->heap_point_count);
    return snapshot;
}

/* Straight from the writer, so that nothing checks the snapshot. */
static struct blob file_of(const struct snapshot *snapshot)
{
    struct blob file;
    FILE *out = fmemopen(file.data, sizeof file.data, "w");
    ck_assert(format_named("luatop")->write(out, &(struct report){ .snapshot = snapshot }));
    file.length = (size_t)ftell(out);
    fclose(out);
    return file;
}

static struct blob unpacked(struct blob file)
{
    struct blob body;
    z_stream stream = { .next_in = file.data + SAVED_HEADER_SIZE,
                        .avail_in = (unsigned)file.length - SAVED_HEADER_SIZE,
                        .next_out = body.data,
                        .avail_out = sizeof body.data };
    ck_assert_int_eq(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
    ck_assert_int_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
    body.length = stream.total_out;
    inflateEnd(&stream);
    return body;
}

static struct blob packed(struct blob body)
{
    struct blob file;
    FILE *out = fmemopen(file.data, sizeof file.data, "w");
    fprintf(out, SAVED_MAGIC "\1%c%c%c", 0, 0, 0);
    for (size_t i = 0; i < SAVED_LENGTH_SIZE; i++)
        putc((int)((uint64_t)body.length >> 8 * i & 0xFF), out);
    ck_assert(byte_buffer_write_gzip(
        &(struct byte_buffer){ .data = body.data, .length = body.length }, out));
    file.length = (size_t)ftell(out);
    fclose(out);
    return file;
}

static struct snapshot *read_blob(struct blob *file, struct error *error)
{
    FILE *in = fmemopen(file->data, file->length, "r");
    struct snapshot *snapshot = saved_read(in, "p", error);
    fclose(in);
    return snapshot;
}

static const char *refusal(struct blob file)
{
    struct error error;
    ck_assert_ptr_null(read_blob(&file, &error));
    return text_of("%s", error.text);
}

#define assert_same(field) ck_assert_msg(a->field == b->field, #field " differs")

static void assert_same_function(const struct function *a, const struct function *b)
{
    ck_assert_str_eq(a->name, b->name);
    ck_assert_str_eq(a->source->file, b->source->file);
    assert_same(source->length);
    ck_assert_int_eq(!a->source->text, !b->source->text);
    if (a->source->text && b->source->text)
        ck_assert_mem_eq(a->source->text, b->source->text, a->source->length);
    assert_same(line);
    assert_same(last_line);
    assert_same(kind);
    assert_same(on_stack);
    assert_same(is_uncounted);
    assert_same(is_sampled);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        assert_same(metrics[metric]);
}

/* For lists whose items have no padding. An empty list need not have an array. */
#define assert_same_list(items, count)                                                            \
    ck_assert_msg(                                                                                \
        a->count == b->count && (!a->count || !a->items == !b->items) &&                          \
            (!a->count || !a->items || !memcmp(a->items, b->items, a->count * sizeof *a->items)), \
        #items " differ")

static void assert_same_details(const struct snapshot *a, const struct snapshot *b)
{
    assert_same(contents);
    assert_same_list(lines, line_count);
    assert_same_list(path_lines, path_line_count);
    assert_same_list(opcodes, opcode_count);
    assert_same_list(pairs, pair_count);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        assert_same_list(node_metrics[metric], node_count);
    assert_same(samples);
    assert_same(samples_discarded);
    assert_same(gc_ns);
    assert_same(gc_cycles);
    assert_same(gc_function);
    assert_same(jit_function);
    assert_same(preempted_ns);
    assert_same(cpu_ns);
}

static void assert_same_aborts(const struct snapshot *a, const struct snapshot *b)
{
    assert_same(abort_count);
    for (size_t i = 0; i < a->abort_count; i++) {
        ck_assert_uint_eq(aborts_key(&a->aborts[i]), aborts_key(&b->aborts[i]));
        assert_same(aborts[i].count);
    }
}

#define assert_same_items(items, count, last_field)                                      \
    do {                                                                                 \
        assert_same(count);                                                              \
        for (size_t i = 0; i < a->count; i++)                                            \
            ck_assert_mem_eq(                                                            \
                &a->items[i], &b->items[i],                                              \
                (size_t)((char *)(&a->items[i].last_field + 1) - (char *)&a->items[i])); \
    } while (0)

static void assert_same_single_calls(const struct snapshot *a, const struct snapshot *b)
{
    assert_same_list(buckets, bucket_count);
    assert_same_list(strip_points, strip_point_count);
    assert_same_list(slow_nodes, slow_node_count);
    assert_same_list(suspended_frames, suspended_frame_count);
    assert_same_items(slow_calls, slow_call_count, is_estimate);
    assert_same_items(slices, slice_count, is_estimate);
    assert_same_items(suspensions, suspension_count, depth);
    assert_same_items(heap_points, heap_point_count, track);
}

static void assert_same_track(const struct track_summary *a, const struct track_summary *b)
{
    ck_assert_mem_eq(a, b, offsetof(struct track_summary, command));
    ck_assert_str_eq(a->command, b->command);
    ck_assert_str_eq(a->lua, b->lua);
    ck_assert_mem_eq(&a->calls, &b->calls, sizeof *a - offsetof(struct track_summary, calls));
}

static void assert_same_tracks(const struct snapshot *a, const struct snapshot *b)
{
    assert_same(track_count);
    for (size_t i = 0; i < a->track_count; i++)
        assert_same_track(&a->tracks[i], &b->tracks[i]);
    assert_same_list(track_stacks, track_stack_count);
    assert_same_list(track_figures, track_figure_count);
    assert_same(missed.count);
    ck_assert_str_eq(a->missed.names, b->missed.names);
}

static void assert_same_snapshot(const struct snapshot *a, const struct snapshot *b)
{
    ck_assert_str_eq(a->command, b->command);
    assert_same(started_at);
    assert_same(elapsed_ns);
    assert_same(total_ns);
    assert_same(overhead_ns);
    assert_same(calls);
    assert_same(heap_bytes);
    assert_same(resets);
    assert_same(notices);
    assert_same(function_count);
    for (size_t i = 0; i < a->function_count; i++)
        assert_same_function(&a->functions[i], &b->functions[i]);
    assert_same_list(nodes, node_count);
    assert_same_details(a, b);
    assert_same_aborts(a, b);
    assert_same_tracks(a, b);
    assert_same(stack_depth);
    for (size_t i = 0; i < a->stack_depth; i++)
        assert_same(stack[i]);
    assert_same(span_count);
    bool same_timeline = true;
    for (size_t i = 0; i < a->span_count; i++)
        same_timeline &= a->timeline[i].end_ns == b->timeline[i].end_ns &&
                         a->timeline[i].node == b->timeline[i].node;
    ck_assert(same_timeline);
}

START_TEST(everything_comes_back)
{
    const struct snapshot *saved =
        _i < SPECIMEN_MADE_UP_COUNT ? specimen_made_up(_i) : complete_snapshot();
    write_snapshot(saved, "a b ü.luatop");
    struct snapshot *read = read_snapshot("a b ü.luatop");
    assert_same_snapshot(saved, read);
    snapshot_free(read);
}
END_TEST

START_TEST(what_the_jit_did_comes_back)
{
    struct snapshot *saved = jit_snapshot();
    saved->contents |= _i ? CONTENT_LINES : 0;
    saved->notices = NOTICE_JIT_OFF | NOTICE_ABORTS_FULL;
    write_snapshot(saved, "jit.luatop");
    struct snapshot *read = read_snapshot("jit.luatop");
    assert_same_snapshot(saved, read);
    snapshot_free(read);
}
END_TEST

START_TEST(single_calls_come_back)
{
    struct snapshot *saved = timed_snapshot();
    write_snapshot(saved, "timed.luatop");
    struct snapshot *read = read_snapshot("timed.luatop");
    assert_same_single_calls(saved, read);
    ck_assert_mem_eq(&read->suspensions->count, &saved->suspensions->count, 3 * sizeof(uint64_t));
    ck_assert_mem_eq(&read->heap_points->at_ns, &saved->heap_points->at_ns, 2 * sizeof(uint64_t));
    for (size_t i = 0; i < saved->function_count; i++)
        assert_same_function(&saved->functions[i], &read->functions[i]);
    struct snapshot *parts[] = { snapshot_narrow(saved, (const bool[]){ true, false }),
                                 snapshot_narrow(read, (const bool[]){ true, false }) };
    ck_assert_uint_gt(parts[0]->bucket_count, 0);
    assert_same_single_calls(parts[0], parts[1]);
    snapshot_free(parts[0]);
    snapshot_free(parts[1]);
    snapshot_free(saved);
    snapshot_free(read);
}
END_TEST

START_TEST(impossible_single_call_is_refused)
{
    struct snapshot *saved = timed_snapshot();
    uint32_t *const indexes[] = {
        &saved->buckets->index,           &saved->strip_points->function,
        &saved->slow_calls->track,        &saved->slow_calls->node_count,
        &saved->slow_nodes->parent,       &saved->slices->function,
        &saved->suspensions->first_frame, &saved->suspended_frames->function,
        &saved->heap_points->track,
    };
    *indexes[_i] = 5000;
    assert_contains(refusal(file_of(saved)), _i == 0 ? "a bucket" : "a single call");
    snapshot_free(saved);
}
END_TEST

/* An older luatop skips both sections, as this one does under other tags. */
START_TEST(profile_is_whole_without_the_sections_of_the_jit)
{
    const struct snapshot *saved = snapshot_of(game_run(FRAME_CODE_WITH_INLINED));
    struct blob body = unpacked(file_of(saved));
    *(char *)memmem(body.data, body.length, "jitc", SAVED_TAG_SIZE) = 'x';
    *(char *)memmem(body.data, body.length, "abrt", SAVED_TAG_SIZE) = 'x';
    struct blob file = packed(body);
    struct error error;
    struct snapshot *read = read_blob(&file, &error);
    ck_assert_msg(read, "%s", error.text);
    ck_assert_uint_eq(read->contents, saved->contents & ~(unsigned)CONTENT_JIT);
    ck_assert_uint_eq(read->total_ns, saved->total_ns);
    snapshot_free(read);
}
END_TEST

START_TEST(any_mix_of_contents_comes_back)
{
    const struct snapshot *saved = small_with((unsigned)_i);
    struct blob file = file_of(saved);
    struct error error;
    struct snapshot *read = read_blob(&file, &error);
    ck_assert_msg(read, "%s", error.text);
    assert_same_snapshot(saved, read);
    snapshot_free(read);
}
END_TEST

START_TEST(old_sampled_profile_has_the_row_of_the_gc)
{
    struct snapshot old = *small_with(CONTENT_SAMPLES | CONTENT_GC);
    old.contents = CONTENT_SAMPLES;
    old.gc_function = 0;
    write_snapshot(&old, "old.luatop");
    struct snapshot *read = read_snapshot("old.luatop");
    ck_assert_str_eq(read->functions[read->gc_function].name, "(garbage collector)");
    ck_assert_uint_eq(read->contents, CONTENT_SAMPLES);
    snapshot_free(read);
}
END_TEST

START_TEST(later_counters_of_states_are_skipped)
{
    struct snapshot *saved = complete_snapshot();
    saved->track_figures[0].counter = METRIC_COUNT;
    struct blob file = file_of(saved);
    struct error error;
    struct snapshot *read = read_blob(&file, &error);
    ck_assert_msg(read, "%s", error.text);
    saved->track_figures++;
    saved->track_figure_count--;
    assert_same_tracks(saved, read);
    snapshot_free(read);
}
END_TEST

/* The first release skips the section, as this one does under another tag. */
START_TEST(later_notices_are_kept_from_the_first_release)
{
    struct blob body = unpacked(file_of(complete_snapshot()));
    *(char *)memmem(body.data, body.length, "note", SAVED_TAG_SIZE) = 'x';
    struct blob file = packed(body);
    struct error error;
    struct snapshot *read = read_blob(&file, &error);
    ck_assert_msg(read, "%s", error.text);
    ck_assert_uint_eq(read->notices, NOTICE_HOOK_LOST | NOTICE_DAMAGED | NOTICE_UNCOVERED);
    snapshot_free(read);
}
END_TEST

START_TEST(every_truncation_is_named)
{
    struct blob file = file_of(complete_snapshot());
    while (--file.length > 0)
        ck_assert_str_eq(refusal(file), "cannot read p: it is truncated");
    ck_assert_str_eq(refusal(file), "cannot read p: it is empty");
}
END_TEST

static const struct {
    size_t offset;
    unsigned char byte;
    const char *cause;
} bad_headers[] = {
    { 0, '#', "it is not a saved profile, such as -o FILE.luatop writes" },
    { SAVED_MAGIC_SIZE, 2,
      "it needs a newer luatop: it has format version 2, and this one reads version 1" },
    { SAVED_MAGIC_SIZE, 0, "it is damaged: its format version is 0" },
    { LENGTH_OFFSET + 4, 1, "it is too large: 4.00 GiB unpacked, and the limit is 1.00 GiB" },
    { LENGTH_OFFSET + 1, 0, "it is damaged: its length is not what its header says" },
    { LENGTH_OFFSET + 3, 1, "it is damaged: its length is not what its header says" },
    { SAVED_HEADER_SIZE, 0, "it is damaged: incorrect header check" },
};

START_TEST(bad_header_is_named)
{
    struct blob file = file_of(complete_snapshot());
    file.data[bad_headers[_i].offset] = bad_headers[_i].byte;
    ck_assert_str_eq(refusal(file), text_of("cannot read p: %s", bad_headers[_i].cause));
}
END_TEST

START_TEST(no_flipped_bit_changes_a_figure)
{
    const struct snapshot *saved = complete_snapshot();
    struct blob file = file_of(saved);
    for (size_t bit = 0; bit < file.length * 8; bit++) {
        struct error error;
        file.data[bit / 8] ^= 1 << bit % 8;
        struct snapshot *read = read_blob(&file, &error);
        if (read)
            assert_same_snapshot(saved, read);
        snapshot_free(read);
        file.data[bit / 8] ^= 1 << bit % 8;
    }
    file.data[file.length++] = 0;
    assert_contains(refusal(file), "something follows its end");
}
END_TEST

/* Each takes the place of the timeline, which is last. */
static const struct {
    const char *section, *cause;
} last_sections[] = {
    { "", NULL },
    { "hint\3abc", NULL },
    { "MORE\3abc", "it needs a newer luatop: this one does not know its MORE section" },
    { "STCK\1\1", "it is damaged: it has two STCK sections" },
    { "TIME\4\377\377\377\177",
      "it is too large: 268435455 spans in the timeline, and the limit is 16777216" },
    { "TIME\4\1\1\1\1", "it is damaged: its TIME section is too long" },
    { "TIME\11\1", "it is damaged: a section ends too soon" },
    { "TIME\3\1\1\177", "it is damaged: the timeline holds an unknown call path" },
};

START_TEST(sections_are_skipped_or_refused)
{
    struct blob body = unpacked(file_of(small_with(0)));
    char *timeline = memmem(body.data, body.length, "TIME", SAVED_TAG_SIZE);
    body.length = (size_t)(stpcpy(timeline, last_sections[_i].section) - (char *)body.data);
    struct blob file = packed(body);
    struct error error;
    struct snapshot *read = read_blob(&file, &error);
    if (last_sections[_i].cause)
        ck_assert_pstr_eq(read ? NULL : error.text,
                          text_of("cannot read p: %s", last_sections[_i].cause));
    else
        ck_assert(read && read->total_ns == 200000000 && read->span_count == 0);
    snapshot_free(read);
}
END_TEST

/* The rules that the loops over the table of metrics rely on. */
START_TEST(metric_row_is_sound)
{
    const struct metric_info *row = &metrics[_i];
    ck_assert_uint_eq(strlen(row->section), SAVED_TAG_SIZE);
    ck_assert_int_eq(row->needs == 0, _i <= METRIC_LAP_MAX);
    ck_assert_uint_eq(row->needs & (row->needs - 1), 0);
    for (const struct metric_info *other = metrics; other < row; other++)
        ck_assert_int_eq(other->needs == row->needs, strcmp(other->section, row->section) == 0);
    ck_assert(!row->by_path || row->combination == COMBINE_SUM ||
              row->combination == COMBINE_LEVEL);
    ck_assert(row->combination != COMBINE_INCLUSIVE || metrics[row->of].by_path);
    ck_assert(row->by_path || !(row->callgrind_name || row->pprof_name || row->caption));
    ck_assert_uint_lt(row->pprof_place, METRIC_COUNT);
}
END_TEST

/* Returns what the refusal must say. */
static const char *break_promise(struct snapshot *sketch, int promise)
{
    struct function *function = &sketch->functions[FUNCTION_FIRST_REAL + 1];
    /* clang-format off */
    switch (promise) {
    case 0: function->name = "\x1b[2J"; return "a name is not clean text";
    case 1: function->name = ""; return "a name is not clean text";
    case 2: function->name = text_of("%0256d", 1); return "a name is not clean text";
    case 3: sketch->command = "\xff"; return "the command is not clean text";
    case 4: function->kind = FUNCTION_MARKER; return "a function is of the wrong kind";
    case 5: sketch->function_count = 2; return "the markers are missing";
    case 6: function->metrics[METRIC_INCL] = sketch->total_ns + 1; return "a function's costs are impossible";
    case 7: function->metrics[METRIC_CALLS] = UINT64_MAX; return "a figure is too large";
    case 8: function->metrics[METRIC_EXCL]++; return "the functions do not add up to the total";
    case 9: function->metrics[METRIC_INCL]++; return "the call paths disagree with the functions";
    case 10: sketch->node_count = 0; return "the call tree has no proper root";
    case 11: sketch->nodes[2].parent = 2; return "a call path leads nowhere";
    case 12: sketch->nodes[2].function = 99; return "a call path leads nowhere";
    case 13: sketch->node_metrics[METRIC_EXCL][2]++; return "the call paths do not add up to the total";
    case 14: sketch->stack[0] = 99; return "the stack holds an unknown function";
    case 15: sketch->lines[0].function = 99; return "a line is of an unknown function";
    case 16: sketch->lines[0].excl_ns *= 3; return "lines took longer than their function";
    case 17: sketch->lines[1] = sketch->lines[0]; return "a line or an opcode is listed twice";
    case 18: sketch->path_lines[0].node = 99; return "a line is of an unknown call path";
    case 19: sketch->path_lines[0].excl_ns *= 2; return "lines took longer than their call path";
    case 20: sketch->opcodes[0].opcode = vm_opcodes.count; return "an opcode or its function is";
    case 21: sketch->pairs[0].second = vm_opcodes.count; return "an opcode or its function is";
    case 22: sketch->node_metrics[METRIC_LIVE][1] = UINT64_MAX; return "a figure is too large";
    case 23: function->metrics[METRIC_WAIT] = function->metrics[METRIC_EXCL] + 1; return "a wait is longer";
    case 24: sketch->node_metrics[METRIC_WAIT][TREE_ROOT] = 1; return "a wait is longer";
    case 25: sketch->lines[0].c_wait_ns = sketch->lines[0].c_ns + 1; return "a wait is longer";
    case 26: function->metrics[METRIC_INCL_WAIT]++; return "the call paths disagree with the functions";
    case 27: sketch->lines[0].incl_ns = sketch->total_ns + 1; return "a line's costs are impossible";
    case 28: sketch->lines[0].c_ns = sketch->lines[0].incl_ns; return "a line's costs are impossible";
    case 29: sketch->gc_function = 99; return "the garbage collector's row is not a marker";
    case 30: sketch->cpu_ns = UINT64_MAX; return "a figure is too large";
    case 31: sketch->tracks[1].id = sketch->tracks[0].id; return "a state has no id of its own";
    case 32: sketch->tracks[0].id = 0; return "a state has no id of its own";
    case 33: sketch->tracks[0].count = 0; return "a state is impossible";
    case 34: sketch->tracks[1].stack_depth = UINT32_MAX; return "a state is impossible";
    case 35: sketch->tracks[0].command[0] = '\033'; return "a name is not clean text";
    case 36: sketch->missed.names[0] = '\n'; return "a name is not clean text";
    case 37: sketch->tracks[0].wait_ns = sketch->total_ns; return "a wait is longer";
    case 38: sketch->tracks[0].calls = UINT64_MAX; return "a figure is too large";
    case 39: sketch->track_figures[0].track = 3; return "a state's figure belongs nowhere";
    case 40: sketch->track_figures[0].item = 99; return "a state's figure belongs nowhere";
    case 41: sketch->track_figures[0].value = UINT64_MAX; return "a figure is too large";
    case 42: sketch->stack_depth = 0, sketch->track_stacks[0] = 99; return "the stack holds an unknown";
    default: sketch->notices = NOTICE_END; return "it needs a newer luatop";
    }
    /* clang-format on */
}

START_TEST(broken_promise_is_named)
{
    struct snapshot *sketch = complete_snapshot();
    const char *cause = break_promise(sketch, _i);
    const char *text = refusal(file_of(sketch));
    assert_contains(text, cause);
}
END_TEST

static const char *break_promise_of_jit(struct snapshot *run, int promise)
{
    static const char impossible[] = "compiled or interpreted time is impossible";
    uint64_t *step = run->functions[GAME_STEP].metrics;
    struct line *line = run->lines;
    while (line->function != GAME_STEP || !line->compiled_ns)
        line++;
    /* clang-format off */
    switch (promise) {
    case 0: step[METRIC_INTERPRETED]++; return impossible;
    case 1: step[METRIC_WITH_INLINED] = step[METRIC_COMPILED] + 1; return impossible;
    case 2: run->functions[GAME_SLEEP].metrics[METRIC_COMPILED] = 1; return impossible;
    case 3: run->node_metrics[METRIC_COMPILED][TREE_ROOT] = 1; return impossible;
    case 4: line->interpreted_ns = 1; return impossible;
    case 5: line->with_inlined_ns++; return impossible;
    case 6: line->excl_ns++; return "lines took longer than their function";
    case 7: line->compiled_ns = UINT64_MAX; return "a figure is too large";
    case 8: run->path_lines[0].excl_ns++; return "lines took longer than their call path";
    case 9: run->jit_function = GAME_STEP; return "the JIT compiler's row is not a marker";
    case 10: run->jit_function = 99; return "the JIT compiler's row is not a marker";
    case 11: run->aborts[0].reason = "\033[2J"; return "a name is not clean text";
    case 12: run->aborts[0].file = ""; return "a name is not clean text";
    case 13: run->aborts[0].count = UINT64_MAX; return "a figure is too large";
    case 14: run->aborts[0].count = 0; return "an aborted trace has no count";
    default: run->aborts[0] = run->aborts[1]; return "is listed twice";
    }
    /* clang-format on */
}

START_TEST(broken_promise_of_the_jit_is_named)
{
    struct snapshot *run = jit_snapshot();
    const char *cause = break_promise_of_jit(run, _i);
    const char *text = refusal(file_of(run));
    assert_contains(text, cause);
}
END_TEST

START_TEST(file_that_would_be_refused_is_not_written)
{
    struct snapshot *sketch = complete_snapshot();
    sketch->total_ns++;
    struct error error;
    ck_assert(
        !export_file("p", format_named("luatop"), &(struct report){ .snapshot = sketch }, &error));
    ck_assert_str_eq(error.text, "cannot write p: the functions do not add up to the total");
}
END_TEST

static void mutate(struct blob *body, unsigned *seed)
{
    static const unsigned char edges[] = { 0, 1, 2, 3, 0x7F, 0x80, 0xFF };
    unsigned char *at = body->data + (size_t)rand_r(seed) % body->length;
    const size_t rest = body->length - (size_t)(at - body->data);
    const int kind = rand_r(seed) % 16;
    if (kind == 0) {
        memmove(at, at + 1, rest - 1);
        body->length--;
    } else if (kind == 1) {
        memmove(at + 1, at, rest);
        body->length++;
    } else if (kind < 6) {
        *at = edges[(size_t)rand_r(seed) % sizeof edges];
    } else {
        *at += kind < 11 ? rand_r(seed) % 5 - 2 : rand_r(seed);
    }
}

static void assert_can_be_narrowed(const struct snapshot *snapshot, unsigned choice)
{
    const bool is_chosen[] = { choice & 1, choice & 2, choice & 4 };
    if (snapshot->track_count > ARRAY_LENGTH(is_chosen))
        return;
    struct snapshot *part = snapshot_narrow(snapshot, is_chosen);
    assert_verified(part);
    snapshot_free(part);
}

static void assert_can_be_added(const struct snapshot *one, const struct snapshot *other)
{
    struct error error;
    struct merge *merge = merge_new();
    if (merge_add(merge, one, &error) && merge_add(merge, other, &error)) {
        struct snapshot *sum = merge_finish(merge, &error);
        ck_assert_msg(sum || strstr(error.text, "too large"), "%s", error.text);
        snapshot_free(sum);
    } else {
        assert_contains(error.text, "which is sampled");
    }
    merge_free(merge);
}

/* Whatever the reader lets through can be narrowed and added, and every format can write it. */
START_TEST(fuzzed_body_is_refused_or_usable)
{
    struct snapshot *sketch = _i < 4   ? complete_snapshot()
                              : _i < 8 ? jit_snapshot()
                                       : timed_snapshot();
    sketch->notices = _i % 2 ? NOTICE_TREE_FULL : 0;
    const struct blob original = unpacked(file_of(sketch));
    FILE *out = fopen("/dev/null", "w");
    unsigned seed = (unsigned)_i, accepted = 0;
    for (int round = 0; round < 3000; round++) {
        struct blob body = original;
        for (int edits = 1 + rand_r(&seed) % 3; edits > 0; edits--)
            mutate(&body, &seed);
        struct blob file = packed(body);
        struct error error;
        struct snapshot *read = read_blob(&file, &error);
        struct report report = { .snapshot = read,
                                 .sort = &columns[round % COLUMN_COUNT],
                                 .max_rows = SIZE_MAX };
        for (const struct format *format = formats; read && format->name; format++) {
            if (!format_check("p", format, read->contents, &error) ||
                (format_has_holders(format) && read->walk_count == 0))
                continue;
            report.clock = read->contents & CONTENT_WAITING && round % 4 < 2 ? PROFILE_CLOCK_CPU
                                                                             : PROFILE_CLOCK_WALL;
            report.base = format->write_comparison && round % 2 ? sketch : NULL;
            ck_assert_msg(export_stream(out, format->name, format, &report, &error), "%s",
                          error.text);
        }
        if (read) {
            assert_can_be_narrowed(read, (unsigned)round);
            assert_can_be_added(read, sketch);
        }
        accepted += read != NULL;
        snapshot_free(read);
    }
    fclose(out);
    snapshot_free(_i < 8 ? NULL : sketch);
    ck_assert_uint_gt(accepted, 100);
    ck_assert_uint_lt(accepted, 2000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, everything_comes_back, 0, SPECIMEN_MADE_UP_COUNT + 1);
    tcase_add_loop_test(tests, what_the_jit_did_comes_back, 0, 2);
    tcase_add_test(tests, single_calls_come_back);
    tcase_add_loop_test(tests, impossible_single_call_is_refused, 0, 9);
    tcase_add_test(tests, profile_is_whole_without_the_sections_of_the_jit);
    tcase_add_loop_test(tests, any_mix_of_contents_comes_back, 0, 2 * CONTENT_GC);
    tcase_add_test(tests, old_sampled_profile_has_the_row_of_the_gc);
    tcase_add_loop_test(tests, metric_row_is_sound, 0, METRIC_COUNT);
    tcase_add_test(tests, later_counters_of_states_are_skipped);
    tcase_add_test(tests, later_notices_are_kept_from_the_first_release);
    tcase_add_test(tests, every_truncation_is_named);
    tcase_add_loop_test(tests, bad_header_is_named, 0, ARRAY_LENGTH(bad_headers));
    tcase_add_test(tests, no_flipped_bit_changes_a_figure);
    tcase_add_loop_test(tests, sections_are_skipped_or_refused, 0, ARRAY_LENGTH(last_sections));
    tcase_add_loop_test(tests, broken_promise_is_named, 0, 44);
    tcase_add_loop_test(tests, broken_promise_of_the_jit_is_named, 0, 16);
    tcase_add_test(tests, file_that_would_be_refused_is_not_written);
    tcase_add_loop_test(tests, fuzzed_body_is_refused_or_usable, 0, 12);
}
