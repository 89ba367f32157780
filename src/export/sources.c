#include "export/sources.h"

#include <stdlib.h>

#include "export/numbering.h"

uint32_t *sources_number(const struct snapshot *snapshot)
{
    struct map seen = { 0 };
    uint32_t *numbers = calloc(snapshot->function_count, sizeof *numbers);
    for (size_t i = 0; numbers && i < snapshot->function_count; i++) {
        if (!numbering_get(&seen, (uintptr_t)snapshot->functions[i].source, &numbers[i])) {
            free(numbers);
            numbers = NULL;
        }
    }
    map_free(&seen);
    return numbers;
}
