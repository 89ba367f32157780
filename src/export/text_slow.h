/* text_slow.h - the slowest calls, with which the text report ends. */
#ifndef LUATOP_EXPORT_TEXT_SLOW_H
#define LUATOP_EXPORT_TEXT_SLOW_H

#include "export/writers.h"

/* Writes nothing if there are none. False when memory runs out. */
bool text_slow_write(FILE *out, const struct report *report);

#endif
