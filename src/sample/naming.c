#include "sample/naming.h"

#include <lauxlib.h>
#include <stdio.h>
#include <sys/param.h>

#include "vm/library.h"
#include "vm/opcodes.h"

enum {
    LARGEST_MODULE_LOG = 13, /* a larger table is data */
    MOST_NODES = 1 << 17,
    NODES_AT_ONCE = 2048,
    LONGEST_CALL = 4096, /* instructions, from loading a function to calling it */
    MOST_LOCALS = 1 << 15,
};

/* Visits the fields of a table that have short strings as keys. */
struct fields {
    uintptr_t nodes;
    size_t next, count;
    struct vm_table_node node;
};

struct search {
    struct memory_cache *cache;
    size_t nodes_left;
    uintptr_t wanted;
    char *best;
};

static struct fields fields_of(struct search *search, uintptr_t address, unsigned largest_log)
{
    struct vm_table table;
    if (!memory_cache_get(search->cache, address, &table) || table.log_node_count > largest_log)
        return (struct fields){ 0 };
    const struct fields fields = { .nodes = (uintptr_t)table.nodes,
                                   .count = (size_t)1 << table.log_node_count };
    /* All at once, since the table may grow and move while the program runs. */
    memory_cache_expect(search->cache, fields.nodes,
                        MIN(fields.count, NODES_AT_ONCE) * sizeof fields.node);
    return fields;
}

static bool next_field(struct search *search, struct fields *fields)
{
    while (fields->next < fields->count && search->nodes_left > 0) {
        search->nodes_left--;
        if (!memory_cache_item(search->cache, fields->nodes, fields->next++, &fields->node))
            return false;
        if (fields->node.key_tag == VM_TAG_SHORT_STRING)
            return true;
    }
    return false;
}

static bool is_wanted(const struct search *search, const struct vm_table_node *node)
{
    return node->value == search->wanted &&
           (node->value_tag == VM_TAG_LIGHT_C_FUNCTION || node->value_tag == VM_TAG_C_CLOSURE ||
            node->value_tag == VM_TAG_LUA_CLOSURE);
}

/* `field_key` is 0 for a module that is itself the function. */
static void consider(const struct search *search, uintptr_t module_key, uintptr_t field_key)
{
    char module[VM_NAME_SIZE / 2], field[VM_NAME_SIZE / 2], name[VM_NAME_SIZE];
    memory_cache_string(search->cache, module_key, module, sizeof module);
    memory_cache_string(search->cache, field_key, field, sizeof field);
    if (strcmp(module, LUA_GNAME) == 0)
        *module = '\0';
    snprintf(name, sizeof name, "%s%s%s", module, *module && *field ? "." : "", field);
    if (!*search->best || vm_library_name_is_better(name, search->best))
        memcpy(search->best, name, sizeof name);
}

/* 0 if there is none. */
static uintptr_t loaded_modules(struct search *search, uintptr_t global_address)
{
    struct vm_global global;
    if (!memory_cache_get(search->cache, global_address, &global))
        return 0;
    struct fields registry = fields_of(search, global.registry.bits, LARGEST_MODULE_LOG + 3);
    for (char key[sizeof LUA_LOADED_TABLE + 1]; next_field(search, &registry);)
        if (registry.node.value_tag == VM_TAG_TABLE &&
            memory_cache_string(search->cache, registry.node.key, key, sizeof key) &&
            strcmp(key, LUA_LOADED_TABLE) == 0)
            return registry.node.value;
    return 0;
}

void naming_by_library(struct memory_cache *cache, const struct walk_frame *frame,
                       char name[VM_NAME_SIZE])
{
    struct search search = { cache, MOST_NODES, frame->value, name };
    *name = '\0';
    const uintptr_t loaded = loaded_modules(&search, frame->global);
    for (struct fields modules = fields_of(&search, loaded, LARGEST_MODULE_LOG);
         next_field(&search, &modules);) {
        if (is_wanted(&search, &modules.node))
            consider(&search, modules.node.key, 0);
        if (modules.node.value_tag != VM_TAG_TABLE)
            continue;
        for (struct fields module = fields_of(&search, modules.node.value, LARGEST_MODULE_LOG);
             next_field(&search, &module);)
            if (is_wanted(&search, &module.node))
                consider(&search, modules.node.key, module.node.key);
    }
}

