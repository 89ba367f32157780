#include "profile/catalog.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "profile/source_names.h"

enum {
    ALL_TEXTS = 64 << 20,
    LONGEST_LABEL = 40, /* bytes of a string chunk's first line */
    MOST_ON_LINE = 64,  /* functions on one line; more mean generated code, and are not named */
};

struct catalog_source {
    struct source source;
    bool is_indexed; /* the functions of its text are listed when first needed */
    struct source_function *functions;
    size_t function_count;
};

static const struct source marker_source = { .file = "[luatop]" };

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){ text, strlen(text) };
}

void catalog_clean(char *out, size_t size, struct bytes raw, const char *if_empty)
{
    for (; raw.length > 0 && raw.start[0] == ' '; raw.length--)
        raw.start++;
    while (raw.length > 0 && raw.start[raw.length - 1] == ' ')
        raw.length--;
    if (!text_clean(out, size, raw.start, raw.length))
        snprintf(out, size, "%s", if_empty);
}

static bool append_function(struct catalog *catalog, struct function function, struct bytes name)
{
    if (!array_reserve(catalog->functions, catalog->function_capacity, catalog->function_count + 1))
        return false;
    char clean[SNAPSHOT_NAME_SIZE];
    catalog_clean(clean, sizeof clean, name, "<anonymous>");
    function.name = strdup(clean);
    if (function.name)
        catalog->functions[catalog->function_count++] = function;
    return function.name != NULL;
}

static struct source *append_source(struct catalog *catalog, const char *file)
{
    if (!array_reserve(catalog->sources, catalog->source_capacity, catalog->source_count + 1))
        return NULL;
    struct catalog_source *added = calloc(1, sizeof *added);
    if (added)
        added->source.file = strdup(file);
    if (!added || !added->source.file) {
        free(added);
        return NULL;
    }
    catalog->sources[catalog->source_count++] = added;
    return &added->source;
}

bool catalog_add_marker(struct catalog *catalog, const char *name)
{
    const struct function marker = { .source = &marker_source, .kind = FUNCTION_MARKER };
    return append_function(catalog, marker, bytes_of(name));
}

bool catalog_init(struct catalog *catalog)
{
    static const char *const markers[FUNCTION_FIRST_REAL] = {
        [FUNCTION_ROOT] = "(root)",
        [FUNCTION_OTHER_PATHS] = "(other paths)",
        [FUNCTION_OTHER_FUNCTIONS] = "(other functions)",
    };
    *catalog = (struct catalog){ 0 };
    for (size_t i = 0; i < ARRAY_LENGTH(markers); i++)
        if (!catalog_add_marker(catalog, markers[i]))
            return false;
    return append_source(catalog, "[C]") && map_init(&catalog->functions_by_key) &&
           map_init(&catalog->sources_by_key) && map_init(&catalog->first_by_place);
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->function_count; i++)
        free((char *)catalog->functions[i].name);
    for (size_t i = 0; i < catalog->source_count; i++) {
        free((char *)catalog->sources[i]->source.file);
        free((char *)catalog->sources[i]->source.text);
        free(catalog->sources[i]->functions);
        free(catalog->sources[i]);
    }
    free(catalog->functions);
    free(catalog->sources);
    map_free(&catalog->functions_by_key);
    map_free(&catalog->sources_by_key);
    map_free(&catalog->first_by_place);
}

/* A profile is whole without its texts, so one past these limits is simply left out. */
static bool has_room(const struct catalog *catalog, uint64_t length)
{
    return length <= SOURCE_LARGEST_TEXT && catalog->text_bytes + length <= ALL_TEXTS;
}

static void keep_text(struct catalog *catalog, struct source *source, const char *text,
                      size_t length)
{
    source->text = text;
    source->length = length;
    catalog->text_bytes += length;
}

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* For a chunk that was loaded from a string, Lua's name for the chunk is the code itself. */
static bool is_code(struct bytes chunk)
{
    return chunk.length == 0 || (chunk.start[0] != '@' && chunk.start[0] != '=');
}

