/*
 * makers.h - finds the C functions that make another, as string.gmatch makes its iterator.
 *
 * Lua keeps no record of that, but a maker's machine code has to take the address of the function
 * that it pushes. So the answer is the same whenever it is asked for, and whoever holds the result.
 */
#ifndef LUATOP_VM_MAKERS_H
#define LUATOP_VM_MAKERS_H

#include "vm/elf_image.h"

enum {
    VM_MOST_MAKERS = 4 /* what more functions refer to is a helper of them all */
};

struct vm_makers {
    size_t count;
    uintptr_t functions[VM_MOST_MAKERS];
};

/* None on processors other than x86-64 and AArch64. */
struct vm_makers vm_find_makers(const struct elf_image *image, uintptr_t function);

/* For makers that are themselves private to their library: the functions that call them. */
struct vm_makers vm_find_callers(const struct elf_image *image, const struct vm_makers *makers);

#endif
