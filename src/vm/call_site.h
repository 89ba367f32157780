/* call_site.h - names a function after the variable or field through which it is being called. */
#ifndef LUATOP_VM_CALL_SITE_H
#define LUATOP_VM_CALL_SITE_H

#include "vm/definitions.h"

/*
 * `next_instruction` is that of the calling frame. Leaves "" where the code gives no name, or only
 * that of a local variable and `fields_only` is set.
 */
void vm_name_by_call_site(struct vm vm, uintptr_t caller_proto, uintptr_t next_instruction,
                          bool fields_only, char name[VM_NAME_SIZE]);

#endif
