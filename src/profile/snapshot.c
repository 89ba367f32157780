#include "profile/snapshot.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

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
        return "C code replaced the hook: what ran without it is not counted";
    case NOTICE_DAMAGED:
        return "the script's process damaged the event stream: counting stopped there";
    case NOTICE_NO_MEMORY:
        return "out of memory: counting stopped there";
    case NOTICE_CODE_FULL:
        return "too much code: some lines or opcodes are not counted; the table is exact";
    case NOTICE_END:
        break;
    }
    return "";
}

bool function_has_row(const struct function *function)
{
    return function->calls || function->incl_ns || function->on_stack;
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