static void name_code(struct bytes code, char file[SNAPSHOT_FILE_SIZE])
{
    size_t start = 0;
    while (start < code.length && (unsigned char)code.start[start] <= ' ')
        start++;
    size_t end = start;
    while (end < code.length && !is_line_end(code.start[end]) && end - start < LONGEST_LABEL) {
        uint32_t character;
        end += text_decode(code.start + end, code.length - end, &character);
    }
    char label[2 * LONGEST_LABEL];
    snprintf(label, sizeof label, "[string \"%.*s%s\"]", (int)(end - start), code.start + start,
             end < code.length ? "..." : "");
    catalog_clean(file, SNAPSHOT_FILE_SIZE, bytes_of(label), "?");
}

void catalog_name_file(struct bytes chunk, char file[SNAPSHOT_FILE_SIZE])
{
    if (is_code(chunk))
        name_code(chunk, file);
    else
        catalog_clean(file, SNAPSHOT_FILE_SIZE, (struct bytes){ chunk.start + 1, chunk.length - 1 },
                      "?");
}

static void keep_code(struct catalog *catalog, struct source *source, struct bytes code)
{
    char *text = has_room(catalog, code.length) ? calloc(code.length + 1, 1) : NULL;
    if (text)
        keep_text(catalog, source, memcpy(text, code.start, code.length), code.length);
}

static void keep_file(struct catalog *catalog, struct source *source,
                      const struct source_description *file)
{
    char *text = file->path && has_room(catalog, file->version.size)
                     ? source_file_read(file->path, file->version)
                     : NULL;
    if (text && text[0] != '\x1b') /* not a precompiled chunk */
        keep_text(catalog, source, text, file->version.size);
    else
        free(text);
}

bool catalog_add_source(struct catalog *catalog, const struct source_description *source)
{
    char file[SNAPSHOT_FILE_SIZE];
    catalog_name_file(source->name, file);
    struct source *added = append_source(catalog, file);
    if (!added)
        return false;
    if (!is_code(source->name))
        keep_file(catalog, added, source);
    else if (!source->name_is_cut)
        keep_code(catalog, added, source->name);
    return !source->key ||
           map_put(&catalog->sources_by_key, source->key, (uint32_t)catalog->source_count - 1);
}

bool catalog_has_text(const struct catalog *catalog, uint32_t source)
{
    return catalog->sources[source]->source.text;
}

/* The functions of the text that start on a line. There are none on a line that has too many. */
static const struct source_function *functions_on_line(struct catalog_source *entry, uint32_t line,
                                                       size_t *count)
{
    if (!entry->is_indexed)
        entry->functions = source_names_index(&entry->source, &entry->function_count);
    entry->is_indexed = true;
    size_t first = 0;
    for (size_t last = entry->function_count; first < last;) {
        const size_t middle = first + (last - first) / 2;
        if (entry->functions[middle].extent.line < line)
            first = middle + 1;
        else
            last = middle;
    }
    for (*count = 0; first + *count < entry->function_count &&
                     entry->functions[first + *count].extent.line == line;) {
        if (++*count > MOST_ON_LINE) {
            *count = 0;
            break;
        }
    }
    return *count ? &entry->functions[first] : NULL;
}

