/* tables.h - reads the fields and the list items of a Lua table. */
#ifndef LUATOP_VM_TABLES_H
#define LUATOP_VM_TABLES_H

#include "vm/objects.h"

/* Goes through the fields of a table that have short strings as keys. */
struct vm_fields {
    uintptr_t nodes;
    size_t next, count;
    uintptr_t key; /* these two are the present field's */
    struct vm_value value;
};

/* Empty if the table has more than 2 to the power `largest_log` nodes. */
struct vm_fields vm_fields_of(struct vm vm, uintptr_t table, unsigned largest_log);
bool vm_next_field(struct vm vm, struct vm_fields *fields);

/* The value under this key; 0 if there is none with this tag. */
uintptr_t vm_field(struct vm vm, struct vm_fields fields, const char *key, enum vm_tag tag);

/* Reads an item of the table's array part, counting from 0. */
bool vm_list_item(struct vm vm, uintptr_t table, unsigned index, struct vm_value *value);

/*
 * Patches and releases move the fields of tables, and no one table shows how. This gives the layout
 * one of the known shapes, counting from 0, the stock one. False past the last.
 */
bool vm_choose_table_shape(struct vm_layout *layout, size_t shape);

/* The table of loaded modules, or 0. It leaves in `layout` the shape with which it found that. */
uintptr_t vm_find_modules(struct vm_layout *layout, struct memory_cache *memory,
                          uintptr_t registry);

enum {
    VM_LARGEST_REGISTRY_LOG = 20
};

#endif
