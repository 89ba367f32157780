/* csv.c - the tables, or a comparison, as RFC 4180 CSV. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/abort_ranking.h"
#include "analysis/holder_table.h"
#include "analysis/line_tables.h"
#include "analysis/slow_cause.h"
#include "analysis/slow_list.h"
#include "analysis/table.h"
#include "base/array.h"
#include "base/sort.h"
#include "export/writers.h"
#include "profile/snapshot_tracks.h"

/* An apostrophe keeps a spreadsheet from reading the text as a formula. */
static void write_text(FILE *out, const char *text)
{
    const bool quoted = strpbrk(text, ",\"") != NULL;
    if (quoted)
        putc('"', out);
    if (strspn(text, "=+-@") > 0)
        putc('\'', out);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', out);
        putc(*text, out);
    }
    if (quoted)
        putc('"', out);
}

/* Writes the comma before it too. An absent figure is an empty field. */
static void write_figure(FILE *out, uint64_t value)
{
    putc(',', out);
    if (value != COLUMN_ABSENT)
        fprintf(out, "%" PRIu64, value);
}

static void write_line(FILE *out, const struct function *function)
{
    write_figure(out, function && function->kind == FUNCTION_LUA ? function->line : COLUMN_ABSENT);
}

static void write_name_and_file(FILE *out, const struct function *function)
{
    write_text(out, function->name);
    putc(',', out);
    write_text(out, function->source->file);
}

bool csv_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    const struct column_fields fields = column_select_fields(snapshot->contents);
    struct table table;
    if (!table_build(&table, snapshot, report->sort, report->reversed))
        return false;
    fputs("function,file,line", out);
    for (size_t i = 0; i < fields.count; i++)
        fprintf(out, ",%s", fields.columns[i]->csv_title);
    fputs("\r\n", out);
    for (size_t row = 0; row < table.count && row < report->max_rows; row++) {
        const struct function *function = &snapshot->functions[table.rows[row]];
        write_name_and_file(out, function);
        write_line(out, function);
        for (size_t i = 0; i < fields.count; i++) {
            const struct column *column = fields.columns[i];
            write_figure(out, column_is_shown(column, snapshot->contents)
                                  ? column_value(column, function)
                                  : COLUMN_ABSENT);
        }
        fputs("\r\n", out);
    }
    table_free(&table);
    return true;
}

static void write_change(FILE *out, const struct comparison *comparison,
                         const struct change *change, const struct column_fields *fields)
{
    write_name_and_file(out, change_function(change));
    write_line(out, change->now);
    write_line(out, change->base);
    fprintf(out, ",%s", change_mark(change));
    for (size_t i = 0; i < fields->count; i++) {
        struct difference difference = { COLUMN_ABSENT, COLUMN_ABSENT };
        if (compare_has(comparison, fields->columns[i]))
            difference = change_difference(change, fields->columns[i]);
        const uint64_t size = difference_size(difference);
        write_figure(out, difference.now);
        write_figure(out, difference.base);
        putc(',', out);
        if (size != COLUMN_ABSENT)
            fprintf(out, "%s%" PRIu64, difference.now < difference.base ? "-" : "", size);
    }
    fputs("\r\n", out);
}

void csv_write_comparison(FILE *out, const struct report *report,
                          const struct comparison *comparison)
{
    const struct column_fields fields =
        column_select_fields(report->base->contents & report->snapshot->contents);
    fputs("function,file,line,base_line,mark", out);
    for (size_t i = 0; i < fields.count; i++) {
        const char *title = fields.columns[i]->csv_title;
        fprintf(out, ",%s,base_%s,change_%s", title, title, title);
    }
    fputs("\r\n", out);
    for (size_t i = 0; i < comparison->count && i < report->max_rows; i++)
        write_change(out, comparison, &comparison->rows[i], &fields);
}

static bool write_line_table(FILE *out, const struct report *report,
                             const struct line_table_kind *kind, const char *titles,
                             void (*write_row)(FILE *out, const struct line_table *table,
                                               const struct line_table_row *row))
{
    struct line_table table;
    if (!line_table_build(&table, kind, report->snapshot, LINE_TABLE_ALL_FUNCTIONS))
        return false;
    fprintf(out, "%s\r\n", titles);
    if (kind == &line_table_of_lines)
        line_table_weigh(&table, column_weight(report->sort, report->snapshot->contents));
    if (kind == &line_table_of_opcodes)
        write_row(out, &table, &table.total);
    for (size_t i = 0; i < table.count && i < report->max_rows; i++)
        write_row(out, &table, &table.rows[i]);
    line_table_free(&table);
    return true;
}

