/*
 * marks.h - keeps a function's id and the number of its definition in its prototype.
 *
 * They lie in bytes that are padding to Lua, and are valid only if a mark bit is set that Lua
 * clears in each new object. So the hook needs no look-up, and a prototype that reuses an address
 * is not taken for the old one. This is only for the Lua of this process.
 */
#ifndef LUATOP_VM_MARKS_H
#define LUATOP_VM_MARKS_H

#include <limits.h>

#include "vm/layout.h"

static inline bool vm_is_marked(const struct vm_proto *proto)
{
    return proto->marks & VM_SPARE_MARK;
}

/* `definition` has 24 bits. */
static inline void vm_mark(struct vm_proto *proto, uint32_t id, uint32_t definition)
{
    for (size_t i = 0; i < sizeof proto->spare_bytes; i++)
        proto->spare_bytes[i] = (uint8_t)(definition >> (CHAR_BIT * i));
    proto->spare_word = id;
    proto->marks |= VM_SPARE_MARK;
}

/* These two give 0 for a prototype without the mark. */

static inline uint32_t vm_marked_id(const struct vm_proto *proto)
{
    return __builtin_expect(vm_is_marked(proto), 1) ? proto->spare_word : 0;
}

static inline uint32_t vm_marked_definition(const struct vm_proto *proto)
{
    uint32_t definition = 0;
    for (size_t i = 0; i < sizeof proto->spare_bytes && vm_is_marked(proto); i++)
        definition |= (uint32_t)proto->spare_bytes[i] << (CHAR_BIT * i);
    return definition;
}

/* Unmarks all prototypes of a state. It walks the whole heap. */
static inline void vm_clear_marks(const struct vm_global *global)
{
    for (const struct vm_object *object = global->objects; object; object = object->next)
        if (object->type == VM_PROTO)
            ((struct vm_proto *)object)->marks &= (uint8_t)~VM_SPARE_MARK;
}

#endif
