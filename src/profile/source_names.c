#include "profile/source_names.h"

#include <string.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_JOIN,   /* . or : */
    TOKEN_ASSIGN, /* a lone = */
    TOKEN_OTHER,
};

struct token {
    enum token_kind kind;
    const char *start;
    size_t length;
};

static bool is_word_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || byte == '_';
}

static bool starts_with(const struct source_names *line, const char *text)
{
    return (size_t)(line->end - line->next) >= strlen(text) &&
           memcmp(line->next, text, strlen(text)) == 0;
}

/* After a bracket and some equal signs: how many signs, if a second bracket follows; else -1. */
static ptrdiff_t bracket_level(const char *at, const char *end, char bracket)
{
    if (at == end || *at != bracket)
        return -1;
    const char *sign = at + 1;
    while (sign < end && *sign == '=')
        sign++;
    return sign < end && *sign == bracket ? sign - at - 1 : -1;
}

static bool skip_long_brackets(struct source_names *line)
{
    const ptrdiff_t level = bracket_level(line->next, line->end, '[');
    if (level < 0)
        return false;
    while (line->next < line->end && bracket_level(line->next, line->end, ']') != level)
        line->next++;
    if (line->next < line->end)
        line->next += level + 2;
    return true;
}

static void skip_quoted(struct source_names *line)
{
    const char quote = *line->next++;
    while (line->next < line->end && *line->next != quote)
        line->next += *line->next == '\\' && line->next + 1 < line->end ? 2 : 1;
    if (line->next < line->end)
        line->next++;
}

static void skip_blanks(struct source_names *line)
{
    while (line->next < line->end) {
        if (starts_with(line, "--")) {
            line->next += 2;
            if (!skip_long_brackets(line))
                line->next = line->end;
        } else if (starts_with(line, "<const>")) {
            line->next += strlen("<const>");
        } else if ((unsigned char)*line->next <= ' ') {
            line->next++;
        } else {
            return;
        }
    }
}

static struct token read_token(struct source_names *line)
{
    skip_blanks(line);
    struct token token = { TOKEN_OTHER, line->next, 0 };
    if (line->next == line->end) {
        token.kind = TOKEN_END;
    } else if (is_word_byte(*line->next)) {
        token.kind = TOKEN_WORD;
        while (line->next < line->end && is_word_byte(*line->next))
            line->next++;
    } else if (*line->next == '"' || *line->next == '\'') {
        skip_quoted(line);
    } else if (starts_with(line, "==") || starts_with(line, "~=") || starts_with(line, "<=") ||
               starts_with(line, "..") || starts_with(line, "::")) {
        line->next += 2;
    } else if (!skip_long_brackets(line)) {
        const char byte = *line->next++;
        token.kind = byte == '.' || byte == ':' ? TOKEN_JOIN
                     : byte == '='              ? TOKEN_ASSIGN
                                                : TOKEN_OTHER;
    }
    token.length = (size_t)(line->next - token.start);
    return token;
}

/* Keeps `name` at the dotted name that ends with this token. */
static void extend(char name[SNAPSHOT_NAME_SIZE], struct token token, enum token_kind previous)
{
    const bool continues =
        token.kind == TOKEN_WORD ? previous == TOKEN_JOIN : previous == TOKEN_WORD;
    if (token.kind == TOKEN_OTHER || !continues)
        name[0] = '\0';
    const size_t length = strlen(name), room = SNAPSHOT_NAME_SIZE - 1 - length;
    if (token.kind == TOKEN_WORD || (token.kind == TOKEN_JOIN && length > 0))
        *(char *)mempcpy(name + length, token.start, token.length < room ? token.length : room) =
            '\0';
}

bool source_names_next(struct source_names *line, char name[SNAPSHOT_NAME_SIZE])
{
    static const char keyword[] = "function";
    enum token_kind previous = TOKEN_OTHER;
    name[0] = '\0';
    for (struct token token = read_token(line);; token = read_token(line)) {
        if (token.kind == TOKEN_END)
            return false;
        if (token.length == strlen(keyword) && memcmp(token.start, keyword, token.length) == 0)
            break;
        extend(name, token, previous);
        previous = token.kind;
    }
    if (previous == TOKEN_ASSIGN)
        return true;

    name[0] = '\0';
    previous = TOKEN_OTHER;
    for (struct token token = read_token(line);
         token.kind == TOKEN_WORD || token.kind == TOKEN_JOIN; token = read_token(line)) {
        extend(name, token, previous);
        previous = token.kind;
    }
    return true;
}
