/*
 * This is no full parser. It follows the nesting of blocks and brackets, and notes for each level
 * where the present statement or table field began and which of its values is being read. A
 * function that ends a value is named by the variable at the same place before the equals sign,
 * and one that ends an argument by the operand before the parenthesis.
 */
#include "profile/source_names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

_Static_assert((int)SNAPSHOT_NAME_SIZE == (int)VM_NAME_SIZE, "both routes cut a name alike");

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
    char opener;         /* the bracket, or 0 */
    const char *first;   /* where its statement or field began; NULL before that */
    int value;           /* the index of the value being read; -1 before the equals sign */
    size_t function;     /* for a body, its index plus 1; otherwise 0 */
    size_t owner;        /* likewise for the innermost body at or around this level */
    const char *operand; /* where its latest operand, such as a.b(c).d, began */
    bool operand_begins_value;
    const char *arguments; /* for the parentheses of a call, the opening one */
    size_t sole_argument;  /* like `function`, for one that is all that is in these parentheses */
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
    if (token.kind == TOKEN_END || token.kind == TOKEN_STRING)
        return false;
    for (const char *at = choices; (at = strchr(at, *token.start)); at++)
        if ((at == choices || at[-1] == ' ') && strncmp(at, token.start, length) == 0 &&
            at[length] == ' ')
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
    *++scan->level = (struct level){ opener, .value = -1, .function = function, .owner = owner };
    return true;
}

static uint32_t offset_of(const struct text_scan *scan, const char *place)
{
    return place ? (uint32_t)(place - scan->source->text) + 1 : 0;
}

static void assign(const struct text_scan *scan, const struct level *level,
                   struct source_function *function)
{
    if (level->value >= 0 && level->value < MOST_TARGETS) {
        function->targets = offset_of(scan, level->first);
        function->target = (uint16_t)level->value;
    }
}

