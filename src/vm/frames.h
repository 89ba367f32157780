/*
 * frames.h - what the collector reads of the frames in its own process. Everything here is inline,
 * for the hook's fast path.
 *
 * A `struct vm_frame *` is the number that layout.h gives a frame, and need not be an address. The
 * number of a frame that has ended may be compared, but given to none of these functions. A
 * `struct vm_record *` is the address of a frame's fields, which may move when Lua code runs.
 *
 * On LuaJIT a record is the frame's base, and a number has the base's index in place of the
 * frame's. What only lines, opcodes and zones need is not for LuaJIT.
 */
#ifndef LUATOP_VM_FRAMES_H
#define LUATOP_VM_FRAMES_H

#include "vm/bytecode.h"
#include "vm/luajit_hook_frames.h"
#include "vm/naming.h"
#include "vm/running.h"

struct vm_frame;
struct vm_record;

static inline const struct vm_frame *vm_frame_at(const lua_State *L, uintptr_t base)
{
    return (const struct vm_frame *)vm_number_of_base((uintptr_t)L, L, base);
}

/* Whether a frame's number is made of its thread and an index. */
static inline bool vm_frames_move(void)
{
    return VM_LAYOUT.frame.size_in_array || vm_runs_luajit();
}

/* In a hook this is the event's frame. */
static inline const struct vm_frame *vm_top_frame(const lua_State *L)
{
    if (vm_runs_luajit())
        return vm_frame_at(L, vm_top_base(L));
    return (const struct vm_frame *)vm_top_frame_of(&VM_LAYOUT, (uintptr_t)L, L);
}

/*
 * The same for a copy of the thread at `address`. LuaJIT stores its top frame only at events and
 * calls of C, so that may be one that has returned; but it is never lower than the real one.
 */
static inline uintptr_t vm_top_frame_of_copy(const struct vm_layout *layout, uintptr_t address,
                                             const void *fields)
{
    return vm_is_luajit(layout)
               ? vm_number_of_base(address, fields, vm_word(fields, layout->thread.frame))
               : vm_top_frame_of(layout, address, fields);
}

/* The base frame lies beneath the thread's first call, and has no caller. */
static inline const struct vm_frame *vm_base_frame(const lua_State *L)
{
    return (const struct vm_frame *)(vm_frames_move()
                                         ? vm_frame_in_array((uintptr_t)L, 0)
                                         : (uintptr_t)L + vm_facts.layout.thread.base_frame);
}

/* The deepest stack whose frames can be told apart. */
static inline size_t vm_most_frames(void)
{
    return vm_frames_move() ? VM_MOST_FRAMES_IN_ARRAY : SIZE_MAX;
}

/* These two are for frames that move. */

static inline size_t vm_frame_index(const struct vm_frame *frame)
{
    return (uintptr_t)frame / 2 % VM_MOST_FRAMES_IN_ARRAY;
}

static inline const lua_State *vm_frame_thread(const struct vm_frame *frame)
{
    return (const lua_State *)((uintptr_t)frame >> VM_FRAME_THREAD_SHIFT & -sizeof(void *));
}

static inline const struct vm_record *vm_record(const struct vm_frame *frame)
{
    if (vm_runs_luajit())
        return (const struct vm_record *)(vm_lowest_base(vm_frame_thread(frame)) +
                                          vm_frame_index(frame) * LUAJIT_SLOT_SIZE);
    if (!VM_LAYOUT.frame.size_in_array)
        return (const struct vm_record *)frame;
    return (const struct vm_record *)(vm_word(vm_frame_thread(frame), VM_LAYOUT.thread.base_frame) +
                                      vm_frame_index(frame) * VM_LAYOUT.frame.size_in_array);
}

static inline const struct vm_record *vm_top_record(const lua_State *L)
{
    return vm_runs_luajit() ? (const void *)vm_top_base(L) : vm_pointer(L, VM_LAYOUT.thread.frame);
}

