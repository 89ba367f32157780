/*
 * This is no full parser. It follows the nesting of blocks and brackets, and notes for each level
 * where the present statement or table field began and which of its values is being read. A
 * function that ends a value is named by the variable at the same place before the equals sign.
 */
#include "profile/source_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    DEEPEST_NESTING = 512, /* more than Lua's compiler allows */
    MOST_TARGETS = 256,
    LARGEST_NAMED_INDEX = 255, /* as in t[1]; bytecode shows no larger one */
};

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    const char *start, *end;
};

/* A block, a function's body or a pair of brackets. */
struct level {
    char opener;       /* the bracket, or 0 */
    const char *first; /* where its statement or field began; NULL before that */
    int value;         /* the index of the value being read; -1 before the equals sign */
    size_t function;   /* for a body, its index plus 1; otherwise 0 */
    size_t owner;      /* likewise for the innermost body at or around this level */
};

struct text_scan {
    const struct source *source;
    const char *end;
    const char *counted; /* `line` is the line of this place */
    uint32_t line;
    struct source_function *functions;
    size_t count, capacity;
    struct level levels[DEEPEST_NESTING], *level;
};

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_word_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || is_digit(byte) ||
           byte == '_';
}

/* Whether the token is one of these, each of which is followed by a space. */
static bool is_one_of(struct token token, const char *choices)
{
    const size_t length = (size_t)(token.end - token.start);
    for (const char *end; token.kind != TOKEN_END && (end = strchr(choices, ' '));
         choices = end + 1)
        if ((size_t)(end - choices) == length && memcmp(choices, token.start, length) == 0)
            return true;
    return false;
}

/* If a long bracket such as [==[ or ]==] is here, the number of its equals signs; else -1. */
static ptrdiff_t bracket_level(const char *at, const char *end, char bracket)
{
    if (at == end || *at != bracket)
        return -1;
    const char *sign = at + 1;
    while (sign < end && *sign == '=')
        sign++;
    return sign < end && *sign == bracket ? sign - at - 1 : -1;
}

/* These three return the place after what they skip. */

static const char *skip_long_string(const char *at, const char *end)
{
    const ptrdiff_t level = bracket_level(at, end, '[');
    while (at < end && bracket_level(at, end, ']') != level)
        at++;
    return at < end ? at + level + 2 : end;
}

static const char *skip_line(const char *at, const char *end)
{
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at;
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end) {
        if (end - at >= 2 && at[0] == '-' && at[1] == '-')
            at = bracket_level(at + 2, end, '[') >= 0 ? skip_long_string(at + 2, end)
                                                      : skip_line(at, end);
        else if (*at <= ' ' || *at > '~') /* such as a byte-order mark */
            at++;
        else
            break;
    }
    return at;
}

static struct token token_at(const char *at, const char *end)
{
    const char *start = at = skip_blanks(at, end);
    if (at == end)
        return (struct token){ TOKEN_END, end, end };
    if (bracket_level(at, end, '[') >= 0)
        return (struct token){ TOKEN_STRING, start, skip_long_string(at, end) };
    if (*start == '"' || *start == '\'') {
        for (at++; at < end && *at != *start;)
            at += *at == '\\' && at + 1 < end ? 2 : 1;
        return (struct token){ TOKEN_STRING, start, at < end ? at + 1 : end };
    }
    if (is_word_byte(*start)) {
        while (at < end && (is_word_byte(*at) || (is_digit(*start) && *at == '.')))
            at++;
        return (struct token){ is_digit(*start) ? TOKEN_NUMBER : TOKEN_WORD, start, at };
    }
    for (at++; at < end && (*start == '.' || *start == ':') && *at == *start;)
        at++;
    at += at < end && *at == '=' && strchr("=~<>", *start);
    return (struct token){ TOKEN_SYMBOL, start, at };
}

static struct token token_after(const struct text_scan *scan, struct token token)
{
    return token_at(token.end, scan->end);
}

