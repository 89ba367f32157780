#include "vm/code.h"

#include "base/map.h"

enum {
    MOST_REMOTE_CONSTANTS = 32, /* enough to tell two functions on the same lines apart */
};

struct vm_value vm_constant(struct vm vm, const struct vm_proto *proto, unsigned index)
{
    struct vm_value constant = { 0 };
    if ((int)index < proto->constant_count)
        vm_read_value(vm, proto->constants + (size_t)index * VM_VALUE_SIZE, &constant);
    return constant;
}

uintptr_t vm_string_constant(struct vm vm, const struct vm_proto *proto, unsigned index)
{
    return vm_value_string(vm_constant(vm, proto, index));
}

uintptr_t vm_upvalue_name(struct vm vm, const struct vm_proto *proto, unsigned index)
{
    uintptr_t name;
    const bool is_read =
        (int)index < proto->upvalue_count &&
        vm_get(vm.memory, proto->upvalues + (size_t)index * vm.layout->proto.upvalue_size, &name);
    return is_read ? name : 0;
}

uint64_t vm_hash_code(struct vm vm, uint64_t hash, const struct vm_proto *proto)
{
    struct memory_cache *memory = vm.memory;
    const size_t line_size = vm.layout->proto.absolute_lines ? sizeof(int8_t) : sizeof(int);
    hash = hash_word(hash_word(hash, (uint64_t)proto->line), (uint64_t)proto->last_line);
    hash = vm_hash_bytes(memory, hash, proto->code, (size_t)proto->code_count * sizeof(uint32_t));
    hash = vm_hash_bytes(memory, hash, proto->lines, (size_t)proto->line_count * line_size);
    hash = vm_hash_bytes(memory, hash, proto->absolute_lines,
                         (size_t)proto->absolute_line_count * sizeof(struct vm_absolute_line));
    struct vm_value constant;
    for (int i = 0; i < proto->constant_count &&
                    (!memory || memory->hashes_all || i < MOST_REMOTE_CONSTANTS) &&
                    vm_read_value(vm, proto->constants + (size_t)i * VM_VALUE_SIZE, &constant);
         i++) {
        hash = hash_word(hash, constant.tag);
        if (vm_value_string(constant))
            hash = vm_hash_string(vm, hash, constant.bits);
        else if (constant.tag == VM_TAG_NUMBER || constant.tag == VM_TAG_OTHER_NUMBER)
            hash = hash_word(hash, constant.bits);
    }
    return hash;
}

/* NOLINTNEXTLINE(misc-no-recursion): Lua's compiler nests functions at most 200 deep */
uint64_t vm_digest(struct vm vm, uint64_t seed, uintptr_t proto, vm_digest_visitor *visit,
                   void *context)
{
    struct vm_proto copy;
    if (!vm_read_proto(vm, proto, &copy))
        return seed;
    uint64_t hash = vm_hash_code(vm, seed, &copy);
    struct vm_local local;
    for (int i = 0; i < copy.local_count && vm_item(vm.memory, copy.locals, i, &local); i++)
        hash = vm_hash_string(vm, hash, local.name);
    uintptr_t child;
    for (int i = 0; i < copy.child_count && vm_item(vm.memory, copy.children, i, &child); i++)
        hash = hash_word(hash, vm_digest(vm, seed, child, visit, context));
    if (visit)
        visit(context, hash);
    return hash;
}
