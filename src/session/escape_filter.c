#include "session/escape_filter.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    ENQ = 0x05, /* asks for the terminal's answerback message */
    SHIFT_OUT = 0x0E,
    ESC = 0x1B,
    DEL = 0x7F,
    C1_LEAD = 0xC2,
    C1_FIRST = 0x80,
    C1_LAST = 0x9F,
};

/*
 * The least filter level that lets each kind of sequence pass. These are fnmatch patterns, and the
 * first match counts. They are matched without the leading ESC, and without the numeric parameters
 * of a control sequence (ESC [) or a device control string (ESC P).
 */
static const struct {
    const char *pattern;
    enum filter_level level;
} known[] = {
    { "\\[m", FILTER_TEXT },
    { "]8;*", FILTER_TEXT },
    { "\\[[@A-HJ-MPSTXZ`abd-fsu]", FILTER_DRAWING },
    { "[78DEMc]", FILTER_DRAWING },
    { "Pq*", FILTER_DRAWING }, /* sixel images */
    { "]1337;File=*", FILTER_DRAWING },
    { "][012];*", FILTER_MODES }, /* titles */
    { "]*\\?*", FILTER_NEVER },
    { "]52;*", FILTER_DRAWING }, /* copying to the clipboard */
    { "]4;*", FILTER_MODES },    /* the palette and the default colours */
    { "]1[012];*", FILTER_MODES },
    { "]1[01][0-4][!0-9]*", FILTER_MODES },
    { "\\[[ghlr]", FILTER_MODES },
    { "\\[\\?[hlrs]", FILTER_MODES },
    { "\\[ q", FILTER_MODES },    /* the cursor's shape */
    { "\\[>[mn]", FILTER_MODES }, /* how keys are encoded */
    { "\\[[<=>]u", FILTER_MODES },
    { "\\[!p", FILTER_MODES },
    { "[=>H]", FILTER_MODES },
    { "[()*+%]?", FILTER_MODES }, /* character sets */
};

static enum filter_level level_of(const char *sequence)
{
    char shape[ESCAPE_FILTER_HELD + 1];
    size_t length = 0;
    for (const char *at = sequence; *at; at++)
        if (!strchr("[P", *sequence) || *at < '0' || *at > ';')
            shape[length++] = *at;
    shape[length] = '\0';
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (fnmatch(known[i].pattern, shape, 0) == 0)
            return known[i].level;
    return FILTER_NEVER;
}

/*
 * Returns whether the held sequence passes, and notes what escape_filter_reset would have to undo.
 */
static bool judge(struct escape_filter *filter)
{
    filter->held[filter->held_length] = '\0';
    const char *sequence = filter->held + 1;
    char *end = NULL;
    const long mode = strncmp(sequence, "[?", 2) == 0 ? strtol(sequence + 2, &end, 10) : 0;
    if (filter->level == FILTER_DRAWING && (mode == 47 || mode == 1047 || mode == 1049) &&
        *end == (filter->alternate_mode ? 'l' : 'h')) {
        filter->alternate_mode = filter->alternate_mode ? 0 : (int)mode;
        filter->alternate_from = filter->offset;
        return true;
    }
    if (strcmp(sequence, "[2J") == 0)
        filter->alternate_from = filter->offset;
    const enum filter_level level = level_of(sequence);
    filter->has_styled |= level == FILTER_TEXT && *sequence == '[';
    filter->has_linked |= level == FILTER_TEXT && *sequence == ']';
    return level <= filter->level;
}

static char *add_to_sequence(struct escape_filter *filter, char byte, bool is_last, char *out)
{
    if (filter->is_judged && filter->passes)
        *out++ = byte;
    if (!filter->is_judged) {
        filter->held[filter->held_length++] = byte;
        filter->is_judged = is_last || filter->held_length == ESCAPE_FILTER_HELD;
        filter->passes = filter->is_judged && judge(filter);
        if (filter->passes)
            out = mempcpy(out, filter->held, filter->held_length);
    }
    if (is_last)
        filter->state = IN_TEXT;
    return out;
}

static void begin_sequence(struct escape_filter *filter)
{
    filter->state = IN_ESCAPE;
    filter->is_judged = filter->passes = false;
    filter->held[0] = ESC;
    filter->held_length = 1;
}

static char *take_text(struct escape_filter *filter, unsigned char byte, char *out)
{
    filter->state = byte == C1_LEAD ? IN_C1 : IN_TEXT;
    if (byte == ESC)
        begin_sequence(filter);
    else if (byte != C1_LEAD && byte != ENQ && (byte != SHIFT_OUT || filter->level == FILTER_MODES))
        *out++ = (char)byte;
    return out;
}

/* A byte that cannot be part of a sequence ends it unfinished, so stray bytes hide little text. */
static char *take(struct escape_filter *filter, unsigned char byte, char *out)
{
    /* A C1 control is dropped alone. It is more often badly encoded text than a sequence. */
    if (filter->state == IN_C1 && byte >= C1_FIRST && byte <= C1_LAST) {
        filter->state = IN_TEXT;
        return out;
    }
    if (filter->state == IN_C1) {
        *out++ = (char)C1_LEAD;
    } else if (filter->state == IN_STRING_END && byte != '\\') {
        begin_sequence(filter);
    }
    switch (filter->state) {
    case IN_ESCAPE:
    case IN_CSI:
        if (byte < ' ' || byte >= DEL)
            break;
        if (filter->held_length == 1 && strchr("[]PX^_k", byte))
            filter->state = byte == '[' ? IN_CSI : IN_STRING;
        else if (byte >= (filter->state == IN_CSI ? '@' : '0'))
            return add_to_sequence(filter, (char)byte, true, out);
        return add_to_sequence(filter, (char)byte, false, out);
    case IN_STRING:
        if (byte == '\n' && !filter->passes)
            break;
        if (byte == ESC)
            filter->state = IN_STRING_END;
        return add_to_sequence(filter, (char)byte, byte == '\a', out);
    case IN_STRING_END:
        return add_to_sequence(filter, (char)byte, true, out);
    case IN_TEXT:
    case IN_C1:
        break;
    }
    return take_text(filter, byte, out);
}

size_t escape_filter_run(struct escape_filter *filter, const char *bytes, size_t length, char *out)
{
    char *end = out;
    for (size_t i = 0; i < length; i++) {
        const char *before = end;
        filter->offset++;
        end = take(filter, (unsigned char)bytes[i], end);
        if (end != before)
            filter->passed_end = filter->offset;
    }
    return (size_t)(end - out);
}

size_t escape_filter_reset(struct escape_filter *filter, char *out)
{
    char *end = stpcpy(out, filter->state > IN_C1 && filter->passes ? "\033\\" : "");
    if (filter->alternate_mode)
        end += sprintf(end, "\033[?%dl", filter->alternate_mode);
    end = stpcpy(end, filter->has_linked ? "\033]8;;\033\\" : "");
    end = stpcpy(end, filter->has_styled ? "\033[m" : "");
    *filter = (struct escape_filter){ .level = filter->level };
    return (size_t)(end - out);
}