/* Tokens must be asked about in order. CR LF and LF CR each end one line, as they do for Lua. */
static uint32_t line_of(struct text_scan *scan, struct token token)
{
    for (const char *at; (at = skip_line(scan->counted, token.start)) < token.start; scan->line++)
        scan->counted = at + 1 + (at + 1 < token.start && at[0] + at[1] == '\n' + '\r');
    scan->counted = token.start;
    return scan->line;
}

static void begin_statement(struct level *level, const char *first)
{
    level->first = first;
    level->value = -1;
}

/* Like open_function and take_token, it is false if nesting is too deep or memory runs out. */
static bool open_level(struct text_scan *scan, char opener, size_t function)
{
    if (scan->level == &scan->levels[DEEPEST_NESTING - 1])
        return false;
    const size_t owner = function ? function : scan->level->owner;
    *++scan->level = (struct level){ opener, NULL, -1, function, owner };
    return true;
}

/* Reads from `function` to the end of the parameters, where it leaves `token`. */
static bool open_function(struct text_scan *scan, struct token previous, struct token *token)
{
    struct level *level = scan->level;
    const struct token keyword = *token;
    struct source_function function = { 0 };
    const char *targets = NULL;
    if (token_after(scan, keyword).kind == TOKEN_WORD) {
        function.is_statement = true;
        targets = keyword.end;
        begin_statement(level, NULL);
    } else if (level->value >= 0 && level->value < MOST_TARGETS &&
               is_one_of(previous, "= , and or ")) {
        targets = level->first;
        function.target = (uint16_t)level->value;
    }
    function.targets = targets ? (uint32_t)(targets - scan->source->text) + 1 : 0;

    for (; token->kind != TOKEN_END && !is_one_of(*token, "( "); *token = token_after(scan, *token))
        function.extent.parameters += is_one_of(*token, ": ");
    /* For Lua, `function f` begins on the keyword's line, and all others at the parenthesis. */
    const bool begins_at_keyword = function.is_statement && !is_one_of(previous, "local ");
    function.extent.line = line_of(scan, begins_at_keyword ? keyword : *token);
    for (; token->kind != TOKEN_END && !is_one_of(*token, ") "); *token = token_after(scan, *token))
        function.extent.parameters += token->kind == TOKEN_WORD;

    if (!array_reserve(scan->functions, scan->capacity, scan->count + 1))
        return false;
    if (level->owner)
        scan->functions[level->owner - 1].extent.children++;
    scan->functions[scan->count++] = function;
    return open_level(scan, 0, scan->count);
}

static void close_level(struct text_scan *scan, struct token token)
{
    if (scan->level == scan->levels)
        return;
    const struct level closed = *scan->level--;
    if (closed.function) {
        struct source_function *function = &scan->functions[closed.function - 1];
        function->extent.last_line = line_of(scan, token);
        if (is_one_of(token_after(scan, token), "and or == ~= "))
            function->targets = 0;
    } else if (!closed.opener) {
        begin_statement(scan->level, NULL);
    }
}

static bool ends_operand(struct token token)
{
    return token.kind == TOKEN_SYMBOL
               ? is_one_of(token, ") ] } ... ")
               : token.kind != TOKEN_WORD || !is_one_of(token, "and or not ");
}

static bool take_token(struct text_scan *scan, struct token previous, struct token *token)
{
    struct level *level = scan->level;
    const bool is_word = token->kind == TOKEN_WORD;
    /* No operator joins a name to the operand before it, so a new statement begins there. */
    if (!level->first || (is_word && ends_operand(previous) && !is_one_of(*token, "and or end ")))
        begin_statement(level, token->start);
    if (is_word && is_one_of(*token, "function "))
        return open_function(scan, previous, token);
    if (is_one_of(*token, is_word ? "do if repeat " : "( [ { "))
        return open_level(scan, (char)(is_word ? 0 : *token->start), 0);
    if (is_one_of(*token, is_word ? "end until " : ") ] } "))
        close_level(scan, *token);
    else if (!is_word && is_one_of(*token, level->opener == '{' ? ", ; " : "; :: "))
        begin_statement(level, NULL);
    else if (!is_word && is_one_of(*token, level->value < 0 ? "= " : ", "))
        level->value++;
    return true;
}

