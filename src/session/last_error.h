/* last_error.h - finds, in the script's output, the error that ended it. */
#ifndef LUATOP_SESSION_LAST_ERROR_H
#define LUATOP_SESSION_LAST_ERROR_H

#include "session/spool.h"

/* The first line of the error that the interpreter printed last, cleaned; else "". */
void last_error_find(struct spool *spool, const char *interpreter, char *out, size_t size);

#endif
