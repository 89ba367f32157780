/*
 * elf_image.h - the functions of a program or shared library, as it is loaded in the Lua's process.
 *
 * Their bounds come from the table that the unwinder uses, which a stripped file still has.
 */
#ifndef LUATOP_VM_ELF_IMAGE_H
#define LUATOP_VM_ELF_IMAGE_H

#include "vm/memory.h"

struct elf_image {
    struct memory_cache *memory;
    uint16_t machine;  /* such as EM_X86_64 */
    uintptr_t bias;    /* turns an address in the file into one in the process */
    struct range code; /* the segment that holds the function for which it was opened */
    uintptr_t dynamic, unwind_table; /* each 0 if there is none */
    uint32_t function_count;
};

/* Where the header is of the image with a mapping at `mapping`, in another process; or 0. */
uintptr_t elf_image_find_header(struct memory_cache *memory, uintptr_t mapping);

/* False unless an image is at `header`, and has `function` in readable code. */
bool elf_image_open(struct elf_image *image, struct memory_cache *memory, uintptr_t header,
                    uintptr_t function);

/* The code of the function that holds an address; empty if that is not known. */
struct range elf_image_function_at(const struct elf_image *image, uintptr_t address);

/* The shortest name under which a function is exported; "" if it is not. */
void elf_image_symbol(const struct elf_image *image, uintptr_t function, char *name, size_t size);

#endif
