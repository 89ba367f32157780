#include "vm/heap_list.h"

enum {
    /* Bits of the marks of LuaJIT's objects. */
    LUAJIT_WHITES = 3,
    LUAJIT_BLACK = 4,
    LUAJIT_FINALIZED = 8,
};

static struct vm_object *first_object(const struct vm_global *state)
{
    return (struct vm_object *)vm_word(state, vm_runs_luajit() ? VM_LUAJIT_OBJECTS
                                                               : VM_LAYOUT.global.objects);
}

static struct vm_object *next_object(const void *object)
{
    return (struct vm_object *)vm_word(object, 0);
}

lua_State *vm_next_thread(const lua_State *main_thread, const lua_State *L)
{
    struct vm_object *object = L == main_thread ? first_object(vm_state_of(L)) : next_object(L);
    while (object && (!vm_is_thread(object) || (const void *)object == main_thread))
        object = next_object(object);
    return (lua_State *)object;
}

void vm_clear_marks(const struct vm_global *state)
{
    for (struct vm_object *object = first_object(state); object; object = next_object(object))
        if (vm_object_type(object) == VM_LAYOUT.proto.type)
            ((uint8_t *)object)[vm_marks_offset()] &= (uint8_t)~VM_SPARE_MARK;
}

void vm_replace_allocator(lua_State *L, struct allocator allocator)
{
    const struct allocator old = *vm_allocator(L);
    *vm_allocator(L) = allocator;
    for (struct vm_object *object = first_object(vm_state_of(L));
         object && VM_LAYOUT.string.long_is_apart; object = next_object(object)) {
        char *kept = (char *)object + VM_STRING_ALLOCATOR;
        if (object->type == VM_LONG_STRING &&
            vm_byte(object, VM_LAYOUT.string.short_length) == VM_STRING_EXTERNAL &&
            memcmp(kept, &old, sizeof old) == 0)
            memcpy(kept, &allocator, sizeof allocator);
    }
}

static void renew_luajit_userdata(lua_State *L, int index)
{
    uint8_t *marks =
        (uint8_t *)lua_touserdata(L, index) - VM_LUAJIT_USERDATA_SIZE + VM_LUAJIT_MARKS;
    lua_setmetatable(L, index);
    *marks &= (uint8_t) ~(LUAJIT_WHITES | LUAJIT_BLACK | LUAJIT_FINALIZED);
    *marks |= vm_byte(vm_state_of(L), VM_LAYOUT.global.white) & LUAJIT_WHITES;
}

void vm_finalize_in_next_cycle(lua_State *L, int index)
{
    if (vm_runs_luajit()) {
        renew_luajit_userdata(L, index);
        return;
    }
    const struct vm_global *state = vm_state_of(L);
    const __typeof__(VM_LAYOUT.gc) *bits = &VM_LAYOUT.gc;
    /* The API gives only the address of its contents. */
    const void *slot = (const char *)vm_pointer(L, VM_THREAD_TOP) -
                       (size_t)(lua_gettop(L) + 1 - index) * VM_VALUE_SIZE;
    struct vm_object *object = (struct vm_object *)vm_word(slot, 0);
    object->marks &= (uint8_t)~bits->finalized_bit;
    lua_setmetatable(L, index);
    /* A state that is closing may refuse to list it. */
    if (VM_LAYOUT.global.finalizable && vm_pointer(state, VM_LAYOUT.global.finalizable) != object)
        return;
    object->marks &= (uint8_t) ~(bits->white_bits | bits->black_bit | bits->age_bits);
    object->marks |= vm_byte(state, VM_LAYOUT.global.white) & bits->white_bits;
}
