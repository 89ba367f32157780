/* For .ci/musl: what Debian's static libraries call in glibc and musl lacks, without the checks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wformat-nonliteral"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN: the names and the parameters are glibc's */

int __vfprintf_chk(FILE *out, int flag, const char *format, va_list arguments)
{
    return vfprintf(out, format, arguments);
}

int __vsnprintf_chk(char *to, size_t size, int flag, size_t room, const char *format,
                    va_list arguments)
{
    return vsnprintf(to, size, format, arguments);
}

#define RETURN_WITH_ARGUMENTS(call) \
    va_list arguments;              \
    va_start(arguments, format);    \
    const int length = call;        \
    va_end(arguments);              \
    return length

int __fprintf_chk(FILE *out, int flag, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(vfprintf(out, format, arguments));
}

int __printf_chk(int flag, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(vprintf(format, arguments));
}

int __snprintf_chk(char *to, size_t size, int flag, size_t room, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(vsnprintf(to, size, format, arguments));
}

int __sprintf_chk(char *to, int flag, size_t room, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(vsprintf(to, format, arguments));
}

void *__memcpy_chk(void *to, const void *from, size_t size, size_t room)
{
    return memcpy(to, from, size);
}

char *__strcpy_chk(char *to, const char *from, size_t room)
{
    return strcpy(to, from);
}

char *__strncpy_chk(char *to, const char *from, size_t size, size_t room)
{
    return strncpy(to, from, size);
}

void __longjmp_chk(jmp_buf place, int value)
{
    longjmp(place, value);
}

/* Check registers a clean-up for a cancelled thread. No test cancels one. */
void __pthread_register_cancel(void *record)
{
}

void __pthread_unregister_cancel(void *record)
{
}

void __pthread_unwind_next(void *record)
{
    abort();
}

/* NOLINTEND */
