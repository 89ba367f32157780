#include "profile/catalog.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/source_names.h"

enum {
    ALL_TEXTS = 64 << 20,
    LONGEST_LABEL = 40,  /* bytes of a string chunk's first line */
    LONGEST_LINE = 2048, /* to read names from; a longer one is generated code */
};

_Static_assert((int)FUNCTION_ID_EXCESS == FUNCTION_OTHER_FUNCTIONS &&
                   (int)FUNCTION_ID_FIRST == FUNCTION_FIRST_REAL,
               "an id in a record is an index in a snapshot");

struct catalog_source {
    struct source source;
    uint32_t *line_starts; /* made when first needed */
    size_t line_count, line_capacity;
};

static const struct source marker_source = { .file = "[luatop]" };

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){ text, strlen(text) };
}

static char *cleaned(struct bytes raw, size_t size, const char *if_empty)
{
    for (; raw.length > 0 && raw.start[0] == ' '; raw.length--)
        raw.start++;
    while (raw.length > 0 && raw.start[raw.length - 1] == ' ')
        raw.length--;
    char clean[SNAPSHOT_FILE_SIZE];
    return strdup(text_clean(clean, size, raw.start, raw.length) ? clean : if_empty);
}

static bool append_function(struct catalog *catalog, struct function function, struct bytes name)
{
    if (!array_reserve(catalog->functions, catalog->function_capacity, catalog->function_count + 1))
        return false;
    function.name = cleaned(name, SNAPSHOT_NAME_SIZE, "<anonymous>");
    if (function.name)
        catalog->functions[catalog->function_count++] = function;
    return function.name != NULL;
}

static struct source *append_source(struct catalog *catalog, struct bytes file)
{
    if (!array_reserve(catalog->sources, catalog->source_capacity, catalog->source_count + 1))
        return NULL;
    struct catalog_source *added = calloc(1, sizeof *added);
    if (added)
        added->source.file = cleaned(file, SNAPSHOT_FILE_SIZE, "?");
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
    return append_source(catalog, bytes_of("[C]")) != NULL;
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->function_count; i++)
        free((char *)catalog->functions[i].name);
    for (size_t i = 0; i < catalog->source_count; i++) {
        free((char *)catalog->sources[i]->source.file);
        free((char *)catalog->sources[i]->source.text);
        free(catalog->sources[i]->line_starts);
        free(catalog->sources[i]);
    }
    free(catalog->functions);
    free(catalog->sources);
}

/* NULL past the limits, or without memory: a profile is whole without its texts. */
static char *allocate_text(const struct catalog *catalog, uint64_t length)
{
    const bool fits = length <= SOURCE_LARGEST_TEXT && catalog->text_bytes + length <= ALL_TEXTS;
    return fits ? calloc(length + 1, 1) : NULL;
}

static void keep_text(struct catalog *catalog, struct source *source, const char *text,
                      size_t length)
{
    source->text = text;
    source->length = length;
    catalog->text_bytes += length;
}

static bool is_same_version(const struct stat *file, const struct source_message *message)
{
    return S_ISREG(file->st_mode) && (uint64_t)file->st_size == message->file_size &&
           clock_timespec_ns(file->st_mtim) == message->file_modified_ns;
}

static void read_text(struct catalog *catalog, struct source *source,
                      const struct source_message *message, struct bytes name, struct bytes folder)
{
    const bool relative = message->folder_is_root || (name.length > 0 && name.start[0] != '/');
    char path[2 * SNAPSHOT_FILE_SIZE];
    snprintf(path, sizeof path, "%.*s%s%.*s", relative ? (int)folder.length : 0, folder.start,
             relative ? "/" : "", (int)name.length, name.start);
    /* Looked at before it is opened, since opening a pipe or a device has effects. */
    struct stat file;
    if (stat(path, &file) != 0 || !is_same_version(&file, message))
        return;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    char *text = allocate_text(catalog, message->file_size);
    if (text && read(fd, text, message->file_size) == file.st_size && fstat(fd, &file) == 0 &&
        is_same_version(&file, message) && text[0] != '\x1b' /* not a precompiled chunk */ &&
        (!message->text_hash || message->text_hash == source_text_hash(text, message->file_size)))
        keep_text(catalog, source, text, message->file_size);
    else
        free(text);
    close(fd);
}

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* A chunk that was loaded from a string is its own name. */
static bool add_string_source(struct catalog *catalog, struct bytes code, bool is_cut)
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

    struct source *source = append_source(catalog, bytes_of(label));
    char *text = source && !is_cut ? allocate_text(catalog, code.length) : NULL;
    if (text)
        keep_text(catalog, source, memcpy(text, code.start, code.length), code.length);
    return source != NULL;
}

