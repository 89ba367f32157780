/* Such a call is one of the metamethod __call of C data, with the function as its first argument.
 */
#include "vm/luajit/ffi.h"

#include "vm/tables.h"
#include "vm/versions/luajit.h"

enum {
    LARGEST_METATABLE_LOG = 6,
    CDATA_TYPE = 10,
    C_TYPE_SIZE = 24,
    C_TYPE_KIND_SHIFT = 28, /* a pointer has the number of its target's type in the low bits */
    C_POINTER = 2,
    C_FUNCTION = 6,
};

static uintptr_t find_dispatcher(struct vm vm, uintptr_t global)
{
    uintptr_t metatable;
    struct vm_closure closure;
    if (!vm_get(vm.memory, luajit_late_field(vm.layout, global, LUAJIT_CDATA_METATABLE),
                &metatable))
        return 0;
    const uintptr_t function = vm_field(vm, vm_fields_of(vm, metatable, LARGEST_METATABLE_LOG),
                                        "__call", VM_TAG_C_CLOSURE);
    return vm_read_closure(vm, (struct vm_value){ function, VM_TAG_C_CLOSURE }, &closure)
               ? closure.code
               : 0;
}

static bool is_function_type(struct vm vm, uintptr_t global, uint16_t number)
{
    uintptr_t state, types;
    uint32_t type;
    if (!vm_get(vm.memory, luajit_late_field(vm.layout, global, LUAJIT_C_TYPES), &state) ||
        !vm_get(vm.memory, state, &types) ||
        !vm_get(vm.memory, types + (size_t)number * C_TYPE_SIZE, &type))
        return false;
    if (type >> C_TYPE_KIND_SHIFT == C_POINTER &&
        !vm_get(vm.memory, types + (size_t)(uint16_t)type * C_TYPE_SIZE, &type))
        return false;
    return type >> C_TYPE_KIND_SHIFT == C_FUNCTION;
}

uintptr_t luajit_foreign_function(struct vm vm, uintptr_t global, const struct luajit_frame *frame,
                                  uintptr_t *dispatcher)
{
    uint64_t argument;
    if (!frame->c_function || (*dispatcher && frame->c_function != *dispatcher) ||
        !vm_get(vm.memory, frame->base, &argument) || luajit_type_of(argument) != LUAJIT_CDATA)
        return 0;
    if (!*dispatcher)
        *dispatcher = find_dispatcher(vm, global);
    uint16_t type;
    uintptr_t function;
    const uintptr_t data = luajit_address_of(argument);
    return frame->c_function == *dispatcher && vm_get(vm.memory, data + CDATA_TYPE, &type) &&
                   is_function_type(vm, global, type) &&
                   vm_get(vm.memory, data + LUAJIT_CDATA_VALUE, &function)
               ? function
               : 0;
}
