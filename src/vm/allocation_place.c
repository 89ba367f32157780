#include "vm/allocation_place.h"

#include "vm/instruction.h"
#include "vm/lines.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_DEFINED(address, size) 0
#endif

enum {
    WORDS_UNPROTECTED = 48,       /* to search where no protected call marks an end */
    CODE_COUNT = 2 * sizeof(int), /* after `proto.counts` */
    TABLE_SIZE_5_1 = 64,
    UPVALUE_SIZE_5_1 = 40,
};

struct code {
    const uint32_t *start;
    size_t count;
};

/* Where the position is sought. */
struct sought {
    struct code code;
    enum vm_opcode opcode;
    const uintptr_t *stack;
};

/* The word may be in any C function's frame, and unset. Memory checkers are told that this is
 * meant. */
__attribute__((no_sanitize("address"))) static inline uintptr_t read_stack(const uintptr_t *place)
{
    uintptr_t word = *place;
    (void)VALGRIND_MAKE_MEM_DEFINED(&word, sizeof word);
    return word;
}

/*
 * The position after the instruction that a word of the stack points past, or NULL if that is not
 * the one sought. Since 5.4 the interpreter may have skipped the word after it too.
 */
static inline const uint32_t *fit(const struct sought *sought, size_t offset)
{
    const uintptr_t word = read_stack(sought->stack + offset);
    const size_t next = (word - (uintptr_t)sought->code.start) / sizeof(uint32_t);
    if (word % sizeof(uint32_t) || next - 1 >= sought->code.count)
        return NULL;
    const uint32_t *after = sought->code.start + next;
    if (next > 1 && vm_listed_opcode(&VM_LAYOUT, after[-1]) == OP_EXTRAARG)
        after--;
    return vm_listed_opcode(&VM_LAYOUT, after[-1]) == sought->opcode ? after : NULL;
}

/* Drops the offsets that do not fit, unless none does. */
static inline const uint32_t *try_offsets(const struct sought *sought, struct pc_offsets *offsets)
{
    const uint32_t *found = NULL;
    uint8_t kept = 0;
    for (uint8_t i = 0; i < offsets->count; i++) {
        const uint32_t *position = fit(sought, offsets->words[i]);
        if (position)
            offsets->words[kept++] = offsets->words[i];
        found = found ? found : position;
    }
    offsets->count = found ? kept : offsets->count;
    return found;
}

static void find_offsets(const struct sought *sought, size_t words, struct pc_offsets *offsets)
{
    struct pc_offsets found = { 0 };
    for (size_t i = 0; i < words && found.count < PC_MOST_OFFSETS; i++)
        if (fit(sought, i))
            found.words[found.count++] = (uint8_t)i;
    if (found.count > 0)
        *offsets = found;
}

/* The record of the innermost protected call lies on the C stack, above the interpreter's frame. */
static size_t words_to_search(const lua_State *L, const uintptr_t *stack)
{
    const uintptr_t handler = vm_word(L, vm_facts.layout.thread.handler);
    const size_t words = (handler - (uintptr_t)stack) / sizeof *stack;
    return words <= UINT8_MAX ? words : handler > (uintptr_t)stack ? UINT8_MAX : WORDS_UNPROTECTED;
}

/* 5.1 does not say what a block is for. These are the instructions that may want other blocks. */
static bool may_be_allocating(enum vm_opcode opcode)
{
    return opcode == OP_SETTABLE || opcode == OP_SETGLOBAL || opcode == OP_CONCAT ||
           opcode == OP_NEWTABLE || opcode == OP_CLOSURE;
}

/* NULL if the stored position is right, or no other is found. */
__attribute__((noinline)) static const uint32_t *search_stack(const lua_State *L, struct code code,
                                                              bool is_table, bool is_certain,
                                                              struct pc_search *search)
{
    const struct sought sought = { code, is_table ? OP_NEWTABLE : OP_CLOSURE,
                                   __builtin_frame_address(0) };
    struct pc_offsets *offsets = is_table ? &search->of_tables : &search->of_closures;
    const uint32_t *found = try_offsets(&sought, offsets);
    if (found || !is_certain)
        return found;
    find_offsets(&sought, words_to_search(L, sought.stack), offsets);
    return try_offsets(&sought, offsets);
}

/* How many blocks a NEWTABLE wants for the table's two parts. */
static size_t count_table_parts(uint32_t word)
{
    const unsigned bits = VM_LAYOUT.code.table_size_bits ? VM_LAYOUT.code.table_size_bits : 8;
    if (VM_LAYOUT.code.has_wide_operands)
        return (size_t)(word >> 23 != 0) + ((word >> 14 & 0x1FF) != 0);
    return (size_t)((word >> 16 & ((1U << bits) - 1)) != 0) +
           (word >> (16 + bits) != 0 || (word >> 15 & 1));
}

/* The position after the instruction that wants a new block. */
static inline const uint32_t *find_position(const lua_State *L, struct code code,
                                            const uint32_t *stored, struct allocation allocation,
                                            struct pc_search *search)
{
    const bool is_5_1 = VM_LAYOUT.version == VM_LUA_5_1;
    if (search->parts_left > 0 && search->stored == stored &&
        (!search->part_size || search->part_size == allocation.size)) {
        search->parts_left--;
        return search->found;
    }
    search->parts_left = 0;
    if (!is_5_1 && (allocation.old_size != VM_TABLE || VM_LAYOUT.version < VM_LUA_5_4))
        return stored;
    const bool is_table = !is_5_1 || allocation.size == TABLE_SIZE_5_1;
    const bool is_certain = !is_5_1 || stored == code.start ||
                            !may_be_allocating(vm_listed_opcode(&VM_LAYOUT, stored[-1]));
    const uint32_t *found = search_stack(L, code, is_table, is_certain, search);
    if (!found)
        return stored;
    search->stored = stored;
    search->found = found;
    search->parts_left = is_table ? count_table_parts(found[-1]) : UINT8_MAX;
    search->part_size = is_table ? 0 : UPVALUE_SIZE_5_1;
    return found;
}

struct allocation_place vm_find_allocating_place(const lua_State *L, struct allocation allocation,
                                                 struct pc_search *search)
{
    __builtin_unwind_init(); /* saves the registers that no callee of the interpreter has */
    const struct vm_record *frame = vm_top_record(L);
    const void *proto = (const void *)vm_lua_proto(frame);
    const struct code code = { vm_pointer(proto, VM_LAYOUT.proto.code),
                               (size_t)vm_int(proto, VM_LAYOUT.proto.counts + CODE_COUNT) };
    const size_t own = VM_LAYOUT.thread.next_instruction;
    const uint32_t *next = own ? vm_pointer(L, own) : vm_after_call(frame);
    if (((uintptr_t)next - (uintptr_t)code.start) / sizeof *next > code.count)
        return (struct allocation_place){ 0 };
    /* With a line hook, Lua stores every position. */
    if (!allocation.block && !(vm_byte(L, vm_facts.hook_mask_offset) & LUA_MASKLINE))
        next = find_position(L, code, next, allocation, search);
    if (code.count <= CALL_SITE_MASK)
        return (struct allocation_place){ (uint32_t)(next - code.start), false };
    return (struct allocation_place){ vm_line_before(vm_own(), (uintptr_t)proto, (uintptr_t)next),
                                      true };
}
