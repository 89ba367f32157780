#include "export/labels.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"

enum {
    LONGEST_FILE = 120,
    LABEL_SIZE = SNAPSHOT_NAME_SIZE + LONGEST_FILE + 40,
};

static void compose(char out[LABEL_SIZE], const struct function *function, uint32_t namesakes)
{
    char ordinal[16] = "";
    if (namesakes)
        snprintf(ordinal, sizeof ordinal, " #%" PRIu32, namesakes + 1);

    if (function->kind == FUNCTION_LUA) {
        /* A long path keeps its end, which says the most. It is cut between characters. */
        const char *file = function->source->file;
        const size_t length = strlen(file);
        const char *tail = length > LONGEST_FILE ? file + length - LONGEST_FILE : file;
        while ((*tail & 0xC0) == 0x80)
            tail++;
        snprintf(out, LABEL_SIZE, "%s (%s%s:%" PRIu32 "%s)", function->name,
                 tail == file ? "" : "...", tail, function->line, ordinal);
    } else if (function->kind == FUNCTION_C) {
        snprintf(out, LABEL_SIZE, "%s [C%s]", function->name, ordinal);
    } else {
        snprintf(out, LABEL_SIZE, "%.*s%s)", (int)strlen(function->name) - 1, function->name,
                 ordinal);
    }
}

static bool fill(struct label *labels, const struct snapshot *snapshot, struct map *uses)
{
    for (size_t i = 0; i < snapshot->function_count; i++) {
        char text[LABEL_SIZE];
        compose(text, &snapshot->functions[i], 0);
        const uint64_t key = hash_text(text);
        labels[i].namesakes = map_get(uses, key);
        if (labels[i].namesakes)
            compose(text, &snapshot->functions[i], labels[i].namesakes);
        labels[i].text = strdup(text);
        if (!labels[i].text || !map_put(uses, key, labels[i].namesakes + 1))
            return false;
    }
    return true;
}

/* The array ends with a label that has no text. */
struct label *labels_build(const struct snapshot *snapshot)
{
    struct label *labels = calloc(snapshot->function_count + 1, sizeof *labels);
    struct map uses;
    const bool filled = map_init(&uses) && labels && fill(labels, snapshot, &uses);
    map_free(&uses);
    if (filled)
        return labels;
    labels_free(labels);
    return NULL;
}

void labels_free(struct label *labels)
{
    for (struct label *label = labels; label && label->text; label++)
        free(label->text);
    free(labels);
}

uint32_t labels_first_line(const struct function *function)
{
    if (function->kind != FUNCTION_LUA)
        return 0;
    return function->line ? function->line : 1;
}