static bool is_same_extent(struct vm_extent a, struct vm_extent b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

bool catalog_name_by_text(struct catalog *catalog, uint32_t source, struct vm_extent extent,
                          struct vm_extent first_child, char name[SNAPSHOT_NAME_SIZE])
{
    struct catalog_source *entry = catalog->sources[source];
    size_t count, matches = 0;
    const struct source_function *functions = functions_on_line(entry, extent.line, &count);
    for (size_t i = 0; i < count; i++)
        if (is_same_extent(functions[i].extent, extent) &&
            (extent.children == 0 || is_same_extent(functions[i + 1].extent, first_child)) &&
            matches++ == 0)
            source_names_spell(&entry->source, &functions[i], name);
    return matches == 1;
}

static bool differs_only_in_colon(struct bytes method, const char *spelled)
{
    const char *colon = memrchr(method.start, ':', method.length);
    const size_t at = (size_t)(colon - method.start);
    return strlen(spelled) == method.length && spelled[at] == '.' &&
           memcmp(spelled, method.start, at) == 0 &&
           memcmp(spelled + at + 1, colon + 1, method.length - at - 1) == 0;
}

/* For a function with no name or role of its own: the nearest one around it, or else its file. */
static void spell_by_maker(const struct catalog_source *entry,
                           const struct source_function *function, char name[SNAPSHOT_NAME_SIZE])
{
    for (*name = '\0'; !*name && function->parent;) {
        function = &entry->functions[function->parent - 1];
        source_names_spell(&entry->source, function, name);
    }
    const char *file = entry->source.file, *slash = strrchr(file, '/');
    if (!*name)
        snprintf(name, SNAPSHOT_NAME_SIZE, "%s",
                 *file == '[' ? "<main>"
                 : slash      ? slash + 1
                              : file);
    vm_role_of_closure(name);
}

/*
 * Whether the text has functions with this extent, and gives them all the same name. Unlike a call
 * site's name, that one does not depend on which call was seen first.
 */
static bool spell_by_text(struct catalog_source *entry, struct vm_extent extent,
                          char name[SNAPSHOT_NAME_SIZE])
{
    size_t count;
    const struct source_function *functions = functions_on_line(entry, extent.line, &count);
    *name = '\0';
    for (size_t i = 0; i < count; i++) {
        if (!is_same_extent(functions[i].extent, extent))
            continue;
        char spelled[SNAPSHOT_NAME_SIZE];
        source_names_spell(&entry->source, &functions[i], spelled);
        if (!*spelled)
            spell_by_maker(entry, &functions[i], spelled);
        if (*name && strcmp(name, spelled) != 0)
            return false;
        memcpy(name, spelled, sizeof spelled);
    }
    return *name;
}

/* Whether the source's text has a better name than the description. */
static bool respell(struct catalog *catalog, const struct function_description *function,
                    char spelled[SNAPSHOT_NAME_SIZE])
{
    const struct bytes name = function->name;
    struct catalog_source *entry = catalog->sources[function->source];
    if (function->name_origin == NAME_FINAL)
        return false;
    /* Bytecode shows a <const> variable as its value, so an argument's role may differ there. */
    if (function->name_origin == NAME_STOPGAP || memchr(name.start, '(', name.length))
        return spell_by_text(entry, function->extent, spelled);
    if (!memchr(name.start, ':', name.length))
        return false;
    size_t count;
    const struct source_function *functions =
        functions_on_line(entry, function->extent.line, &count);
    for (size_t i = 0; i < count; i++) {
        source_names_spell(&entry->source, &functions[i], spelled);
        if (differs_only_in_colon(name, spelled))
            return true;
    }
    return false;
}

/* What all versions of Lua agree on. One text may be two sources, if it is newer than a process. */
static uint64_t place_of(const struct source *source, struct vm_extent extent, struct bytes name)
{
    const size_t place[] = { source->length, extent.line, extent.last_line, extent.parameters };
    const uint64_t file = hash_bytes(0, source->file, strlen(source->file));
    return hash_bytes(hash_bytes(file, place, sizeof place), name.start, name.length);
}

/* 0 without memory. Nameless C functions have nothing to be known by. */
static uint32_t find_or_append(struct catalog *catalog, struct function function, struct bytes name,
                               const struct function_description *description)
{
    const uint64_t place = place_of(function.source, description->extent, name);
    const uint32_t first = map_get(&catalog->first_by_place, place);
    const uint32_t version = 1U << description->version;
    if (first && !(first & version) && (name.length > 0 || function.kind == FUNCTION_LUA))
        return map_put(&catalog->first_by_place, place, first | version) ? first >> VM_VERSION_COUNT
                                                                         : 0;
    const uint32_t index = (uint32_t)catalog->function_count;
    return (first ||
            map_put(&catalog->first_by_place, place, index << VM_VERSION_COUNT | version)) &&
                   append_function(catalog, function, name)
               ? index
               : 0;
}

uint32_t catalog_add_function(struct catalog *catalog,
                              const struct function_description *description)
{
    struct function function = { .source = &catalog->sources[description->source]->source,
                                 .kind = FUNCTION_C };
    struct bytes name = description->name;
    char spelled[SNAPSHOT_NAME_SIZE];
    if (description->source != 0) {
        function.kind = FUNCTION_LUA;
        function.line = description->extent.line;
        function.last_line = description->extent.last_line;
        if (function.line == 0)
            name = bytes_of("<main>");
        else if (respell(catalog, description, spelled))
            name = bytes_of(spelled);
    }
    const uint32_t index = find_or_append(catalog, function, name, description);
    return index && (!description->key ||
                     map_put(&catalog->functions_by_key, description->key, index))
               ? index
               : 0;
}
