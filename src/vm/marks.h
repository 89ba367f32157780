/*
 * marks.h - keeps a function's id in its prototype, or until it has one, its definition's number.
 *
 * That lies in three bytes that are padding in every version, and is valid only if a mark bit is
 * set that Lua clears in each new object. So the hook needs no look-up, and a prototype that reuses
 * an address is not taken for the old one.
 */
#ifndef LUATOP_VM_MARKS_H
#define LUATOP_VM_MARKS_H

#include "vm/facts.h"
#include "vm/versions/luajit.h"

enum {
    VM_SPARE_MARK = 0x80,
    VM_SPARE_BYTES = 13, /* their offset */
    VM_SPARE_BYTE_COUNT = 3,
    VM_HOLDS_DEFINITION = 1 << 23, /* among their bits */
    VM_LUAJIT_MARKS = 8,
    VM_LUAJIT_SPARE_BYTES = 21,
};

/* The offset of an object's marks. */
static inline size_t vm_marks_offset(void)
{
    return vm_runs_luajit() ? VM_LUAJIT_MARKS : VM_OBJECT_MARKS;
}

/*
 * The word of a prototype of this process that holds the mark and those bytes. LuaJIT has them in
 * two words, so there it is put together.
 */
static inline uint64_t vm_header(uintptr_t proto)
{
    if (vm_runs_luajit())
        return (uint64_t)vm_byte((const void *)proto, VM_LUAJIT_MARKS) << 8 |
               (uint64_t)((uint32_t)vm_int((const void *)proto, VM_LUAJIT_SPARE_BYTES - 1) >> 8)
                   << 40;
    return vm_word((const void *)proto, VM_OBJECT_TYPE);
}

static inline bool vm_is_marked(uint64_t header)
{
    return header >> 8 & VM_SPARE_MARK;
}

/* These two give 0 for a prototype that has no such number. */

static inline uint32_t vm_marked_id(uint64_t header)
{
    return __builtin_expect(vm_is_marked(header) && (int64_t)header >= 0, 1) ? header >> 40 : 0;
}

static inline uint32_t vm_marked_definition(uint64_t header)
{
    return vm_is_marked(header) && (int64_t)header < 0 ? header >> 40 ^ VM_HOLDS_DEFINITION : 0;
}

/* These two are for a prototype of this process. */

static inline void vm_mark_id(uintptr_t proto, uint32_t id)
{
    memcpy((char *)proto + (vm_runs_luajit() ? VM_LUAJIT_SPARE_BYTES : VM_SPARE_BYTES), &id,
           VM_SPARE_BYTE_COUNT);
    ((uint8_t *)proto)[vm_marks_offset()] |= VM_SPARE_MARK;
}

static inline void vm_mark_definition(uintptr_t proto, uint32_t definition)
{
    vm_mark_id(proto, definition | VM_HOLDS_DEFINITION);
}

#endif