/* Only for a frame above the base frame. */
static inline const struct vm_record *vm_caller_record(const struct vm_record *frame)
{
    if (vm_runs_luajit())
        return (const struct vm_record *)vm_base_of_caller((uintptr_t)frame);
    return VM_LAYOUT.frame.size_in_array
               ? (const struct vm_record *)((uintptr_t)frame - VM_LAYOUT.frame.size_in_array)
               : vm_pointer(frame, VM_FRAME_PREVIOUS);
}

/* Only for a frame above the base frame. */
static inline const struct vm_frame *vm_caller_of_call(const struct vm_frame *frame)
{
    if (vm_runs_luajit())
        return vm_frame_at(vm_frame_thread(frame), (uintptr_t)vm_caller_record(vm_record(frame)));
    return VM_LAYOUT.frame.size_in_array
               ? (const struct vm_frame *)((uintptr_t)frame - vm_frame_in_array(0, 1))
               : vm_pointer(frame, VM_FRAME_PREVIOUS);
}

static inline const struct vm_frame *vm_caller(const struct vm_frame *frame)
{
    return vm_frames_move() && vm_frame_index(frame) == 0 ? NULL : vm_caller_of_call(frame);
}

/* Only for a frame beneath the top one. LuaJIT's have no link upwards, so it is searched for. */
static inline const struct vm_frame *vm_callee(const struct vm_frame *frame)
{
    if (vm_runs_luajit()) {
        const struct vm_frame *callee = vm_top_frame(vm_frame_thread(frame));
        while (vm_frame_index(vm_caller_of_call(callee)) > vm_frame_index(frame))
            callee = vm_caller_of_call(callee);
        return callee;
    }
    return VM_LAYOUT.frame.size_in_array
               ? (const struct vm_frame *)((uintptr_t)frame + vm_frame_in_array(0, 1))
               : vm_pointer(frame, VM_FRAME_NEXT);
}

/* The slot of the Lua stack that holds the frame's function. */
static inline const void *vm_frame_slot(const struct vm_record *frame)
{
    return vm_pointer(frame, VM_LAYOUT.frame.function);
}

static inline uint32_t vm_frame_flags(const struct vm_record *frame)
{
    return (uint32_t)vm_int(frame, VM_LAYOUT.frame.flags);
}

static inline bool vm_runs_lua(const struct vm_record *frame)
{
    if (vm_runs_luajit())
        return vm_is_lua_at((uintptr_t)frame);
    const void *slot = vm_frame_slot(frame);
    if (!VM_LAYOUT.has_bare_tags)
        return vm_byte(slot, VM_VALUE_TAG) == VM_TAG_LUA_CLOSURE;
    return vm_byte(slot, VM_VALUE_TAG) == VM_LUA_CLOSURE &&
           !vm_byte(vm_pointer(slot, 0), VM_LAYOUT.closure.is_c);
}

/*
 * The same by the frame's flags, where it has them. Those hold even while the slot does not: before
 * 5.4 in a thread that has yielded, and before 5.4.4 when lua_close runs __close handlers.
 */
static inline bool vm_is_lua_frame(const struct vm_record *frame)
{
    const uint32_t bits = VM_LAYOUT.frame.is_lua | VM_LAYOUT.frame.is_c;
    return bits ? (vm_frame_flags(frame) & bits) == VM_LAYOUT.frame.is_lua : vm_runs_lua(frame);
}

/* `closure` is what lua_topointer gives for a Lua function. */
static inline uintptr_t vm_closure_proto(const void *closure)
{
    return vm_runs_luajit() ? vm_word(closure, LUAJIT_CLOSURE_HEADER) - VM_LAYOUT.proto.size
                            : vm_word(closure, VM_LAYOUT.closure.code);
}

/* Only for a frame that runs a Lua function. */
static inline uintptr_t vm_lua_proto(const struct vm_record *frame)
{
    return vm_closure_proto(vm_runs_luajit() ? vm_function_at((uintptr_t)frame)
                                             : vm_pointer(vm_frame_slot(frame), 0));
}

