/*
 * trace_events.c - the timeline in the Trace Event format, for Perfetto, DevTools and speedscope.
 *
 * Each track is a thread with its slices, and a counter of its heap. Times are the snapshot's
 * moments in whole microseconds. Both ends of a slice are rounded down, so a callee never sticks
 * out of its caller, as it could in a reader that adds fractions.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "export/json.h"
#include "export/writers.h"

enum {
    FIRST_SPARE_ID = 1 << 22 /* above every id that Linux gives out */
};

struct row {
    int64_t pid, tid;
};

struct trace_writer {
    FILE *out;
    const struct snapshot *snapshot;
    struct row *rows; /* by track, and one more for TRACK_UNKNOWN */
    const char *separator;
};

static size_t row_index(const struct snapshot *snapshot, uint32_t track)
{
    return track < snapshot->track_count ? track : snapshot->track_count;
}

/* Leaves the event's object open. */
static void begin_event(struct trace_writer *writer, char phase, const char *name, size_t row,
                        uint64_t us)
{
    char text[JSON_TEXT_SIZE];
    fprintf(writer->out,
            "%s{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%" PRId64 ",\"tid\":%" PRId64
            ",\"ts\":%" PRIu64,
            writer->separator, phase, json_escape(name, text), writer->rows[row].pid,
            writer->rows[row].tid, us);
    writer->separator = ",\n";
}

static void write_name(struct trace_writer *writer, const char *kind, size_t row, const char *name)
{
    char text[JSON_TEXT_SIZE];
    begin_event(writer, 'M', kind, row, 0);
    fprintf(writer->out, ",\"cat\":\"__metadata\",\"args\":{\"name\":\"%s\"}}",
            json_escape(name, text));
}

static void name_row(struct trace_writer *writer, size_t row)
{
    const struct snapshot *snapshot = writer->snapshot;
    const struct track_summary *track = row < snapshot->track_count ? &snapshot->tracks[row] : NULL;
    const unsigned mode = track ? track->mode : snapshot->contents;
    char state[32] = "finished states", name[sizeof state + sizeof " (estimated from samples)"];
    if (track && track->count == 1)
        snprintf(state, sizeof state, "Lua state %" PRIu32, track->state);
    snprintf(name, sizeof name, "%s%s", snapshot->track_count ? state : "Lua",
             mode & CONTENT_SAMPLES ? " (estimated from samples)" : "");
    write_name(writer, "thread_name", row, name);
}

/* Sets `*is_new` unless an earlier call had that id. False when memory runs out. */
static bool note_id(struct map *seen, int64_t pid, int64_t tid, bool *is_new)
{
    const size_t before = seen->count;
    uint32_t number;
    const bool noted = map_number(seen, (uint64_t)pid << 32 | (uint32_t)tid, &number);
    *is_new = seen->count > before;
    return noted;
}

/* Gives a row its real ids, or spare ones where it has none or shares its thread with another. */
static bool open_row(struct trace_writer *writer, struct map *seen, size_t index)
{
    const struct snapshot *snapshot = writer->snapshot;
    const struct track_summary *track =
        index < snapshot->track_count ? &snapshot->tracks[index] : NULL;
    const int64_t spare = FIRST_SPARE_ID + (int64_t)index;
    struct row *row = &writer->rows[index];
    if (row->pid)
        return true;
    row->pid = track && track->pid > 0 ? track->pid : spare;
    row->tid = track && track->tid > 0 ? track->tid : spare;
    bool is_new_process, is_new_thread;
    if (!note_id(seen, row->pid, 0, &is_new_process) ||
        !note_id(seen, row->pid, row->tid, &is_new_thread))
        return false;
    if (!is_new_thread)
        row->tid = spare;
    if (is_new_process)
        write_name(writer, "process_name", index,
                   track && *track->command ? track->command : snapshot->command);
    name_row(writer, index);
    return true;
}

static void write_slice(struct trace_writer *writer, const struct slice *slice, size_t row)
{
    const struct function *function = &writer->snapshot->functions[slice->function];
    const uint64_t start_us = slice->start_ns / NS_PER_US;
    const bool is_gc = slice->function == writer->snapshot->gc_function;
    char file[JSON_TEXT_SIZE];
    begin_event(writer, 'X', function->name, row, start_us);
    fprintf(writer->out, ",\"dur\":%" PRIu64 ",\"cat\":\"%s\",\"args\":{\"file\":\"%s\"",
            (slice->start_ns + slice->ns) / NS_PER_US - start_us,
            is_gc                          ? "gc"
            : function->kind == FUNCTION_C ? "c"
                                           : "lua",
            json_escape(function->source->file, file));
    if (function->kind == FUNCTION_LUA)
        fprintf(writer->out, ",\"line\":%" PRIu32, function->line);
    fputs(slice->is_estimate ? ",\"estimate\":true}}" : "}}", writer->out);
}

/* Slices of unknown tracks may overlap, which readers refuse, so the later of two is left out. */
static bool write_slices(struct trace_writer *writer, struct map *seen)
{
    const struct snapshot *snapshot = writer->snapshot;
    uint64_t unknown_end_ns = 0;
    for (size_t i = 0; i < snapshot->slice_count; i++) {
        const struct slice *slice = &snapshot->slices[i];
        const size_t row = row_index(snapshot, slice->track);
        if (row == snapshot->track_count && snapshot->track_count > 0) {
            if (slice->start_ns < unknown_end_ns)
                continue;
            unknown_end_ns = slice->start_ns + slice->ns;
        }
        if (!open_row(writer, seen, row))
            return false;
        write_slice(writer, slice, row);
    }
    return true;
}

/* A counter belongs to its process, so its name tells that process's states apart. */
static bool write_heaps(struct trace_writer *writer, struct map *seen)
{
    const struct snapshot *snapshot = writer->snapshot;
    for (size_t i = 0; i < snapshot->heap_point_count; i++) {
        const struct heap_point *point = &snapshot->heap_points[i];
        const size_t row = row_index(snapshot, point->track);
        char name[48] = "Lua heap";
        if (row == snapshot->track_count && snapshot->track_count > 0)
            continue;
        if (snapshot->track_count > 1)
            snprintf(name, sizeof name, "Lua heap of state %" PRIu32, snapshot->tracks[row].state);
        if (!open_row(writer, seen, row))
            return false;
        begin_event(writer, 'C', name, row, point->at_ns / NS_PER_US);
        fprintf(writer->out, ",\"cat\":\"heap\",\"args\":{\"bytes\":%" PRIu64 "}}", point->bytes);
    }
    return true;
}

bool trace_events_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct trace_writer writer = { out, snapshot,
                                   calloc(snapshot->track_count + 1, sizeof *writer.rows), "\n" };
    struct map seen = { 0 };
    char command[JSON_TEXT_SIZE];
    fputs("{\"traceEvents\":[", out);
    const bool written = writer.rows && write_slices(&writer, &seen) && write_heaps(&writer, &seen);
    fprintf(out, "\n],\n\"displayTimeUnit\":\"ms\",\"otherData\":{\"command\":\"%s\"}}\n",
            json_escape(snapshot->command, command));
    map_free(&seen);
    free(writer.rows);
    return written;
}