static void write_line_row(FILE *out, const struct line_table *table,
                           const struct line_table_row *row)
{
    static const enum line_column_id fields[] = { LINE_COLUMN_HITS, LINE_COLUMN_EXCL,
                                                  LINE_COLUMN_FALLBACKS, LINE_COLUMN_C_CALLS,
                                                  LINE_COLUMN_INCL };
    const struct function *function = &table->snapshot->functions[row->function];
    write_text(out, function->source->file);
    fprintf(out, ",%" PRIu32 ",", row->line);
    write_text(out, function->name);
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        if (fields[i] != LINE_COLUMN_INCL || (table->snapshot->contents & CONTENT_CALL_SITES))
            write_figure(out, line_table_value(table, line_table_of_lines.columns[fields[i]], row));
    if (table->snapshot->contents & CONTENT_JIT) {
        const struct line_table_column *const *all = line_table_of_lines.columns;
        const uint64_t compiled_ns = line_table_value(table, all[LINE_COLUMN_COMPILED], row);
        write_figure(out, compiled_ns);
        write_figure(out, line_table_value(table, all[LINE_COLUMN_INTERPRETED], row));
        write_figure(out, compiled_ns == COLUMN_ABSENT ? COLUMN_ABSENT : row->with_inlined_ns);
    }
    if (table->snapshot->contents & CONTENT_GROWTH) {
        const uint64_t figures[] = { row->alloc_bytes, row->live_bytes, row->allocs,
                                     row->peak_bytes, row->growth_bytes };
        for (size_t i = 0; i < ARRAY_LENGTH(figures); i++)
            write_figure(out, figures[i]);
    }
    fputs("\r\n", out);
}

bool csv_write_lines(FILE *out, const struct report *report)
{
    const unsigned contents = report->snapshot->contents;
    char titles[256];
    snprintf(titles, sizeof titles, "file,line,function,hits,excl_ns,fallbacks,c_calls%s%s%s",
             contents & CONTENT_CALL_SITES ? ",incl_ns" : "",
             contents & CONTENT_JIT ? ",compiled_ns,interpreted_ns,with_inlined_ns" : "",
             contents & CONTENT_GROWTH ? ",alloc_bytes,live_bytes,allocs,peak_bytes,growth_bytes"
                                       : "");
    return write_line_table(out, report, &line_table_of_lines, titles, write_line_row);
}

bool csv_write_aborts(FILE *out, const struct report *report)
{
    struct ranked_abort *rows = abort_ranking_build(report->snapshot);
    if (!rows)
        return false;
    fputs("file,line,function,function_line,interpreted_ns,count,reason\r\n", out);
    for (size_t i = 0; i < report->snapshot->abort_count && i < report->max_rows; i++) {
        const struct ranked_abort *row = &rows[i];
        write_text(out, row->abort->file);
        fprintf(out, ",%" PRIu32 ",", row->abort->line);
        write_text(out, row->function ? row->function->name : "");
        write_figure(out, row->abort->function_line);
        write_figure(out, row->interpreted_ns);
        write_figure(out, row->abort->count);
        putc(',', out);
        write_text(out, row->abort->reason);
        fputs("\r\n", out);
    }
    free(rows);
    return true;
}

/* An opcode takes a few nanoseconds, so its average has decimals. */
static void write_ratio(FILE *out, uint64_t part, uint64_t whole, int decimals)
{
    uint64_t one = 1;
    for (int i = 0; i < decimals; i++)
        one *= 10;
    putc(',', out);
    if (whole) {
        const uint64_t fraction =
            (uint64_t)((double)(part % whole) / (double)whole * (double)one + 0.5);
        fprintf(out, "%" PRIu64 ".%0*" PRIu64, part / whole + fraction / one, decimals,
                fraction % one);
    }
}

static void write_opcode_row(FILE *out, const struct line_table *table,
                             const struct line_table_row *row)
{
    fputs(row == &table->total ? "TOTAL" : line_table_opcode(table, row->opcode), out);
    write_figure(out, row->count);
    write_figure(out, row->excl_ns);
    write_ratio(out, row->excl_ns, row->count, 2);
    fputs("\r\n", out);
}

bool csv_write_opcodes(FILE *out, const struct report *report)
{
    return write_line_table(out, report, &line_table_of_opcodes, "opcode,count,total_ns,avg_ns",
                            write_opcode_row);
}

static void write_pair_row(FILE *out, const struct line_table *table,
                           const struct line_table_row *row)
{
    fprintf(out, "%s,%s", line_table_opcode(table, row->opcode),
            line_table_opcode(table, row->next_opcode));
    write_figure(out, row->count);
    write_ratio(out, row->count, table->total.count, 6);
    fputs("\r\n", out);
}

bool csv_write_pairs(FILE *out, const struct report *report)
{
    return write_line_table(out, report, &line_table_of_pairs, "first,second,count,share",
                            write_pair_row);
}

static uint64_t unless_zero(uint64_t value)
{
    return value ? value : COLUMN_ABSENT;
}