/* These three give the address of a name, or 0. */

static uintptr_t constant_name(struct memory_cache *cache, const struct vm_proto *proto,
                               unsigned index)
{
    struct vm_value constant;
    const bool found = (int)index < proto->constant_count &&
                       memory_cache_item(cache, proto->constants, index, &constant);
    return found ? (uintptr_t)vm_value_string(&constant) : 0;
}

static uintptr_t upvalue_name(struct memory_cache *cache, const struct vm_proto *proto,
                              unsigned index)
{
    struct vm_upvalue_name upvalue;
    const bool found = (int)index < proto->upvalue_count &&
                       memory_cache_item(cache, proto->upvalues, index, &upvalue);
    return found ? (uintptr_t)upvalue.name : 0;
}

static uintptr_t local_name(struct memory_cache *cache, const struct vm_proto *proto,
                            unsigned index, int pc)
{
    struct vm_local local;
    for (int i = 0; i < proto->local_count && i < MOST_LOCALS &&
                    memory_cache_item(cache, proto->locals, i, &local) && local.start_pc <= pc;
         i++)
        if (pc < local.end_pc && index-- == 0)
            return (uintptr_t)local.name;
    return 0;
}

static uintptr_t loaded_name(struct memory_cache *cache, const struct vm_proto *proto,
                             uint32_t load, int pc)
{
    switch (vm_opcode(load)) {
    case OP_MOVE:
        return local_name(cache, proto, vm_operand_b(load), pc);
    case OP_GETUPVAL:
        return upvalue_name(cache, proto, vm_operand_b(load));
    case OP_SELF:
        return vm_operand_k(load) ? constant_name(cache, proto, vm_operand_c(load)) : 0;
    case OP_GETTABUP:
    case OP_GETFIELD:
        return constant_name(cache, proto, vm_operand_c(load));
    default:
        return 0;
    }
}

/* As the load of g is in `(f or g)(x)`. */
static bool may_be_skipped(struct memory_cache *cache, const struct vm_proto *proto, int load)
{
    uint32_t instruction;
    for (int pc = load - 1; pc >= 0 && load - pc < LONGEST_CALL &&
                            memory_cache_item(cache, proto->code, pc, &instruction);
         pc--)
        if (vm_opcode(instruction) == OP_JMP && pc + vm_operand_sj(instruction) == load)
            return true;
    return false;
}

/* Arguments go into higher registers, so the last instruction with the call's own is the load. */
static uintptr_t callee_name(struct memory_cache *cache, const struct vm_proto *proto, int call_pc,
                             uint32_t call)
{
    uint32_t load;
    for (int pc = call_pc - 1;
         pc >= 0 && call_pc - pc < LONGEST_CALL && memory_cache_item(cache, proto->code, pc, &load);
         pc--)
        if (vm_operand_a(load) == vm_operand_a(call) && vm_opcode(load) != OP_JMP &&
            vm_opcode(load) != OP_EXTRAARG)
            return may_be_skipped(cache, proto, pc) ? 0 : loaded_name(cache, proto, load, pc);
    return 0;
}

void naming_by_call_site(struct memory_cache *cache, const struct walk_frame *caller,
                         char name[VM_NAME_SIZE])
{
    struct vm_proto proto;
    uint32_t call;
    *name = '\0';
    if (!memory_cache_get(cache, caller->proto, &proto))
        return;
    const size_t pc = (caller->next_instruction - (uintptr_t)proto.code) / sizeof call - 1;
    if (proto.code_count < 0 || pc >= (size_t)proto.code_count ||
        !memory_cache_item(cache, proto.code, pc, &call))
        return;
    if (vm_opcode(call) == OP_TFORCALL)
        snprintf(name, VM_NAME_SIZE, "for iterator");
    else if (vm_opcode(call) == OP_CALL || vm_opcode(call) == OP_TAILCALL)
        memory_cache_string(cache, callee_name(cache, &proto, (int)pc, call), name, VM_NAME_SIZE);
}
