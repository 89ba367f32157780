/* lua_5_4.h - the description of Lua 5.4. */
#ifndef LUATOP_VM_VERSIONS_LUA_5_4_H
#define LUATOP_VM_VERSIONS_LUA_5_4_H

#include "vm/layout.h"
#include "vm/opcodes.h"

/* clang-format off */
static const struct vm_layout vm_lua_5_4 = {
    .version = VM_LUA_5_4,
    .registry_index = -1001000, .upvalue_index = -1001000,
    .integer_tag = VM_TAG_NUMBER,
    .thread = { .status = 10, .allows_hook = 11, .global = 24, .frame = 32, .stack = 48,
                .handler = 88, .base_frame = 96 },
    .frame = { .next_instruction = 32, .flags = 60,
               .is_c = 0x02 << 16, .is_tail = 0x30 << 16, .is_interrupted = 0xC8 << 16,
               .calls_finalizer = 0x40 << 16, .may_call_finalizer = 0x80 << 16,
               .is_called_from_c = 0x04 << 16 },
    .global = { .heap = 16, .registry = 64, .white = 100, .phase = 101, .kind = 102,
                .in_step = 103, .settings = 104, .settings_size = 8, .last_major_work = 40,
                .objects = 112, .sweep_position = 120, .finalizable = 128, .gray = 136,
                .to_finalize = 176, .first_survivor = 192, .first_newly_old = 216,
                .main_thread = 264, .metamethod_names = 280, .metatables = 480 },
    .gc = { .phases = { 0, 1, 2, 3, 4, 5, 6, 7, 8 },
            .generational_kind = 1, .white_bits = 0x18, .black_bit = 0x20, .age_bits = 0x07 },
    .string = { .short_length = 11, .length = 16, .bytes = 24 },
    .closure = { .upvalue_count = 10, .code = 24 },
    .table = { .log_node_count = 11, .nodes = 24, .array_count = 12, .array = 16,
               .node_size = 24, .key = 16, .key_tag = 9 },
    .proto = { .type = 10, .size = 128, .parameter_count = 10, .counts = 16, .line = 44,
               .constants = 56, .code = 64, .children = 72, .upvalues = 80, .lines = 88,
               .locals = 104, .source = 112, .absolute_line_count = 40, .absolute_lines = 96,
               .upvalue_size = 16 },
    .heap = { .has_ephemerons = true, .has_array_hint = true, .strings = 48,
              .register_count = 12, .upvalue = { .value = 16, .next = 24 },
              .userdata = { .metatable = 24, .length = 16, .value_count = 10 } },
};
/* clang-format on */

#endif
