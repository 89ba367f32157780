#include "vm/tables.h"

#include "base/array.h"
#include "vm/identify.h"
#include "vm/versions/luajit.h"

enum {
    LARGEST_NODE = 40,
    LONGEST_KEY = 63,
};

/* 0 if it cannot be read. */
static uint64_t count_nodes(struct vm vm, uintptr_t table)
{
    uint32_t mask;
    uint8_t log;
    if (vm_is_luajit(vm.layout))
        return vm_get(vm.memory, table + LUAJIT_TABLE_NODE_MASK, &mask) ? (uint64_t)mask + 1 : 0;
    const bool is_read = vm_get(vm.memory, table + vm.layout->table.log_node_count, &log);
    return is_read && log < 64 ? (uint64_t)1 << log : 0;
}

struct vm_fields vm_fields_of(struct vm vm, uintptr_t table, unsigned largest_log)
{
    struct vm_fields fields = { 0 };
    const uint64_t count = table ? count_nodes(vm, table) : 0;
    if (count == 0 || count > (uint64_t)1 << largest_log ||
        !vm_get(vm.memory, table + vm.layout->table.nodes, &fields.nodes))
        return fields;
    fields.count = count;
    /* All at once, since the table may grow and move while another process runs. */
    vm_prefetch(vm.memory, fields.nodes, fields.count * vm.layout->table.node_size);
    return fields;
}

/* The key of a field without a value may have been freed. */
static bool has_string_key(const struct vm_layout *layout, const uint8_t *node)
{
    if (vm_is_luajit(layout))
        return luajit_type_of(vm_word(node, layout->table.key)) == LUAJIT_STRING &&
               luajit_type_of(vm_word(node, 0)) != LUAJIT_NIL;
    return (node[layout->table.key_tag] | VM_TAG_COLLECTABLE) == VM_TAG_SHORT_STRING &&
           (node[VM_VALUE_TAG] & 0x0F) != 0;
}

bool vm_next_field(struct vm vm, struct vm_fields *fields)
{
    const __typeof__(vm.layout->table) *at = &vm.layout->table;
    uint8_t node[LARGEST_NODE];
    while (
        fields->next < fields->count &&
        vm_read(vm.memory, fields->nodes + fields->next++ * at->node_size, node, at->node_size)) {
        if (!has_string_key(vm.layout, node))
            continue;
        fields->key = vm_word(node, at->key);
        if (vm_is_luajit(vm.layout))
            fields->key = luajit_address_of(fields->key);
        fields->value = vm_make_value(vm, vm_word(node, 0), node[VM_VALUE_TAG]);
        return true;
    }
    return false;
}

uintptr_t vm_field(struct vm vm, struct vm_fields fields, const char *key, enum vm_tag tag)
{
    for (char found[LONGEST_KEY + 1]; vm_next_field(vm, &fields);)
        if (fields.value.tag == tag && vm_read_string(vm, fields.key, found, sizeof found) &&
            strcmp(found, key) == 0)
            return fields.value.bits;
    return 0;
}

bool vm_list_item(struct vm vm, uintptr_t table, unsigned index, struct vm_value *value)
{
    uint32_t count;
    uintptr_t array;
    index += vm_is_luajit(vm.layout); /* its array starts at the key 0 */
    if (!table || !vm_get(vm.memory, table + vm.layout->table.array_count, &count) ||
        index >= count || !vm_get(vm.memory, table + vm.layout->table.array, &array))
        return false;
    if (!vm.layout->table.array_is_split)
        return vm_read_value(vm, array + index * vm_value_size(vm.layout), value);
    return vm_get(vm.memory, array - (index + 1) * sizeof value->bits, &value->bits) &&
           vm_get(vm.memory, array + sizeof count + index, &value->tag);
}

bool vm_choose_table_shape(struct vm_layout *layout, size_t shape)
{
    /* None; an int before the size, as in Redis and Valkey; a byte there; a word after it. */
    static const struct {
        uint8_t size_shift, pointer_shift;
    } patches[] = { { 0, 0 }, { 5, 8 }, { 1, 0 }, { 0, 8 } };
    /* Until 5.2.4, tables were those of 5.1. */
    const size_t releases = layout->version == VM_LUA_5_2 ? 2 : 1;
    const bool exists = shape < (vm_is_luajit(layout) ? 1 : releases * ARRAY_LENGTH(patches));
    layout->table = vm_stock_layout(shape % releases ? VM_LUA_5_1 : layout->version)->table;
    if (!exists)
        return false;
    const uint8_t shift = patches[shape / releases].pointer_shift;
    layout->table.log_node_count += patches[shape / releases].size_shift;
    layout->table.nodes += shift;
    layout->table.array += shift;
    layout->table.array_count += shift;
    return true;
}

static uintptr_t modules_in(struct vm vm, uintptr_t registry)
{
    return vm_field(vm, vm_fields_of(vm, registry, VM_LARGEST_REGISTRY_LOG), "_LOADED",
                    VM_TAG_TABLE);
}

/* In its own process luatop has checked the shape, and a wrong guess could crash. */
uintptr_t vm_find_modules(struct vm_layout *layout, struct memory_cache *memory, uintptr_t registry)
{
    const struct vm vm = { layout, memory };
    uintptr_t modules = modules_in(vm, registry);
    for (size_t shape = 1; !modules && memory && vm_choose_table_shape(layout, shape); shape++)
        modules = modules_in(vm, registry);
    return modules;
}
