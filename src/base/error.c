#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void error_describe(struct error *error, int exit_status, const char *format, ...)
{
    char raw[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_clean(error->text, sizeof error->text, raw, strlen(raw));
    error->exit_status = exit_status;
}

int error_print(const struct error *error)
{
    fprintf(stderr, "luatop: %s\n", error->text);
    return error->exit_status;
}
