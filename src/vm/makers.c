/*
 * The code is not disassembled, only searched for the few instructions that matter. Other bytes may
 * look like one, but hardly like one whose operand is exactly the start of a function.
 */
#include "vm/makers.h"

#include <elf.h>
#include <sys/param.h>

enum {
    /* Bytes on each side of a function. Both its maker and that one's callers are in its C file. */
    MAKER_REACH = 256 * 1024,
    CALLER_REACH = 16 * 1024,
    BLOCK_BYTES = 4096,
    LONGEST_REFERENCE = 64, /* bytes that a decoder may look at */
    MOST_MADE = 3, /* a function that takes more functions' addresses registers a library */
};

enum reference_kind {
    REFERENCE_ADDRESS,
    REFERENCE_CALL,
};

/* Collects the functions that refer to `target`, or if that is 0, those that are referred to. */
struct reference_search {
    const struct elf_image *image;
    enum reference_kind kind;
    uintptr_t target;
    struct vm_makers found;
    bool has_too_many;
};

/* `bytes` goes on for LONGEST_REFERENCE bytes after `size`. */
struct code_block {
    uintptr_t address;
    size_t size;
    uint8_t bytes[BLOCK_BYTES + LONGEST_REFERENCE];
};

static void add_function(struct reference_search *search, uintptr_t function)
{
    struct vm_makers *found = &search->found;
    for (size_t i = 0; i < found->count; i++)
        if (found->functions[i] == function)
            return;
    if (found->count == VM_MOST_MAKERS)
        search->has_too_many = true;
    else
        found->functions[found->count++] = function;
}

static void take_reference(struct reference_search *search, uintptr_t from, uintptr_t to)
{
    if (search->target ? to != search->target : !range_holds(search->image->code, to))
        return;
    const uintptr_t start = elf_image_function_at(search->image, search->target ? from : to).low;
    if (search->target ? start && start != to : start == to)
        add_function(search, start);
}

static int32_t word_at(const uint8_t *bytes)
{
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

enum {
    X86_LEA = 0x8D,
    X86_MOV_TO_ESI = 0xBE, /* the second argument, in a program that is loaded at a fixed address */
    X86_CALL = 0xE8,
    X86_JMP = 0xE9,
};

static void search_x86_opcode(struct reference_search *search, const struct code_block *block,
                              uint8_t opcode)
{
    const uint8_t *end = block->bytes + block->size;
    for (const uint8_t *at = block->bytes; (at = memchr(at, opcode, (size_t)(end - at))); at++) {
        if (opcode == X86_LEA && (at[1] & 0xC7) != 0x05) /* not relative to the instruction */
            continue;
        const uintptr_t from = block->address + (uintptr_t)(at - block->bytes);
        const size_t operand = opcode == X86_LEA ? 2 : 1;
        const uintptr_t base = opcode == X86_MOV_TO_ESI ? 0 : from + operand + sizeof(int32_t);
        take_reference(search, from, base + (uintptr_t)(intptr_t)word_at(at + operand));
    }
}

static void search_x86(struct reference_search *search, const struct code_block *block)
{
    if (search->kind == REFERENCE_CALL) {
        search_x86_opcode(search, block, X86_CALL);
        search_x86_opcode(search, block, X86_JMP);
    } else {
        search_x86_opcode(search, block, X86_LEA);
        if (!search->image->bias)
            search_x86_opcode(search, block, X86_MOV_TO_ESI);
    }
}

static uintptr_t sign_extended(uint32_t value, unsigned bits)
{
    const uintptr_t sign = (uintptr_t)1 << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

/* An address is taken in two steps: `adrp` loads its page, and an `add` soon after its offset. */
static void search_aarch64(struct reference_search *search, const struct code_block *block)
{
    for (size_t at = 0; at < block->size; at += sizeof(uint32_t)) {
        const uint32_t word = (uint32_t)word_at(block->bytes + at);
        const uintptr_t from = block->address + at;
        if (search->kind == REFERENCE_CALL && (word & 0x7C000000) == 0x14000000) /* b or bl */
            take_reference(search, from, from + sign_extended(word, 26) * sizeof word);
        if (search->kind == REFERENCE_CALL || (word & 0x9F000000) != 0x90000000)
            continue;
        const uintptr_t page =
            (from >> 12) + sign_extended((word >> 3 & 0x1FFFFC) | (word >> 29 & 3), 21);
        for (size_t next = at + sizeof word; next < at + LONGEST_REFERENCE; next += sizeof word) {
            const uint32_t add = (uint32_t)word_at(block->bytes + next);
            if ((add & 0xFFC003E0) == (0x91000000 | (word & 0x1F) << 5)) {
                take_reference(search, from, page << 12 | (add >> 10 & 0xFFF));
                break;
            }
        }
    }
}

static void search_range(struct reference_search *search, struct range range)
{
    const struct elf_image *image = search->image;
    struct code_block block;
    for (block.address = range.low; block.address < range.high; block.address += BLOCK_BYTES) {
        const size_t size = MIN(sizeof block.bytes, image->code.high - block.address);
        block.size = MIN(BLOCK_BYTES, range.high - block.address);
        vm_prefetch(image->memory, block.address, size);
        if (!vm_read(image->memory, block.address, block.bytes, size))
            return;
        memset(block.bytes + size, 0, sizeof block.bytes - size);
        if (image->machine == EM_X86_64)
            search_x86(search, &block);
        else if (image->machine == EM_AARCH64)
            search_aarch64(search, &block);
    }
}

static void search_around(struct reference_search *search, uintptr_t target)
{
    const struct range code = search->image->code;
    const size_t reach = search->kind == REFERENCE_CALL ? CALLER_REACH : MAKER_REACH;
    search->target = target;
    search_range(search, (struct range){ target - MIN(target - code.low, reach),
                                         target + MIN(code.high - target, reach) });
}

static bool registers_library(const struct elf_image *image, uintptr_t function)
{
    struct reference_search search = { .image = image, .kind = REFERENCE_ADDRESS };
    struct range code = elf_image_function_at(image, function);
    code.high = MIN(code.high, code.low + MAKER_REACH);
    search_range(&search, code);
    return search.found.count > MOST_MADE;
}

struct vm_makers vm_find_makers(const struct elf_image *image, uintptr_t function)
{
    struct reference_search search = { .image = image, .kind = REFERENCE_ADDRESS };
    struct vm_makers makers = { 0 };
    search_around(&search, function);
    for (size_t i = 0; i < search.found.count && !search.has_too_many; i++)
        if (!registers_library(image, search.found.functions[i]))
            makers.functions[makers.count++] = search.found.functions[i];
    return makers;
}

struct vm_makers vm_find_callers(const struct elf_image *image, const struct vm_makers *makers)
{
    struct reference_search search = { .image = image, .kind = REFERENCE_CALL };
    for (size_t i = 0; i < makers->count; i++)
        search_around(&search, makers->functions[i]);
    return search.has_too_many ? (struct vm_makers){ 0 } : search.found;
}