/* 0 for a C function. */
static inline uintptr_t vm_frame_proto(const struct vm_record *frame)
{
    return vm_runs_lua(frame) ? vm_lua_proto(frame) : 0;
}

/* Only for a frame that runs a C function. */
static inline uintptr_t vm_frame_c_function(const struct vm_record *frame)
{
    if (vm_runs_luajit())
        return vm_c_function_at((uintptr_t)frame);
    const void *slot = vm_frame_slot(frame);
    return VM_LAYOUT.has_bare_tags || vm_byte(slot, VM_VALUE_TAG) == VM_TAG_C_CLOSURE
               ? vm_word(vm_pointer(slot, 0), VM_LAYOUT.closure.code)
               : vm_word(slot, 0);
}

/* These two are for the frame of a Lua function that has made a call. */

static inline const uint32_t *vm_after_call(const struct vm_record *caller)
{
    return vm_pointer(caller, VM_LAYOUT.frame.next_instruction);
}

static inline enum vm_opcode vm_calling_opcode(const struct vm_record *caller)
{
    return vm_listed_opcode(&VM_LAYOUT, vm_after_call(caller)[-1]);
}

static inline uint32_t vm_index_in_code(const struct vm_record *frame, const uint32_t *instruction)
{
    const uint32_t *code = vm_pointer((const void *)vm_lua_proto(frame), VM_LAYOUT.proto.code);
    return (uint32_t)(instruction - code);
}

/* In a line or count event: the index of the instruction that is about to run. */
static inline uint32_t vm_position(const lua_State *L)
{
    const struct vm_record *frame = vm_top_record(L);
    const size_t own = VM_LAYOUT.thread.next_instruction;
    return vm_index_in_code(frame, own ? vm_pointer(L, own) : vm_after_call(frame)) - 1;
}

/* The index of the instruction after the one that called this frame; 0 if C code did. */
static inline uint32_t vm_call_position(const struct vm_record *frame)
{
    const struct vm_record *caller = vm_caller_record(frame);
    if (vm_runs_luajit()) { /* its code begins with a header, which has no index */
        const uintptr_t next = vm_return_address_at((uintptr_t)frame);
        return next ? (uint32_t)((next - vm_lua_proto(caller) - VM_LAYOUT.proto.size) /
                                 sizeof(uint32_t)) -
                          1
                    : 0;
    }
    return __builtin_expect(vm_runs_lua(caller), 1)
               ? vm_index_in_code(caller, vm_after_call(caller))
               : 0;
}

/* Whether the caller is a Lua function at an instruction other than a call, as for a metamethod. */
static inline bool vm_calls_implicitly(const struct vm_record *caller)
{
    return vm_is_lua_frame(caller) && !vm_is_call(vm_calling_opcode(caller));
}

/*
 * Before 5.4: whether the new frame of a Lua function is about to replace its caller's. A message
 * handler may be called at that instruction too, but not for all its results.
 */
static inline bool vm_will_replace_caller(const struct vm_record *frame)
{
    const struct vm_record *caller = vm_caller_record(frame);
    return unlikely((int16_t)vm_frame_flags(frame) == LUA_MULTRET) && vm_is_lua_frame(caller) &&
           vm_calling_opcode(caller) == OP_TAILCALL;
}

/* Whether a tail call is reported as a plain one, and LUA_HOOKTAILCALL stands for its late return.
 */
static inline bool vm_hides_tail_calls(void)
{
    return VM_LAYOUT.tail_calls == VM_TAIL_CALL_AS_A_CALL;
}

enum {
    VM_NO_EVENT = LUA_HOOKTAILCALL + 1
};

