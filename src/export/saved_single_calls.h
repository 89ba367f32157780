/* saved_single_calls.h - the sections of a saved profile that hold the lists of single_calls.h. */
#ifndef LUATOP_EXPORT_SAVED_SINGLE_CALLS_H
#define LUATOP_EXPORT_SAVED_SINGLE_CALLS_H

#include "export/saved_coder.h"

void saved_single_calls_code(struct coder *coder);

/* The tracks' parts of the buckets. When reading, they are appended to the other figures. */
void saved_single_calls_code_figures(struct coder *coder);

#endif