bool catalog_add_source(struct catalog *catalog, const struct source_message *message,
                        struct bytes name, struct bytes folder)
{
    if (name.length == 0 || (name.start[0] != '@' && name.start[0] != '='))
        return add_string_source(catalog, name, message->name_is_cut);
    const struct bytes file = { name.start + 1, name.length - 1 };
    struct source *source = append_source(catalog, file);
    if (source && message->file_found)
        read_text(catalog, source, message, file, folder);
    return source != NULL;
}

static bool index_lines(struct catalog_source *entry)
{
    size_t offset = 0, length;
    for (const char *line; (line = source_next_line(&entry->source, &offset, &length));) {
        if (!array_reserve(entry->line_starts, entry->line_capacity, entry->line_count + 1))
            return false;
        entry->line_starts[entry->line_count++] = (uint32_t)(line - entry->source.text);
    }
    return true;
}

/* Empty where there is none to read. */
static struct source_names line_of(struct catalog_source *entry, uint32_t line)
{
    if (entry->line_count == 0 && !index_lines(entry))
        entry->line_count = 0;
    if (line == 0 || line > entry->line_count)
        return (struct source_names){ 0 };
    const size_t start = entry->line_starts[line - 1];
    const size_t end = line < entry->line_count ? entry->line_starts[line] : entry->source.length;
    const char *text = entry->source.text;
    return (struct source_names){ text + start,
                                  text + (end - start <= LONGEST_LINE ? end : start) };
}

static bool differs_only_in_colon(struct bytes method, const char *spelled)
{
    const char *colon = memchr(method.start, ':', method.length);
    const size_t at = (size_t)(colon - method.start);
    return strlen(spelled) == method.length && spelled[at] == '.' &&
           memcmp(spelled, method.start, at) == 0 &&
           memcmp(spelled + at + 1, colon + 1, method.length - at - 1) == 0;
}

/* Whether the source has a better name than the collector found. */
static bool respell(struct catalog_source *source, const struct function_message *message,
                    struct bytes name, char spelled[SNAPSHOT_NAME_SIZE])
{
    if (message->name_origin == NAME_STOPGAP) {
        struct source_names line = line_of(source, message->line);
        char rival[SNAPSHOT_NAME_SIZE];
        return source_names_next(&line, spelled) && *spelled && !source_names_next(&line, rival);
    }
    if (message->name_origin != NAME_FROM_DEFINITION || !memchr(name.start, ':', name.length))
        return false;
    for (struct source_names line = line_of(source, message->line);
         source_names_next(&line, spelled);)
        if (differs_only_in_colon(name, spelled))
            return true;
    return false;
}

bool catalog_add_function(struct catalog *catalog, const struct function_message *message,
                          struct bytes name)
{
    struct catalog_source *source = catalog->sources[message->source];
    if (message->source == SOURCE_ID_C)
        return append_function(
            catalog, (struct function){ .source = &source->source, .kind = FUNCTION_C }, name);

    char spelled[SNAPSHOT_NAME_SIZE];
    if (message->line == 0)
        name = bytes_of("<main>");
    else if (respell(source, message, name, spelled))
        name = bytes_of(spelled);
    const struct function function = {
        .source = &source->source,
        .line = message->line,
        .last_line = message->last_line,
        .kind = FUNCTION_LUA,
    };
    return append_function(catalog, function, name);
}