/* An event as 5.4 would report it, or VM_NO_EVENT for one that 5.4 does not have. */
static inline int vm_event(const lua_State *L, int event)
{
    if (VM_LAYOUT.tail_calls == VM_TAIL_CALL_IN_PLACE ||
        (event != LUA_HOOKCALL && event != LUA_HOOKTAILCALL))
        return event;
    if (vm_hides_tail_calls() && event == LUA_HOOKTAILCALL)
        return VM_NO_EVENT;
    const struct vm_record *frame = vm_top_record(L);
    return vm_runs_lua(frame) && vm_will_replace_caller(frame) ? LUA_HOOKTAILCALL : LUA_HOOKCALL;
}

/* The bit of a hook's mask that asks for an event, as Lua has reported that. */
static inline int vm_mask_of_event(int event)
{
    if (event != LUA_HOOKTAILCALL)
        return 1 << event;
    return vm_hides_tail_calls() ? LUA_MASKRET : LUA_MASKCALL;
}

/* For the frame of a tail call's event: the one in which the callee will run. */
static inline const struct vm_frame *vm_replaced_frame(const struct vm_frame *frame)
{
    return VM_LAYOUT.tail_calls == VM_TAIL_CALL_IN_PLACE ? frame : vm_caller_of_call(frame);
}

/* Whether a hook has made the thread yield, so that it will go on without an event. */
static inline bool vm_has_yielded_in_hook(const lua_State *L)
{
    return vm_status(L) == LUA_YIELD && vm_is_lua_frame(vm_top_record(L));
}

/* Whether the top frame's function is the one that xpcall or its like has set to handle errors. */
static inline bool vm_runs_message_handler(const lua_State *L)
{
    const size_t offset = vm_word(L, vm_facts.message_handler_offset);
    return offset && vm_word(vm_pointer(L, vm_facts.layout.thread.stack), offset) ==
                         vm_word(vm_frame_slot(vm_top_record(L)), 0);
}

static inline struct vm_call vm_luajit_frame_call(const lua_State *L, const struct vm_record *frame)
{
    const void *closure = vm_function_at((uintptr_t)frame);
    const uintptr_t next = vm_return_address_at((uintptr_t)frame);
    const uintptr_t caller = next ? vm_linked_base((uintptr_t)frame) : 0;
    return (struct vm_call){
        .global = (uintptr_t)vm_state_of(L),
        .function = vm_runs_lua(frame) ? (uintptr_t)closure : vm_frame_c_function(frame),
        .proto = vm_frame_proto(frame),
        .caller_proto = next ? vm_closure_proto(vm_function_at(caller)) : 0,
        .caller_instruction = next,
        .caller_closure = next ? (uintptr_t)vm_function_at(caller) : 0,
        .caller_base = caller,
        .has_upvalues = !vm_runs_lua(frame) && vm_byte(closure, VM_LAYOUT.closure.upvalue_count),
    };
}

/* A frame's function and where it was called, for naming it. */
static inline struct vm_call vm_frame_call(const lua_State *L, const struct vm_record *frame)
{
    if (vm_runs_luajit())
        return vm_luajit_frame_call(L, frame);
    struct vm_frame_copy copy, caller;
    struct vm_closure closure = { 0 };
    if (!vm_read_frame(vm_own(), (uintptr_t)frame, &copy) ||
        !vm_read_frame(vm_own(), copy.previous, &caller))
        return (struct vm_call){ 0 };
    vm_read_closure(vm_own(), copy.function, &closure);
    const bool has_call_site = vm_made_call(&VM_LAYOUT, &caller, &copy);
    return (struct vm_call){
        .global = (uintptr_t)vm_state_of(L),
        .function = vm_runs_lua(frame) ? copy.function.bits : closure.code,
        .proto = vm_frame_proto(frame),
        .caller_proto = has_call_site ? vm_frame_proto(vm_caller_record(frame)) : 0,
        .caller_instruction = has_call_site ? caller.next_instruction : 0,
        .has_upvalues = closure.first_upvalue,
    };
}

#endif
