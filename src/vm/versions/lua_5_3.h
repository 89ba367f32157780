/* lua_5_3.h - the description of Lua 5.3. */
#ifndef LUATOP_VM_VERSIONS_LUA_5_3_H
#define LUATOP_VM_VERSIONS_LUA_5_3_H

#include "vm/layout.h"
#include "vm/opcodes.h"

/* clang-format off */
static const struct vm_layout vm_lua_5_3 = {
    .version = VM_LUA_5_3,
    .registry_index = -1001000, .upvalue_index = -1001000,
    .tail_calls = VM_TAIL_CALL_ABOVE,
    .integer_tag = VM_TAG_OTHER_NUMBER,
    .thread = { .status = 12, .allows_hook = 204, .global = 24, .frame = 32, .stack = 56,
                .handler = 88, .base_frame = 96, .c_calls = 198 },
    .frame = { .next_instruction = 40, .flags = 64, .registers = 32, .top = 8,
               .is_lua = 0x02 << 16, .is_tail = 0x20 << 16, .is_interrupted = 0x04 << 16 },
    .global = { .heap = 16, .registry = 64, .white = 84, .phase = 85,
                .settings = 87, .settings_size = 1,
                .objects = 88, .sweep_position = 96, .finalizable = 104, .gray = 112,
                .to_finalize = 152, .multiplier_before_main = 16,
                .main_thread = 200, .metamethod_names = 224, .metatables = 416 },
    .gc = { .phases = { VM_PHASE_PROPAGATE, VM_PHASE_BEFORE_ATOMIC, VM_PHASE_SWEEP,
                        VM_PHASE_SWEEP + 1, VM_PHASE_SWEEP + 2, VM_PHASE_SWEEP + 3,
                        VM_PHASE_FINALIZE, VM_PHASE_PAUSE, VM_PHASE_ATOMIC },
            .white_bits = 0x03, .black_bit = 0x04,
            .sweep_credit = 3000, .checks_after_pushing = true },
    .string = { .short_length = 11, .length = 16, .bytes = 24 },
    .closure = { .upvalue_count = 10, .code = 24 },
    .table = { .log_node_count = 11, .nodes = 24, .array_count = 12, .array = 16,
               .node_size = 32, .key = 16, .key_tag = 24 },
    .proto = { .type = 9, .size = 120, .parameter_count = 10, .counts = 16, .line = 40,
               .constants = 48, .code = 56, .children = 64, .upvalues = 88, .lines = 72,
               .locals = 80, .source = 104, .upvalue_size = 16 },
    .heap = { .has_ephemerons = true, .strings = 48, .frames_have_base = true,
              .register_count = 12, .upvalue = { .next = 16 },
              .userdata = { .metatable = 16, .length = 24, .value = 32, .value_tag = 10 } },
    .code = { .has_wide_operands = true, .opcodes = {
        OP_MOVE, OP_LOADK, OP_LOADKX, OP_LOADBOOL, OP_LOADNIL, OP_GETUPVAL, OP_GETTABUP,
        OP_GETTABLE, OP_SETTABUP, OP_SETUPVAL, OP_SETTABLE, OP_NEWTABLE, OP_SELF, OP_ADD, OP_SUB,
        OP_MUL, OP_MOD, OP_POW, OP_DIV, OP_IDIV, OP_BAND, OP_BOR, OP_BXOR, OP_SHL, OP_SHR, OP_UNM,
        OP_BNOT, OP_NOT, OP_LEN, OP_CONCAT, OP_JMP, OP_EQ, OP_LT, OP_LE, OP_TEST, OP_TESTSET,
        OP_CALL, OP_TAILCALL, OP_RETURN, OP_FORLOOP, OP_FORPREP, OP_TFORCALL, OP_TFORLOOP,
        OP_SETLIST, OP_CLOSURE, OP_VARARG, OP_EXTRAARG } },
};
/* clang-format on */

#endif
