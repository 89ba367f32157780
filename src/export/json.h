/* json.h - text within a JSON string. */
#ifndef LUATOP_EXPORT_JSON_H
#define LUATOP_EXPORT_JSON_H

#include "profile/snapshot.h"

enum {
    JSON_TEXT_SIZE = 2 * SNAPSHOT_POSITION_SIZE
};

/*
 * Escapes a name, a file or a position, and returns `out`. Cleaned text is valid UTF-8 and has no
 * control characters, so only quotes and backslashes need it.
 */
static inline const char *json_escape(const char *text, char out[JSON_TEXT_SIZE])
{
    char *end = out;
    for (; *text; *end++ = *text++)
        if (*text == '"' || *text == '\\')
            *end++ = '\\';
    *end = '\0';
    return out;
}

#endif
