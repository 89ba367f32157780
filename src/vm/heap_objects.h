/* heap_objects.h - the blocks and references of strings, functions and userdata, for a heap walk.
 */
#ifndef LUATOP_VM_HEAP_OBJECTS_H
#define LUATOP_VM_HEAP_OBJECTS_H

#include "vm/heap_walker.h"
#include "vm/objects.h"

enum {
    VM_PROTO_ARRAYS = 7
};

/* These follow no pointer, so vm_check_heap can try them on a Lua that may differ. */

size_t vm_string_size(const void *string); /* without external bytes */
size_t vm_closure_size(const void *closure);
size_t vm_userdata_size(const void *userdata);
size_t vm_user_value_offset(size_t index);
void vm_proto_blocks(const void *proto, struct range blocks[VM_PROTO_ARRAYS]);
struct range vm_string_table_block(const void *record);

/* For an object that is neither a table nor a thread. */
void walker_visit_object(struct walker *walker, walk_object object);

#endif
