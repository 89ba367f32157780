#include "analysis/renames.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/map.h"
#include "base/sort.h"

struct rename {
    const char *old, *new;
};

/* What may show that two files are the same, the strongest first. */
enum file_clue {
    CLUE_TEXT,
    CLUE_FOLDER_AND_NAME,
    CLUE_NAME,
    CLUE_NONE,
    CLUE_COUNT,
};

struct profiled_file {
    const struct source *source;
    bool in_base;
    uint64_t clue;
};

const char *renames_plain_name(const struct source *source)
{
    return strncmp(source->file, "./", 2) == 0 ? source->file + 2 : source->file;
}

uint64_t renames_hash_line(const char *line, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] > ' ')
            hash = hash_word(hash, (unsigned char)line[i]);
    return hash;
}

/* Consecutive functions mostly share a source. keep_unmatched drops the other repeats. */
static size_t list_files(struct profiled_file *out, const struct snapshot *snapshot, bool in_base)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (function_has_row(function) && (count == 0 || out[count - 1].source != function->source))
            out[count++] = (struct profiled_file){ function->source, in_base, 0 };
    }
    return count;
}

static int by_name(const void *left, const void *right)
{
    const struct profiled_file *a = left, *b = right;
    return a->source == b->source
               ? 0
               : strcmp(renames_plain_name(a->source), renames_plain_name(b->source));
}

/* Keeps one file of each name that only one profile has, if its text is known. */
static size_t keep_unmatched(struct profiled_file *files, size_t count)
{
    qsort(files, count, sizeof *files, by_name);
    size_t kept = 0;
    for (size_t start = 0, end; start < count; start = end) {
        bool is_in_both = false;
        for (end = start + 1; end < count && by_name(&files[start], &files[end]) == 0; end++)
            is_in_both |= files[end].in_base != files[start].in_base;
        if (!is_in_both && files[start].source->text)
            files[kept++] = files[start];
    }
    return kept;
}

static uint64_t hash_path_end(const char *path, unsigned parts)
{
    const char *start = strchr(path, '\0');
    while (start > path && (start[-1] != '/' || --parts > 0))
        start--;
    return hash_text(start);
}

static uint64_t read_clue(const struct source *source, enum file_clue clue)
{
    if (clue == CLUE_TEXT)
        return hash_bytes(0, source->text, source->length);
    return clue == CLUE_NONE ? 0 : hash_path_end(source->file, clue == CLUE_NAME ? 1 : 2);
}

static int by_clue(const void *left, const void *right)
{
    const struct profiled_file *a = left, *b = right;
    return a->clue != b->clue ? sort_compare(a->clue, b->clue) : b->in_base - a->in_base;
}

/* Counts the distinct lines of a source, and marks them in `seen`. False when memory runs out. */
static bool mark_lines(struct map *seen, const struct source *source, uint32_t mark, size_t *lines)
{
    size_t offset = 0, length;
    for (const char *line; (line = source_next_line(source, &offset, &length));) {
        const uint64_t hash = renames_hash_line(line, length);
        if (!hash || map_get(seen, hash) == mark)
            continue;
        if (!map_put(seen, hash, mark))
            return false;
        ++*lines;
    }
    return true;
}

/* Pairs two files if half their lines are common. False when memory runs out. */
static bool pair_if_alike(struct renames *renames, const struct source *old,
                          const struct source *new)
{
    struct map seen;
    size_t old_lines = 0, new_lines = 0;
    const bool is_counted = map_init(&seen) && mark_lines(&seen, old, 1, &old_lines) &&
                            mark_lines(&seen, new, 2, &new_lines);
    const size_t common = old_lines + new_lines - seen.count;
    if (is_counted && common * 2 >= MAX(old_lines, new_lines))
        renames->items[renames->count++] =
            (struct rename){ renames_plain_name(old), renames_plain_name(new) };
    map_free(&seen);
    return is_counted;
}

/* Leaves the files that it has not paired. False when memory runs out. */
static bool pair_off(struct renames *renames, struct profiled_file *files, size_t *count,
                     enum file_clue clue)
{
    for (size_t i = 0; i < *count; i++)
        files[i].clue = read_clue(files[i].source, clue);
    qsort(files, *count, sizeof *files, by_clue);
    size_t left = 0;
    for (size_t start = 0, size; start < *count; start += size) {
        const struct profiled_file *group = &files[start];
        for (size = 1; start + size < *count && group[size].clue == group->clue;)
            size++;
        const size_t paired = renames->count;
        if (size == 2 && group[0].in_base && !group[1].in_base &&
            !pair_if_alike(renames, group[0].source, group[1].source))
            return false;
        if (renames->count == paired) {
            memmove(&files[left], group, size * sizeof *group);
            left += size;
        }
    }
    *count = left;
    return true;
}

static int by_old_name(const void *left, const void *right)
{
    return strcmp(((const struct rename *)left)->old, ((const struct rename *)right)->old);
}

bool renames_find(struct renames *renames, const struct snapshot *base, const struct snapshot *now)
{
    *renames = (struct renames){ 0 };
    struct profiled_file *files = calloc(base->function_count + now->function_count, sizeof *files);
    if (!files)
        return false;
    size_t count = list_files(files, base, true);
    count = keep_unmatched(files, count + list_files(files + count, now, false));
    renames->items = calloc(count / 2 + 1, sizeof *renames->items);
    bool has_memory = renames->items;
    for (enum file_clue clue = 0; has_memory && clue < CLUE_COUNT; clue++)
        has_memory = pair_off(renames, files, &count, clue);
    free(files);
    if (has_memory)
        qsort(renames->items, renames->count, sizeof *renames->items, by_old_name);
    return has_memory;
}

void renames_free(struct renames *renames)
{
    free(renames->items);
}

const char *renames_common_name(const struct renames *renames, const struct source *source)
{
    const struct rename key = { .old = renames_plain_name(source) };
    const struct rename *found =
        bsearch(&key, renames->items, renames->count, sizeof key, by_old_name);
    return found ? found->new : key.old;
}
