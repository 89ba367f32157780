#include "collector/environment.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collector/injection_names.h"

/*
 * luatop's chunk holds the user's value of the variable as `false` or as a Lua string. The only
 * escape in that string is a backslash with three decimal digits.
 */
static char *users_init(const char *chunk)
{
    const char *start = strstr(chunk, INJECTION_INIT_START);
    if (!start)
        return strdup(chunk);
    const char *from = start + strlen(INJECTION_INIT_START);
    char *value = *from++ == '"' ? calloc(strlen(from) + 1, 1) : NULL;
    for (char *to = value; to && *from && *from != '"'; to++) {
        *to = *from++;
        if (*to == '\\' && strnlen(from, 3) == 3) {
            *to = (char)strtol((char[]){ from[0], from[1], from[2], '\0' }, NULL, 10);
            from += 3;
        }
    }
    return value;
}

/* A list without the first entry that holds `text`, and one separator. NULL if that was all. */
static char *without_entry(const char *value, const char *text)
{
    static const char separators[] = ": ";
    if (strstr(value, text) && !strpbrk(value, separators))
        return NULL;
    char *list = strdup(value);
    char *start = list ? strstr(list, text) : NULL;
    if (!start)
        return list;
    char *end = start + strcspn(start, separators);
    while (start > list && !strchr(separators, start[-1]))
        start--;
    if (*end)
        memmove(start, end + 1, strlen(end));
    else
        start[-1] = '\0';
    return list;
}

char *environment_users_value(const char *name)
{
    const char *value = getenv(name);
    if (!value || strcmp(name, INJECTION_RING) == 0 || strcmp(name, INJECTION_COLLECTOR) == 0)
        return NULL;
    if (strncmp(name, INJECTION_INIT, strlen(INJECTION_INIT)) == 0)
        return users_init(value);
    if (strcmp(name, "LD_PRELOAD") == 0 && getenv(INJECTION_RING))
        return without_entry(value, INJECTION_PRELOAD_FILE);
    if (strcmp(name, "ASAN_OPTIONS") == 0 && getenv(INJECTION_RING))
        return without_entry(value, INJECTION_ASAN_OPTION);
    return strdup(value);
}

void environment_restore(void)
{
    /* INJECTION_RING shows that the two lists have luatop's entries, so it goes after them. */
    static const char *const names[] = { INJECTION_INIT_VARIABLES, "LD_PRELOAD", "ASAN_OPTIONS",
                                         INJECTION_COLLECTOR, INJECTION_RING };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        char *value = environment_users_value(names[i]);
        if (value)
            setenv(names[i], value, true);
        else
            unsetenv(names[i]);
        free(value);
    }
}
