/* lines.h - finds the source line of one instruction, in a Lua that need not be in this process. */
#ifndef LUATOP_VM_LINES_H
#define LUATOP_VM_LINES_H

#include "vm/memory.h"

/*
 * The line that a frame of the prototype is at, given the frame's next instruction. 0 if the code
 * is stripped, has not begun or cannot be read.
 */
uint32_t vm_line_before(struct vm vm, uintptr_t proto_address, uintptr_t next_instruction);

#endif
