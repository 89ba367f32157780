#include "collector/environment.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "collector/injection_names.h"

/*
 * Puts back the user's value of the variable, which luatop's chunk holds as `false` or as a Lua
 * string. The only escape in that string is a backslash with three decimal digits.
 */
static void restore_init(void)
{
    const char *chunk = getenv(INJECTION_INIT);
    const char *start = chunk ? strstr(chunk, INJECTION_INIT_START) : NULL;
    if (!start)
        return;
    const char *from = start + strlen(INJECTION_INIT_START);
    char *value = *from++ == '"' ? calloc(strlen(from) + 1, 1) : NULL;
    for (char *to = value; to && *from && *from != '"'; to++) {
        *to = *from++;
        if (*to == '\\' && strnlen(from, 3) == 3) {
            *to = (char)strtol((char[]){ from[0], from[1], from[2], '\0' }, NULL, 10);
            from += 3;
        }
    }
    if (value)
        setenv(INJECTION_INIT, value, true);
    else
        unsetenv(INJECTION_INIT);
    free(value);
}

/* Removes the first entry that holds `text` from a list, with one separator. */
static void remove_entry(const char *name, const char *text)
{
    static const char separators[] = ": ";
    const char *value = getenv(name);
    char *list = value ? strdup(value) : NULL;
    char *start = list ? strstr(list, text) : NULL;
    if (start) {
        char *end = start + strcspn(start, separators);
        while (start > list && !strchr(separators, start[-1]))
            start--;
        if (*end)
            memmove(start, end + 1, strlen(end));
        else if (start > list)
            start[-1] = '\0';
        if (start == list && strcspn(value, separators) == strlen(value))
            unsetenv(name);
        else
            setenv(name, list, true);
    }
    free(list);
}

void environment_restore(void)
{
    restore_init();
    if (!getenv(INJECTION_RING))
        return;
    remove_entry("LD_PRELOAD", INJECTION_PRELOAD_FILE);
    remove_entry("ASAN_OPTIONS", INJECTION_ASAN_OPTION);
    unsetenv(INJECTION_RING);
    unsetenv(INJECTION_COLLECTOR);
}
