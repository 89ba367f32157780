#include "vm/luajit/bindings.h"

#include "vm/code.h"
#include "vm/tables.h"
#include "vm/versions/luajit.h"

enum {
    MOST_TABLES = 128,
    MOST_NODES = 1 << 13,
    LARGEST_TABLE_LOG = 10, /* a larger table is data */
};

/* The tables are searched in the order in which they are met, so the nearest come first. */
struct binding_search {
    struct vm vm;
    uintptr_t code;
    const char *expected;
    bool is_confirmed;
    char nearest[VM_NAME_SIZE];
    uintptr_t tables[MOST_TABLES];
    size_t table_count;
};

static void add_table_at(struct binding_search *search, uintptr_t reference)
{
    uintptr_t table;
    if (!vm_get(search->vm.memory, reference, &table))
        return;
    table = luajit_address_of(table);
    for (size_t i = 0; i < search->table_count; i++)
        if (search->tables[i] == table)
            return;
    if (table && search->table_count < MOST_TABLES)
        search->tables[search->table_count++] = table;
}

/* The namespace of a C library keeps the functions that have been used in its environment. */
static void examine(struct binding_search *search, uintptr_t slot, uintptr_t name)
{
    const struct vm vm = search->vm;
    uint64_t bits;
    struct vm_closure closure = { 0 };
    if (!vm_get(vm.memory, slot, &bits))
        return;
    const uintptr_t object = luajit_address_of(bits);
    switch (luajit_type_of(bits)) {
    case LUAJIT_TABLE:
        add_table_at(search, slot);
        return;
    case LUAJIT_USERDATA:
        add_table_at(search, object + LUAJIT_METATABLE);
        add_table_at(search, object + LUAJIT_ENVIRONMENT);
        return;
    case LUAJIT_CDATA:
        vm_get(vm.memory, object + LUAJIT_CDATA_VALUE, &closure.code);
        break;
    case LUAJIT_FUNCTION:
        vm_read_closure(vm, (struct vm_value){ object, VM_TAG_C_CLOSURE }, &closure);
        break;
    default:
        return;
    }
    char found[VM_NAME_SIZE];
    if (closure.code != search->code || !vm_read_string(vm, name, found, sizeof found))
        return;
    search->is_confirmed |= strcmp(found, search->expected) == 0;
    if (!*search->nearest)
        memcpy(search->nearest, found, sizeof found);
}

static void examine_variables(struct binding_search *search,
                              const struct luajit_caller_frame *caller)
{
    const struct vm vm = search->vm;
    struct vm_proto proto;
    if (!vm_read_proto(vm, caller->proto, &proto))
        return;
    for (int i = 0; caller->closure && i < proto.upvalue_count; i++) {
        uintptr_t upvalue, slot;
        if (vm_item(vm.memory, caller->closure + vm.layout->closure.code, i, &upvalue) &&
            vm_get(vm.memory, upvalue + LUAJIT_UPVALUE_SLOT, &slot))
            examine(search, slot, vm_upvalue_name(vm, &proto, (unsigned)i));
    }
    const ptrdiff_t position =
        (ptrdiff_t)((caller->next_instruction - proto.code) / sizeof(uint32_t)) - 1;
    struct vm_locals locals = { 0 };
    for (uintptr_t slot = caller->base;
         slot && vm_next_local(vm, &proto, &locals) && locals.local.start_pc <= position;) {
        if (position >= locals.local.end_pc)
            continue;
        examine(search, slot, locals.local.name);
        slot += LUAJIT_SLOT_SIZE;
    }
    if (caller->closure)
        add_table_at(search, caller->closure + LUAJIT_ENVIRONMENT);
}

void luajit_name_by_binding(struct vm vm, uintptr_t code, const struct luajit_caller_frame *caller,
                            char name[VM_NAME_SIZE])
{
    struct binding_search search = { .vm = vm, .code = code, .expected = name };
    examine_variables(&search, caller);
    for (size_t i = 0, nodes = 0;
         i < search.table_count && nodes < MOST_NODES && !search.is_confirmed; i++) {
        struct vm_fields fields = vm_fields_of(vm, search.tables[i], LARGEST_TABLE_LOG);
        nodes += fields.count;
        add_table_at(&search, search.tables[i] + LUAJIT_METATABLE);
        while (vm_next_field(vm, &fields))
            examine(&search, fields.nodes + (fields.next - 1) * vm.layout->table.node_size,
                    fields.key);
    }
    if (!search.is_confirmed)
        memcpy(name, search.nearest, sizeof search.nearest);
}
