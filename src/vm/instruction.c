#include "vm/instruction.h"

#include "vm/opcodes.h"

#define NAME(name) #name,

static const char *const names[] = { VM_FOR_EACH_OPCODE(NAME) };

const struct opcode_set vm_opcodes = { names, VM_OPCODE_COUNT };
