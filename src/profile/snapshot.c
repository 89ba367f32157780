#include "profile/snapshot.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    free(snapshot->functions);
    free(snapshot->nodes);
    free(snapshot->stack);
    free(snapshot->timeline);
    free(snapshot->lines);
    free(snapshot->path_lines);
    free(snapshot->opcodes);
    free(snapshot->pairs);
    free(snapshot->node_memory);
    free(snapshot->node_samples);
    free(snapshot->storage);
    free(snapshot);
}

const char *snapshot_notice_text(enum notice notice)
{
    switch (notice) {
    case NOTICE_FUNCTIONS_FULL:
        return "too many functions: the excess is gathered in (other functions)";
    case NOTICE_TREE_FULL:
        return "too many call paths: the excess is in (other paths); the table is exact";
    case NOTICE_HOOK_LOST:
        return "the hook was replaced: what ran without it is not counted";
    case NOTICE_DAMAGED:
        return "the script's process damaged the event stream: counting stopped there";
    case NOTICE_NO_MEMORY:
        return "out of memory: counting stopped there";
    case NOTICE_CODE_FULL:
        return "too much code: some lines or opcodes are not counted; the table is exact";
    case NOTICE_UNCOVERED:
        return "not covered: Lua states or workers that ran beside the profiled one";
    case NOTICE_NO_LUA:
        return "nothing was profiled: luatop saw no Lua 5.4 code run";
    case NOTICE_UNSUPPORTED_LUA:
        return "not covered: a version or build of Lua that luatop cannot profile";
    case NOTICE_MANY_DISCARDED:
        return "over a tenth of the samples were discarded: the shares may be wrong";
    case NOTICE_THREADS_MISSED:
        return "not covered: threads that luatop lacked the resources to sample";
    case NOTICE_END:
        break;
    }
    return "";
}

const char *snapshot_content_option(enum content content)
{
    switch (content) {
    case CONTENT_LINES:
        return "--mode lines";
    case CONTENT_OPCODES:
        return "--mode opcodes";
    case CONTENT_MEMORY:
        return "--memory";
    case CONTENT_SAMPLES:
        return "--mode sample";
    }
    return "";
}

bool function_has_row(const struct function *function)
{
    return function->metrics[METRIC_CALLS] || function->metrics[METRIC_INCL] ||
           function->on_stack || function->metrics[METRIC_SAMPLES] ||
           function->metrics[METRIC_ALLOC] || function->metrics[METRIC_LIVE];
}

size_t snapshot_row_count(const struct snapshot *snapshot)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        count += function_has_row(&snapshot->functions[i]);
    return count;
}

const char *function_position(const struct function *function, char out[SNAPSHOT_POSITION_SIZE])
{
    if (function->kind == FUNCTION_LUA)
        snprintf(out, SNAPSHOT_POSITION_SIZE, "%s:%" PRIu32, function->source->file,
                 function->line);
    else
        snprintf(out, SNAPSHOT_POSITION_SIZE, "%s", function->source->file);
    return out;
}

static bool ends_line(const struct source *source, size_t at)
{
    return at < source->length && (source->text[at] == '\n' || source->text[at] == '\r');
}

const char *source_next_line(const struct source *source, size_t *offset, size_t *length)
{
    static const char mark[] = "\xEF\xBB\xBF";
    if (!source->text || *offset >= source->length)
        return NULL;
    size_t start = *offset;
    if (start == 0 && source->length >= strlen(mark) && !memcmp(source->text, mark, strlen(mark)))
        start = strlen(mark);
    size_t end = start;
    while (end < source->length && !ends_line(source, end))
        end++;
    const bool is_pair = ends_line(source, end + 1) && source->text[end + 1] != source->text[end];
    *length = end - start;
    *offset = end + (end < source->length) + is_pair;
    return source->text + start;
}
