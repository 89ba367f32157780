#include "vm/roles.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"

#define CLOSURE " closure"
#define ITERATOR " iterator"

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void append(char name[VM_NAME_SIZE], const char *text)
{
    const size_t length = strlen(name);
    snprintf(name + length, VM_NAME_SIZE - length, "%s", text);
}

void vm_role_of_argument(char name[VM_NAME_SIZE], const char *label)
{
    char arguments[VM_NAME_SIZE] = "(function)";
    if (label) {
        int length = (int)strnlen(label, VM_LONGEST_LABEL);
        while (length > 0 && (label[length] & 0xC0) == 0x80) /* within a UTF-8 character */
            length--;
        snprintf(arguments, sizeof arguments, "(\"%.*s%s\")", length, label,
                 label[length] ? "..." : "");
    }
    append(name, arguments);
}

void vm_role_of_closure(char name[VM_NAME_SIZE])
{
    append(name, CLOSURE);
}

/* One use in a loop does not show what a function is for, so its maker's name decides. */
void vm_role_of_c_closure(char name[VM_NAME_SIZE])
{
    static const char *const iterating[] = { "gmatch", "pairs", "codes", "lines", "rows",
                                             "dir",    "each",  "iter",  "split" };
    bool is_iterator = false;
    for (size_t i = 0; i < ARRAY_LENGTH(iterating); i++)
        is_iterator |= ends_with(name, iterating[i]);
    append(name, is_iterator ? ITERATOR : CLOSURE);
}

bool vm_makes_coroutine(const char *callee)
{
    return strcmp(callee, "coroutine.wrap") == 0 || strcmp(callee, "coroutine.create") == 0;
}

bool vm_is_role(const char *name)
{
    return *name != '(' &&
           (ends_with(name, ")") || ends_with(name, CLOSURE) || ends_with(name, ITERATOR));
}

bool vm_is_iterator(const char *name)
{
    return ends_with(name, ITERATOR);
}

bool vm_is_closure_of(const char *name, const char *maker)
{
    return strncmp(name, maker, strlen(maker)) == 0 && strcmp(name + strlen(maker), CLOSURE) == 0;
}
