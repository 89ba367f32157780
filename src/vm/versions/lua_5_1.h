/* lua_5_1.h - the description of Lua 5.1. */
#ifndef LUATOP_VM_VERSIONS_LUA_5_1_H
#define LUATOP_VM_VERSIONS_LUA_5_1_H

#include "vm/layout.h"
#include "vm/opcodes.h"

/* clang-format off */
static const struct vm_layout vm_lua_5_1 = {
    .version = VM_LUA_5_1,
    .registry_index = -10000, .upvalue_index = -10002,
    .tail_calls = VM_TAIL_CALL_AS_A_CALL,
    .has_bare_tags = true,
    .thread = { .status = 10, .allows_hook = 101, .global = 32, .frame = 40, .stack = 64,
                .handler = 168, .base_frame = 80, .next_instruction = 48, .c_calls = 96 },
    .frame = { .size_in_array = 40, .function = 8, .next_instruction = 24, .flags = 32,
               .tail_calls = 36 },
    .global = { .allocator = 16, .heap = 112, .heap_form = VM_HEAP_SECOND, .registry = 160,
                .white = 32, .phase = 33, .unpaid_debt = 136, .swept_strings = 36,
                .objects = 40, .sweep_position = 48, .gray = 56, .to_finalize = 80,
                .main_thread = 176, .metamethod_names = 296, .metatables = 224 },
    .gc = { .phases = { VM_PHASE_PAUSE, VM_PHASE_PROPAGATE, VM_PHASE_SWEEP, VM_PHASE_SWEEP + 1,
                        VM_PHASE_FINALIZE },
            .white_bits = 0x03, .black_bit = 0x04, .finalized_bit = 0x08, .sweep_credit = 1024 },
    .string = { .length = 16, .bytes = 24 },
    .closure = { .is_c = 10, .upvalue_count = 11, .code = 32 },
    .table = { .log_node_count = 11, .nodes = 32, .array_count = 56, .array = 24,
               .node_size = 40, .key = 16, .key_tag = 24 },
    .proto = { .type = 9, .size = 120, .parameter_count = 113, .counts = 72, .line = 96,
               .constants = 16, .code = 24, .children = 32, .upvalues = 56, .lines = 40,
               .locals = 48, .source = 64, .upvalue_size = 8 },
    .heap = { .environment = 24, .globals = 120, .frames_have_base = true,
              .has_stale_slots = true, .ends_locals_early = true, .register_count = 115,
              .upvalue = { .value = 16 },
              .userdata = { .metatable = 16, .length = 32, .value = 24 } },
    .code = { .has_wide_operands = true, .lists_upvalues = true, .opcodes = {
        OP_MOVE, OP_LOADK, OP_LOADBOOL, OP_LOADNIL, OP_GETUPVAL, OP_GETGLOBAL, OP_GETTABLE,
        OP_SETGLOBAL, OP_SETUPVAL, OP_SETTABLE, OP_NEWTABLE, OP_SELF, OP_ADD, OP_SUB, OP_MUL,
        OP_DIV, OP_MOD, OP_POW, OP_UNM, OP_NOT, OP_LEN, OP_CONCAT, OP_JMP, OP_EQ, OP_LT, OP_LE,
        OP_TEST, OP_TESTSET, OP_CALL, OP_TAILCALL, OP_RETURN, OP_FORLOOP, OP_FORPREP, OP_TFORLOOP,
        OP_SETLIST, OP_CLOSE, OP_CLOSURE, OP_VARARG } },
};
/* clang-format on */

#endif
