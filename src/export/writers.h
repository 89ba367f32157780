/* writers.h - what is to be written, and one function per format for the table in export.c. */
#ifndef LUATOP_EXPORT_WRITERS_H
#define LUATOP_EXPORT_WRITERS_H

#include <stdio.h>

#include "analysis/compare.h"

struct report {
    const struct snapshot *snapshot;
    const struct column *sort; /* the order of tables */
    bool reversed;
    size_t max_rows;             /* in tables; SIZE_MAX for all */
    const struct snapshot *base; /* what to compare the snapshot with; NULL for no comparison */
    /* The clock to write. Both snapshots are on the wall clock, and export.c converts them. */
    enum profile_clock clock;
};

bool text_write(FILE *out, const struct report *report);
bool csv_write(FILE *out, const struct report *report);
bool csv_write_lines(FILE *out, const struct report *report);
bool csv_write_opcodes(FILE *out, const struct report *report);
bool csv_write_pairs(FILE *out, const struct report *report);
bool csv_write_states(FILE *out, const struct report *report);
bool csv_write_aborts(FILE *out, const struct report *report);
bool csv_write_slow(FILE *out, const struct report *report);
bool csv_write_holders(FILE *out, const struct report *report);
bool folded_write(FILE *out, const struct report *report);
bool svg_write(FILE *out, const struct report *report);
bool callgrind_write(FILE *out, const struct report *report);
bool cpuprofile_write(FILE *out, const struct report *report);
bool trace_events_write(FILE *out, const struct report *report);
bool pprof_write(FILE *out, const struct report *report);
bool saved_write(FILE *out, const struct report *report);

void text_write_comparison(FILE *out, const struct report *report,
                           const struct comparison *comparison);
void csv_write_comparison(FILE *out, const struct report *report,
                          const struct comparison *comparison);

#endif
