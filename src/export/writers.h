/* writers.h - one function per format, for the table in export.c. */
#ifndef LUATOP_EXPORT_WRITERS_H
#define LUATOP_EXPORT_WRITERS_H

#include "export/export.h"

bool text_write(FILE *out, const struct report *report);
bool csv_write(FILE *out, const struct report *report);
bool csv_write_lines(FILE *out, const struct report *report);
bool csv_write_opcodes(FILE *out, const struct report *report);
bool csv_write_pairs(FILE *out, const struct report *report);
bool folded_write(FILE *out, const struct report *report);
bool svg_write(FILE *out, const struct report *report);
bool callgrind_write(FILE *out, const struct report *report);
bool cpuprofile_write(FILE *out, const struct report *report);
bool pprof_write(FILE *out, const struct report *report);
bool saved_write(FILE *out, const struct report *report);

bool text_write_comparison(FILE *out, const struct report *report);
bool csv_write_comparison(FILE *out, const struct report *report);

#endif
