/* library.h - chooses among the names that package.loaded has for one function. */
#ifndef LUATOP_VM_LIBRARY_H
#define LUATOP_VM_LIBRARY_H

#include <stdbool.h>
#include <string.h>

/* A total order, so that the choice does not depend on the order of a Lua table. */
static inline bool vm_library_name_is_better(const char *name, const char *other)
{
    const bool in_module = strchr(name, '.'), other_in_module = strchr(other, '.');
    if (in_module != other_in_module)
        return in_module;
    if (strlen(name) != strlen(other))
        return strlen(name) < strlen(other);
    return strcmp(name, other) < 0;
}

#endif
