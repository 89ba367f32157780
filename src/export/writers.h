/* writers.h - one function per format, for the table in export.c. */
#ifndef LUATOP_EXPORT_WRITERS_H
#define LUATOP_EXPORT_WRITERS_H

#include "export/export.h"

bool text_write(FILE *out, const struct report *report);
bool csv_write(FILE *out, const struct report *report);

#endif
