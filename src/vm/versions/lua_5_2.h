/* lua_5_2.h - the description of Lua 5.2. */
#ifndef LUATOP_VM_VERSIONS_LUA_5_2_H
#define LUATOP_VM_VERSIONS_LUA_5_2_H

#include "vm/layout.h"
#include "vm/opcodes.h"

/* clang-format off */
static const struct vm_layout vm_lua_5_2 = {
    .version = VM_LUA_5_2,
    .registry_index = -1001000, .upvalue_index = -1001000,
    .tail_calls = VM_TAIL_CALL_ABOVE,
    .thread = { .status = 10, .allows_hook = 73, .global = 24, .frame = 32, .stack = 56,
                .handler = 112, .base_frame = 128, .c_calls = 70 },
    .frame = { .next_instruction = 56, .flags = 32, .registers = 48, .top = 8,
               .is_lua = 0x01 << 16, .is_tail = 0x40 << 16, .is_interrupted = 0x02 << 16 },
    .global = { .heap = 16, .registry = 64, .white = 84, .phase = 85, .kind = 86,
                .settings = 87, .settings_size = 1,
                .objects = 96, .sweep_position = 112, .finalizable = 104, .gray = 128,
                .to_finalize = 168, .swept_strings = 88, .multiplier_before_main = 16,
                .main_thread = 264, .metamethod_names = 288, .metatables = 424 },
    .gc = { .phases = { VM_PHASE_PROPAGATE, VM_PHASE_ATOMIC, VM_PHASE_SWEEP, VM_PHASE_SWEEP + 1,
                        VM_PHASE_SWEEP + 2, VM_PHASE_PAUSE },
            .generational_kind = 2, .white_bits = 0x03, .black_bit = 0x04, .age_bits = 0x40,
            .finalized_bit = 0x08, .sweep_credit = 3000, .checks_on_entry = true },
    .string = { .length = 16, .bytes = 24 },
    .closure = { .upvalue_count = 10, .code = 24 },
    .table = { .log_node_count = 11, .nodes = 24, .array_count = 12, .array = 16,
               .node_size = 40, .key = 16, .key_tag = 24 },
    .proto = { .type = 9, .size = 128, .parameter_count = 120, .counts = 80, .line = 104,
               .constants = 16, .code = 24, .children = 32, .upvalues = 56, .lines = 40,
               .locals = 48, .source = 72, .upvalue_size = 16 },
    .heap = { .has_ephemerons = true, .strings = 48, .frames_have_base = true,
              .register_count = 122, .upvalue = { .value = 16 },
              .userdata = { .metatable = 16, .length = 32, .value = 24 } },
    .code = { .has_wide_operands = true, .opcodes = {
        OP_MOVE, OP_LOADK, OP_LOADKX, OP_LOADBOOL, OP_LOADNIL, OP_GETUPVAL, OP_GETTABUP,
        OP_GETTABLE, OP_SETTABUP, OP_SETUPVAL, OP_SETTABLE, OP_NEWTABLE, OP_SELF, OP_ADD, OP_SUB,
        OP_MUL, OP_DIV, OP_MOD, OP_POW, OP_UNM, OP_NOT, OP_LEN, OP_CONCAT, OP_JMP, OP_EQ, OP_LT,
        OP_LE, OP_TEST, OP_TESTSET, OP_CALL, OP_TAILCALL, OP_RETURN, OP_FORLOOP, OP_FORPREP,
        OP_TFORCALL, OP_TFORLOOP, OP_SETLIST, OP_CLOSURE, OP_VARARG, OP_EXTRAARG } },
};
/* clang-format on */

#endif
