#include "session/last_error.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

enum {
    TAIL_SIZE = 1 << 16
};

/*
 * The interpreter starts its message with its own name, which may follow an unfinished line of the
 * script's. Returns the message if the line has one. "main.lua: " is no such name.
 */
static const char *message_in(const char *line, const char *end, const char *name)
{
    for (const char *at = line; (at = memmem(at, (size_t)(end - at), name, strlen(name))); at++) {
        const char *after = at + strlen(name);
        while (after < end && (isdigit((unsigned char)*after) || *after == '.' || *after == '-'))
            after++;
        const bool is_suffix = at > line && at[-1] == '.' && after == at + strlen(name);
        if (!is_suffix && end - after >= 2 && memcmp(after, ": ", 2) == 0)
            return after + 2;
    }
    return NULL;
}

void last_error_find(struct spool *spool, const char *interpreter, char *out, size_t size)
{
    char tail[TAIL_SIZE];
    const uint64_t start = spool->size - MIN(spool->size, sizeof tail);
    size_t length = 0;
    for (size_t got = 1; got > 0; length += got)
        got = spool_read(spool, start + length, tail + length, sizeof tail - length);

    *out = '\0';
    for (const char *line = tail, *end; line < tail + length; line = end + 1) {
        end = memchr(line, '\n', (size_t)(tail + length - line));
        end = end ? end : tail + length;
        const char *message = message_in(line, end, interpreter ? basename(interpreter) : "lua");
        if (message)
            text_clean(out, size, message, (size_t)(end - message) - (end[-1] == '\r'));
    }
}