static void write_slow_call(FILE *out, const struct snapshot *snapshot,
                            const struct slow_call *call, struct slow_cause cause)
{
    const struct function *function = &snapshot->functions[call->function];
    const struct track_summary *track =
        call->track < snapshot->track_count ? &snapshot->tracks[call->track] : NULL;
    write_name_and_file(out, function);
    write_line(out, function);
    write_figure(out, call->start_ns);
    write_figure(out, call->elapsed_ns);
    write_figure(out, call->parts_ns[PART_GC]);
    write_figure(out, call->parts_ns[PART_WAITING]);
    write_figure(out, call->is_estimate ? COLUMN_ABSENT : call->parts_ns[PART_SUSPENDED]);
    putc(',', out);
    write_text(out, slow_cause_name(cause, snapshot));
    write_figure(out, unless_zero(call->number));
    write_figure(out, call->parts_ns[PART_RUNNING]);
    write_figure(out, call->parts_ns[PART_PREEMPTED]);
    write_figure(out, call->parts_ns[PART_OVERHEAD]);
    write_figure(out, unless_zero(track ? (uint64_t)track->pid : 0));
    write_figure(out, unless_zero(track ? track->state : 0));
    write_figure(out, call->is_estimate);
    fputs("\r\n", out);
}

/* The longest call comes first. A chain of callers that were slow together has one row. */
bool csv_write_slow(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct usual_index index;
    bool found = usual_index_build(&index, snapshot);
    fputs("function,file,line,start_ns,elapsed_ns,gc_ns,wait_ns,suspended_ns,cause,"
          "call,running_ns,preempted_ns,overhead_ns,pid,state,estimate\r\n",
          out);
    for (size_t i = 0, rows = 0; found && i < snapshot->slow_call_count && rows < report->max_rows;
         i++) {
        const struct slow_call *call = &snapshot->slow_calls[i];
        struct slow_cause cause;
        if (slow_list_is_repeat(snapshot, call))
            continue;
        found = slow_cause_find(&cause, &index, call);
        if (found)
            write_slow_call(out, snapshot, call, cause);
        rows++;
    }
    usual_index_free(&index);
    return found;
}

bool csv_write_holders(FILE *out, const struct report *report)
{
    struct holder_table table;
    const bool is_built = holder_table_build(&table, report->snapshot);
    fputs("path,objects,bytes\r\n", out);
    for (size_t i = 0; i < table.count && i < report->max_rows; i++) {
        const uint32_t row = table.order[i].index;
        char path[HOLDERS_PATH_SIZE];
        holders_path(&table.holders, row, path);
        write_text(out, path);
        write_figure(out, table.holders.rows[row].objects);
        write_figure(out, table.holders.rows[row].bytes);
        fputs("\r\n", out);
    }
    holder_table_free(&table);
    return is_built;
}

static void write_state(FILE *out, const struct track_summary *track, unsigned contents)
{
    const unsigned mode = contents_are_only_sampled(contents) ? CONTENT_SAMPLES : track->mode;
    const bool is_sampled = mode & CONTENT_SAMPLES;
    const bool has_waits = contents & CONTENT_WAITING;
    if (track->pid)
        fprintf(out, "%" PRId32, track->pid);
    write_figure(out, unless_zero((uint64_t)track->tid));
    write_figure(out, unless_zero(track->state));
    putc(',', out);
    write_text(out, track->command);
    putc(',', out);
    write_text(out, track->lua);
    fprintf(out, ",%s", track_mode_name(mode));
    write_figure(out, is_sampled ? COLUMN_ABSENT : track->calls);
    write_figure(out, track->total_ns);
    write_figure(out, track->heap_bytes);
    write_figure(out, track->count);
    write_figure(out, has_waits ? track->wait_ns : COLUMN_ABSENT);
    write_figure(out, has_waits ? track->cpu_ns : COLUMN_ABSENT);
    write_figure(out, (contents & CONTENT_GC) && !is_sampled ? track->gc_cycles : COLUMN_ABSENT);
    write_figure(out, unless_zero(track->run));
    fputs("\r\n", out);
}

/* The longest time comes first. A profile that was saved without tracks is one state. */
bool csv_write_states(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    const size_t count = snapshot->track_count;
    struct keyed *order = sort_allocate(count);
    if (!order)
        return false;
    for (uint32_t i = 0; i < count; i++)
        order[i] = (struct keyed){ ~snapshot->tracks[i].total_ns, i };
    sort_keyed(order, count, order + count);
    fputs("pid,tid,state,command,lua,mode,calls,total_ns,heap_bytes,"
          "states,wait_ns,cpu_ns,gc_cycles,profile\r\n",
          out);
    for (size_t i = 0; i < count && i < report->max_rows; i++)
        write_state(out, &snapshot->tracks[order[i].index], snapshot->contents);
    if (count == 0 && snapshot_row_count(snapshot) > 0) {
        const struct track_summary whole = snapshot_as_track(snapshot);
        write_state(out, &whole, snapshot->contents);
    }
    free(order);
    return true;
}
