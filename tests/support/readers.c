#include "readers.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

const char *quiet_output(struct outcome outcome)
{
    ck_assert_msg(outcome.status == 0 && !*outcome.err, "status %d, stderr:\n%.1500s",
                  outcome.status, outcome.err);
    return outcome.out;
}

const char *line_ending(const char *text, const char *ending)
{
    const char *wanted = text_of("%s\n", ending);
    const char *found = strstr(text, wanted);
    if (!found)
        return NULL;
    ck_assert_msg(!strstr(found + 1, wanted), "two lines end in %.1500s", ending);
    while (found > text && found[-1] != '\n')
        found--;
    return found;
}

uint64_t number_in(const char *line, unsigned word)
{
    if (!line)
        return 0;
    line += strspn(line, " ");
    for (; word > 0; word--) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    ck_assert_msg(isdigit(*line), "no number at: %.200s", line);
    uint64_t number = 0;
    for (; isdigit(*line) || *line == ','; line++)
        if (*line != ',')
            number = number * 10 + (uint64_t)(*line - '0');
    return number;
}

uint64_t size_of_file(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return (uint64_t)status.st_size;
}