struct source_function *source_names_index(const struct source *source, size_t *count)
{
    size_t offset = 0, length;
    const char *start = source_next_line(source, &offset, &length);
    *count = 0;
    if (!start)
        return NULL;
    struct text_scan scan = { source, source->text + source->length, start, .line = 1 };
    scan.level = scan.levels;
    struct token previous = { TOKEN_END, start, start };
    bool is_sound = true;
    for (struct token token =
             token_at(length > 0 && *start == '#' ? start + length : start, scan.end);
         is_sound && token.kind != TOKEN_END; token = token_after(&scan, previous)) {
        is_sound = take_token(&scan, previous, &token);
        previous = token;
    }
    *count = scan.count;
    return scan.functions;
}

static void append(char name[SNAPSHOT_NAME_SIZE], const char *before, struct token part,
                   const char *after)
{
    const size_t length = strlen(name), size = (size_t)(part.end - part.start);
    snprintf(name + length, SNAPSHOT_NAME_SIZE - length, "%s%.*s%s", before,
             (int)(size < SNAPSHOT_NAME_SIZE ? size : SNAPSHOT_NAME_SIZE), part.start, after);
}

/* Extends the name by `["key"]` or a last `[1]`. After any other index, the path starts afresh. */
static void append_index(char name[SNAPSHOT_NAME_SIZE], struct token key, const char *end)
{
    const struct token close = token_at(key.end, end);
    const size_t length = (size_t)(key.end - key.start);
    unsigned index = 0;
    for (const char *at = key.start; at < key.end && index <= LARGEST_NAMED_INDEX; at++)
        index = is_digit(*at) ? index * 10 + (unsigned)(*at - '0') : UINT16_MAX;
    if (is_one_of(close, "] ") && key.kind == TOKEN_STRING && *key.start != '[' &&
        !memchr(key.start, '\\', length))
        append(name, *name ? "." : "", (struct token){ key.kind, key.start + 1, key.end - 1 }, "");
    else if (is_one_of(close, "] ") && *name && index <= LARGEST_NAMED_INDEX &&
             is_one_of(token_at(close.end, end), ", = "))
        append(name, "[", key, "]");
    else
        *name = '\0';
}

void source_names_spell(const struct source *source, const struct source_function *function,
                        char name[SNAPSHOT_NAME_SIZE])
{
    *name = '\0';
    if (!function->targets)
        return;
    const char *start = source->text + function->targets - 1, *end = source->text + source->length;
    const char *separator = "";
    uint32_t target = 0;
    size_t depth = 0;
    for (struct token token = token_at(start, end); token.kind != TOKEN_END;
         token = token_at(token.end, end)) {
        if (depth == 0 && is_one_of(token, function->is_statement ? "( " : "= "))
            break;
        if (depth == 0 && is_one_of(token, ", ") && target++ == function->target)
            return;
        if (depth == 0 && is_one_of(token, "< ")) /* an attribute, such as <const> */
            token = token_at(token_at(token.end, end).end, end);
        else if (depth == 0 && is_one_of(token, "[ "))
            append_index(name, token_at(token.end, end), end);
        else if (depth == 0 && is_one_of(token, ". : "))
            separator = *token.start == '.' ? "." : ":";
        else if (depth == 0 && token.kind == TOKEN_WORD && !is_one_of(token, "_ENV "))
            append(name, *name ? separator : "", token, "");
        else if (depth == 0)
            *name = '\0';
        depth += is_one_of(token, "( [ { ");
        depth -= depth > 0 && is_one_of(token, ") ] } ");
    }
    if (target != function->target)
        *name = '\0';
}
