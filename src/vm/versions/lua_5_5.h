/* lua_5_5.h - the description of Lua 5.5. */
#ifndef LUATOP_VM_VERSIONS_LUA_5_5_H
#define LUATOP_VM_VERSIONS_LUA_5_5_H

#include "vm/layout.h"
#include "vm/opcodes.h"

/* clang-format off */
static const struct vm_layout vm_lua_5_5 = {
    .version = VM_LUA_5_5,
    .registry_index = -(INT32_MAX / 2 + 1000), .upvalue_index = -(INT32_MAX / 2 + 1000),
    .integer_tag = VM_TAG_NUMBER,
    .thread = { .status = 11, .allows_hook = 10, .global = 24, .frame = 32, .stack = 48,
                .handler = 88, .base_frame = 96 },
    .frame = { .next_instruction = 32, .flags = 60,
               .is_c = 1 << 15, .is_tail = 1 << 22, .is_interrupted = 1 << 20 | 1 << 24,
               .calls_finalizer = 1 << 24 },
    .global = { .heap = 16, .heap_form = VM_HEAP_DIFFERENCE, .registry = 64,
                .white = 106, .phase = 107, .kind = 108, .in_step = 109,
                .settings = 110, .settings_size = 1,
                .objects = 112, .sweep_position = 120, .finalizable = 128, .gray = 136,
                .to_finalize = 176, .first_survivor = 192, .first_newly_old = 216,
                .holds_main_thread = true,
                .main_thread = 1416, .metamethod_names = 272, .metatables = 472 },
    .gc = { .phases = { 0, 1, 2, 3, 4, 5, 6, 7, 8 },
            .generational_kind = 1, .white_bits = 0x18, .black_bit = 0x20, .age_bits = 0x07,
            .flag_suffices = true },
    .string = { .short_length = 11, .length = 16, .bytes = 24, .long_is_apart = true },
    .closure = { .upvalue_count = 10, .code = 24 },
    .table = { .log_node_count = 11, .nodes = 24, .array_count = 12, .array = 16,
               .array_is_split = true, .node_size = 24, .key = 16, .key_tag = 9 },
    .proto = { .type = 10, .size = 128, .parameter_count = 10, .counts = 16, .line = 44,
               .constants = 56, .code = 64, .children = 72, .upvalues = 80, .lines = 88,
               .locals = 104, .source = 112, .absolute_line_count = 40, .absolute_lines = 96,
               .upvalue_size = 16 },
    .heap = { .has_ephemerons = true, .before_nodes = 8, .strings = 48,
              .register_count = 12, .fixed_code_bit = 4, .upvalue = { .value = 16, .next = 24 },
              .userdata = { .metatable = 24, .length = 16, .value_count = 10 } },
    .code = { .table_size_bits = 6, .opcodes = {
        [32] = OP_SHLI, OP_SHRI, [81] = OP_GETVARG, OP_ERRNNIL, OP_VARARGPREP, OP_EXTRAARG } },
};
/* clang-format on */

#endif