/* Reads from `function` to the end of the parameters, where it leaves `token`. */
static bool open_function(struct text_scan *scan, struct token previous, struct token *token)
{
    struct level *level = scan->level;
    const struct token keyword = *token;
    struct source_function function = { .parent = (uint32_t)level->owner };
    if (token_after(scan, keyword).kind == TOKEN_WORD) {
        function.is_statement = true;
        function.targets = offset_of(scan, keyword.end);
        begin_statement(level, NULL);
    } else if (level->arguments && is_one_of(previous, "( , and or ")) {
        function.callee = offset_of(scan, level[-1].operand);
        function.arguments = offset_of(scan, level->arguments);
        level->sole_argument = previous.start == level->arguments ? scan->count + 1 : 0;
    } else if (is_one_of(previous, "= , and or ")) {
        assign(scan, level, &function);
    }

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
        const struct token next = token_after(scan, token);
        if (is_one_of(next, "and or == ~= "))
            function->targets = function->callee = 0;
        if (!is_one_of(next, ") "))
            scan->level->sole_argument = 0;
    } else if (closed.sole_argument) {
        const struct token next = token_after(scan, token);
        if (scan->level->operand_begins_value && next.kind != TOKEN_STRING &&
            !is_one_of(next, "and or == ~= ( [ { . : "))
            assign(scan, scan->level, &scan->functions[closed.sole_argument - 1]);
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

/* Whether a parenthesis after this token begins the arguments of a call. */
static bool can_be_called(struct token token)
{
    return ends_operand(token) &&
           !is_one_of(token, "return if elseif while until in then else do repeat end ");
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
    const bool is_parenthesis = *token->start == '(';
    const bool is_call = is_parenthesis && level->operand && can_be_called(previous);
    if (is_word ? !is_one_of(previous, ". : ") : is_parenthesis && !is_call) {
        level->operand = token->start;
        level->operand_begins_value = is_one_of(previous, "= , and or ");
    }
    if (is_parenthesis) {
        const bool is_open = open_level(scan, '(', 0);
        scan->level->arguments = is_open && is_call ? token->start : NULL;
        return is_open;
    }
    if (is_one_of(*token, is_word ? "do if repeat " : "[ { "))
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

/* Spells path number `wanted` of a list that ends at `end`, or at one of the tokens in `stops`. */
static void spell_path(const char *start, const char *end, const char *stops, uint32_t wanted,
                       char name[SNAPSHOT_NAME_SIZE])
{
    *name = '\0';
    const char *separator = "";
    uint32_t target = 0;
    size_t depth = 0;
    for (struct token token = token_at(start, end); token.kind != TOKEN_END;
         token = token_at(token.end, end)) {
        if (depth == 0 && is_one_of(token, stops))
            break;
        if (depth == 0 && is_one_of(token, ", ") && target++ == wanted)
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
    if (target != wanted)
        *name = '\0';
}

/* Reads at most `most` digits, and moves `at` past them. */
static uint32_t read_digits(const char **at, const char *end, uint32_t base, int most)
{
    uint32_t value = 0;
    for (; most > 0 && *at < end && (base == 16 ? isxdigit((unsigned char)**at) : is_digit(**at));
         most--, ++*at)
        value = value * base + (uint32_t)(is_digit(**at) ? **at - '0' : (**at | ' ') - 'a' + 10);
    return value;
}

static char *put_utf8(char *out, uint32_t code)
{
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(more ? 0xFF80 >> more | code >> 6 * more : code);
    for (int i = more - 1; i >= 0; i--)
        *out++ = (char)(0x80 | (code >> 6 * i & 0x3F));
    return out;
}

/* Writes at most 4 bytes for the escape after a backslash, and moves `at` past it. */
static char *put_escape(char *out, const char **at, const char *end)
{
    static const char letters[] = "abfnrtv", controls[] = "\a\b\f\n\r\t\v";
    if (is_digit(**at)) {
        *out = (char)read_digits(at, end, 10, 3);
        return out + 1;
    }
    const char kind = *(*at)++, *letter = strchr(letters, kind);
    if (kind == 'z') {
        while (*at < end && (unsigned char)**at <= ' ')
            ++*at;
        return out;
    }
    if (kind == 'u') {
        *at += *at < end; /* the braces */
        out = put_utf8(out, read_digits(at, end, 16, 8));
        *at += *at < end;
        return out;
    }
    *out = (char)(kind == 'x' ? (int)read_digits(at, end, 16, 2)
                  : letter    ? controls[letter - letters]
                              : kind);
    return out + 1;
}

/* The start of a string's value. The token must be closed. */
static void read_label(struct token string, char label[VM_LABEL_SIZE])
{
    const ptrdiff_t level = bracket_level(string.start, string.end, '[');
    const char *at = string.start + level + 2, *end = string.end - level - 2;
    if (level >= 0 && at < end && (*at == '\n' || *at == '\r'))
        at += 1 + (at[0] + at[1] == '\n' + '\r');
    char value[VM_LABEL_SIZE + 4], *out = value;
    while (at < end && out < value + VM_LABEL_SIZE) {
        const char byte = *at++;
        if (byte == '\\' && level < 0 && at < end)
            out = put_escape(out, &at, end);
        else
            *out++ = byte;
    }
    snprintf(label, VM_LABEL_SIZE, "%.*s", (int)(out - value), value);
}

void source_names_spell(const struct source *source, const struct source_function *function,
                        char name[SNAPSHOT_NAME_SIZE])
{
    const char *text = source->text, *end = text + source->length;
    char callee[SNAPSHOT_NAME_SIZE] = "";
    *name = '\0';
    if (function->callee)
        spell_path(text + function->callee - 1, text + function->arguments - 1, "", 0, callee);
    if (function->targets && (!function->arguments || vm_makes_coroutine(callee)))
        spell_path(text + function->targets - 1, end, function->is_statement ? "( " : "= ",
                   function->target, name);
    if (*name || !*callee)
        return;
    const struct token first = token_at(text + function->arguments, end);
    const bool has_label = first.kind == TOKEN_STRING && is_one_of(token_at(first.end, end), ", ");
    char label[VM_LABEL_SIZE];
    if (has_label)
        read_label(first, label);
    memcpy(name, callee, sizeof callee);
    vm_role_of_argument(name, has_label ? label : NULL);
}
