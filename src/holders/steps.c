#include "holders/steps.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

const struct step_form step_forms[STEP_COUNT] = {
    [STEP_FIELD] = { "", 4, HOLDER_FIELD, false },
    [STEP_GLOBAL] = { "_G", 4, HOLDER_GLOBAL, false },
    [STEP_MODULE] = { "package.loaded", 7, HOLDER_MODULE, false },
    [STEP_LOCAL] = { "", 5, HOLDER_LOCAL, false },
    [STEP_COROUTINE_LOCAL] = { "", 14, HOLDER_LOCAL, false },
    [STEP_UPVALUE] = { "", 8, HOLDER_UPVALUE, false },
    [STEP_ELEMENT] = { "[*]", 5, HOLDER_ELEMENTS, false },
    [STEP_KEY] = { "(keys)", 12, HOLDER_ELEMENTS, false },
    [STEP_STRING_KEY] = { NULL, 40, HOLDER_OTHER, true },
    [STEP_WEAK_ENTRY] = { "(weak entry)", 16, HOLDER_OTHER, false },
    [STEP_METATABLE] = { "(metatable)", 12, HOLDER_OTHER, false },
    [STEP_ENVIRONMENT] = { "(environment)", 16, HOLDER_OTHER, false },
    [STEP_USER_VALUE] = { "(user value)", 12, HOLDER_OTHER, false },
    [STEP_UNNAMED_UPVALUE] = { "(upvalues)", 14, HOLDER_OTHER, false },
    [STEP_CONTENT] = { NULL, 1, HOLDER_OTHER, false },
    [STEP_TEMPORARY] = { "(temporaries)", 44, HOLDER_OTHER, false },
    [STEP_PART] = { NULL, 40, HOLDER_OTHER, true },
    [STEP_GLOBALS] = { "_G", 1, HOLDER_GLOBAL, false },
    [STEP_MODULES] = { "package.loaded", 1, HOLDER_OTHER, false },
    [STEP_REGISTRY] = { "(registry)", 20, HOLDER_OTHER, false },
    [STEP_MAIN_THREAD] = { "(main thread)", 20, HOLDER_OTHER, false },
    [STEP_RUNNING_THREAD] = { "(running coroutine)", 20, HOLDER_OTHER, false },
    [STEP_TYPE_METATABLE] = { "(metatables of types)", 20, HOLDER_OTHER, false },
    [STEP_STRING_TABLE] = { "(string table)", 20, HOLDER_OTHER, false },
    [STEP_FINALIZING] = { "(awaiting finalization)", 20, HOLDER_OTHER, false },
    [STEP_OWN] = { "(luatop)", 1, HOLDER_OTHER, false },
    [STEP_ANY_GLOBAL] = { "_G[*]", 6, HOLDER_ELEMENTS, false },
    [STEP_ANY_MODULE] = { "package.loaded[*]", 9, HOLDER_ELEMENTS, false },
};

uint64_t steps_hash(const struct graph *graph, struct reference reference)
{
    if (!graph_has_name(reference))
        return reference.step;
    return graph->names[reference.name].hash + reference.step;
}

static bool is_identifier(const char *bytes, size_t length)
{
    static const char *const keywords[] = {
        "and",      "break",  "do",   "else", "elseif", "end",   "false", "for",
        "function", "goto",   "if",   "in",   "local",  "nil",   "not",   "or",
        "repeat",   "return", "then", "true", "until",  "while",
    };
    for (size_t i = 0; i < length; i++) {
        const unsigned char byte = (unsigned char)bytes[i];
        if (!isascii(byte) || !(byte == '_' || isalpha(byte) || (i > 0 && isdigit(byte))))
            return false;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(keywords); i++)
        if (strlen(keywords[i]) == length && memcmp(keywords[i], bytes, length) == 0)
            return false;
    return length > 0;
}

/* Writes up to four bytes for each, as a literal of any Lua has them, and returns their end. */
static char *escape(char *out, const char *bytes, size_t length)
{
    for (const char *end = bytes + length; bytes < end;) {
        uint32_t character;
        char clean[16];
        const size_t taken = text_decode(bytes, (size_t)(end - bytes), &character);
        const bool is_plain =
            character != TEXT_REPLACEMENT && text_clean(clean, sizeof clean, bytes, taken) == taken;
        if (character == '"' || character == '\\')
            *out++ = '\\';
        for (size_t i = 0; i < taken; i++, bytes++)
            if (is_plain)
                *out++ = *bytes;
            else
                out += snprintf(out, sizeof "\\255", "\\%03u", (unsigned char)*bytes);
    }
    return out;
}

void steps_spell(const struct graph *graph, struct reference reference, char text[STEPS_TEXT_SIZE])
{
    const char *table = step_forms[reference.step].text;
    if (!graph_has_name(reference)) {
        snprintf(text, STEPS_TEXT_SIZE, "%s", table);
        return;
    }
    const struct graph_name *name = &graph->names[reference.name];
    const char *bytes = graph->name_bytes + name->offset;
    if (!name->is_cut && is_identifier(bytes, name->length)) {
        const bool is_module = reference.step == STEP_MODULE;
        snprintf(text, STEPS_TEXT_SIZE, "%s%s%.*s", is_module ? table : "", is_module ? "." : "",
                 name->length, bytes);
        return;
    }
    char *end = escape(stpcpy(stpcpy(text, table), "[\""), bytes, name->length);
    stpcpy(end, name->is_cut ? "...\"]" : "\"]");
}
