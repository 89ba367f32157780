#include "vm/code.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/map.h"
#include "vm/luajit/bytecode.h"
#include "vm/versions/luajit.h"

enum {
    MOST_REMOTE_CONSTANTS = 32,      /* enough to tell two functions on the same lines apart */
    MOST_REMOTE_INSTRUCTIONS = 1024, /* likewise */
    MOST_REMOTE_CHILDREN = 1 << 18,
    MOST_LOCALS = INT16_MAX,
    LUAJIT_FIRST_NAME_BYTE =
        7, /* a lower one stands for a variable of the compiler's, or for the end */
};

/* LuaJIT's constants that are objects lie before the others, from the last to the first. */
static uintptr_t luajit_object(struct vm vm, const struct vm_proto *proto, unsigned index,
                               enum luajit_type wanted)
{
    uintptr_t object;
    uint8_t type;
    return vm_get(vm.memory, proto->constants - (index + 1) * sizeof object, &object) &&
                   vm_get(vm.memory, object + LUAJIT_OBJECT_TYPE, &type) && type == wanted
               ? object
               : 0;
}

struct vm_value vm_constant(struct vm vm, const struct vm_proto *proto, unsigned index)
{
    struct vm_value constant = { 0 };
    if ((int)index >= proto->constant_count)
        return constant;
    if (!vm_is_luajit(vm.layout))
        vm_read_value(vm, proto->constants + (size_t)index * VM_VALUE_SIZE, &constant);
    else if ((constant.bits = luajit_object(vm, proto, index, LUAJIT_STRING)))
        constant.tag = VM_TAG_SHORT_STRING;
    return constant;
}

uintptr_t vm_string_constant(struct vm vm, const struct vm_proto *proto, unsigned index)
{
    return vm_value_string(vm_constant(vm, proto, index));
}

uintptr_t vm_upvalue_name(struct vm vm, const struct vm_proto *proto, unsigned index)
{
    uintptr_t name = proto->upvalues | LUAJIT_NO_OBJECT;
    if (vm_is_luajit(vm.layout)) {
        if (!proto->upvalues || (int)index >= proto->upvalue_count)
            return 0;
        for (; index > 0; index--)
            name += vm_string_length(vm, name) + 1;
        return name;
    }
    const bool is_read =
        (int)index < proto->upvalue_count &&
        vm_get(vm.memory, proto->upvalues + (size_t)index * vm.layout->proto.upvalue_size, &name);
    return is_read ? name : 0;
}

/* Seven bits in each byte, the lowest first. The eighth says that another byte follows. */
static int read_number(struct memory_cache *memory, uintptr_t list, size_t *offset)
{
    uint32_t number = 0;
    uint8_t byte = 0x80;
    for (int shift = 0; shift < 28 && (byte & 0x80) && vm_get(memory, list + (*offset)++, &byte);
         shift += 7)
        number |= (uint32_t)(byte & 0x7F) << shift;
    return (int)number;
}

/* Each has its name, the distance from the start of the one before, and its length. */
static bool next_luajit_local(struct vm vm, uintptr_t list, struct vm_locals *locals)
{
    uint8_t first;
    if (!list || !vm_get(vm.memory, list + locals->offset, &first) || first == 0)
        return false;
    struct vm_local *local = &locals->local;
    local->name = first < LUAJIT_FIRST_NAME_BYTE ? 0 : (list + locals->offset) | LUAJIT_NO_OBJECT;
    locals->offset += vm_string_length(vm, local->name) + 1;
    /* LuaJIT counts the function's header as an instruction. */
    const int previous = locals->count > 0 ? local->start_pc : -1;
    if (previous > INT32_MAX / 2)
        return false;
    local->start_pc = previous + read_number(vm.memory, list, &locals->offset);
    local->end_pc = local->start_pc + read_number(vm.memory, list, &locals->offset);
    return true;
}

bool vm_next_local(struct vm vm, const struct vm_proto *proto, struct vm_locals *locals)
{
    const bool is_read = locals->count < MOST_LOCALS &&
                         (vm_is_luajit(vm.layout) ? next_luajit_local(vm, proto->locals, locals)
                                                  : locals->count < proto->local_count &&
                                                        vm_item(vm.memory, proto->locals,
                                                                locals->count, &locals->local));
    locals->count += is_read;
    return is_read;
}

struct vm_children vm_list_children(struct vm vm, const struct vm_proto *proto)
{
    const bool is_luajit = vm_is_luajit(vm.layout);
    const int places = is_luajit ? proto->constant_count : proto->child_count;
    struct vm_children children = { 0 };
    if (proto->child_count <= 0 || places <= 0 || (vm.memory && places > MOST_REMOTE_CHILDREN))
        return children;
    children.items = malloc((size_t)places * sizeof *children.items);
    for (int i = 0; children.items && i < places; i++) {
        uintptr_t child = is_luajit ? luajit_object(vm, proto, (unsigned)i, LUAJIT_PROTO) : 0;
        if (is_luajit ? child != 0 : vm_item(vm.memory, proto->children, i, &child))
            children.items[children.count++] = child;
    }
    return children;
}

/* LuaJIT rewrites some instructions as it compiles, so those are left out. */
static uint64_t hash_instructions(struct vm vm, uint64_t hash, const struct vm_proto *proto)
{
    uint32_t word;
    if (!vm_is_luajit(vm.layout))
        return vm_hash_bytes(vm.memory, hash, proto->code, (size_t)proto->code_count * sizeof word);
    const bool is_whole = !vm.memory || vm.memory->hashes_all;
    const int count =
        is_whole ? proto->code_count : MIN(proto->code_count, MOST_REMOTE_INSTRUCTIONS);
    vm_prefetch(vm.memory, proto->code, (size_t)count * sizeof word);
    for (int i = 0; i < count && vm_item(vm.memory, proto->code, i, &word); i++)
        hash = hash_word(hash, luajit_may_rewrite(word) ? 0 : word);
    return hash;
}

uint64_t vm_hash_code(struct vm vm, uint64_t hash, const struct vm_proto *proto)
{
    struct memory_cache *memory = vm.memory;
    hash = hash_word(hash_word(hash, (uint64_t)proto->line), (uint64_t)proto->last_line);
    hash = hash_instructions(vm, hash, proto);
    hash = vm_hash_bytes(memory, hash, proto->lines, (size_t)proto->line_count * proto->line_size);
    hash = vm_hash_bytes(memory, hash, proto->absolute_lines,
                         (size_t)proto->absolute_line_count * sizeof(struct vm_absolute_line));
    for (int i = 0;
         i < proto->constant_count && (!memory || memory->hashes_all || i < MOST_REMOTE_CONSTANTS);
         i++) {
        const struct vm_value constant = vm_constant(vm, proto, (unsigned)i);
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
    for (struct vm_locals locals = { 0 }; vm_next_local(vm, &copy, &locals);)
        hash = vm_hash_string(vm, hash, locals.local.name);
    const struct vm_children children = vm_list_children(vm, &copy);
    for (int i = 0; i < children.count; i++)
        hash = hash_word(hash, vm_digest(vm, seed, children.items[i], visit, context));
    free(children.items);
    if (visit)
        visit(context, hash);
    return hash;
}
