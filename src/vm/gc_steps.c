#include "vm/gc_steps.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/map.h"
#include "vm/bytecode.h"
#include "vm/states.h"
#include "vm/tables.h"

enum {
    USUAL_MULTIPLIER = 200,
    SMALLEST_MULTIPLIER = 40,
    MOST_HIDDEN_SWEEPS = 16,
    MOST_SEARCHES = 8,
    LARGEST_GLOBALS_LOG = 13,
    SMALL_DEBT_BYTES = 512,
};

/* What the running function says of a step. From STEP_POSSIBLE on, any debt that is due shows one.
 */
enum verdict {
    STEP_IMPOSSIBLE,
    STEP_IF_SWEEPING,   /* any debt may be left from earlier, so only credit counts */
    STEP_IF_SMALL_DEBT, /* a large one more likely means that a new object is being filled */
    STEP_POSSIBLE,
    STEP_OR_CHECK, /* if it is in no step, it is at a check of the gc, which does not last */
    STEP_IF_DUE,   /* certain if a step is due; otherwise as STEP_IF_SWEEPING */
    STEP_CERTAIN,
};

/* Strings come first where they are swept apart. Until then the credit is that of the marking. */
static bool is_in_sweep(struct vm vm, const struct vm_gc *gc)
{
    if (gc->phase == VM_PHASE_SWEEP && vm.layout->global.swept_strings)
        return gc->swept_strings > 0;
    return gc->phase >= VM_PHASE_SWEEP && gc->phase <= VM_PHASE_FINALIZE;
}

/* The most credit that a step leaves when it ends in the sweep. */
static int64_t sweep_credit(struct vm vm, const struct vm_gc *gc)
{
    const __typeof__(vm.layout->global) *at = &vm.layout->global;
    int multiplier = USUAL_MULTIPLIER;
    if (at->multiplier_before_main)
        vm_get(vm.memory, gc->address + at->main_thread - at->multiplier_before_main, &multiplier);
    return vm.layout->gc.sweep_credit * USUAL_MULTIPLIER / MAX(multiplier, SMALLEST_MULTIPLIER);
}

static bool has_swept_past_credit(struct vm vm, const struct vm_gc *gc)
{
    return is_in_sweep(vm, gc) && gc->debt < -sweep_credit(vm, gc);
}

/*
 * Lua code runs the gc when it makes an object. In 5.1 the words that follow CLOSURE look like MOVE
 * and GETUPVAL, which never save their own position, and the call of an iterator ends with a check.
 */
static bool checks_gc(const struct vm_layout *layout, uint32_t word)
{
    const enum vm_opcode opcode = vm_listed_opcode(layout, word);
    return opcode == OP_NEWTABLE || opcode == OP_CONCAT || opcode == OP_CLOSURE ||
           (layout->code.lists_upvalues &&
            (opcode == OP_MOVE || opcode == OP_GETUPVAL || opcode == OP_TFORLOOP));
}

static bool is_at_entry(struct vm vm, const struct vm_frame_copy *frame)
{
    struct vm_closure closure;
    struct vm_proto proto;
    return vm_read_closure(vm, frame->function, &closure) &&
           vm_read_proto(vm, closure.code, &proto) && frame->next_instruction == proto.code;
}

static bool is_checking_on_entry(struct vm vm, const struct vm_frame_copy *frame)
{
    return vm.layout->gc.checks_on_entry && is_at_entry(vm, frame);
}

/* The word before a function's code is most often 0, which reads as MOVE. */
static bool read_checking_instruction(struct vm vm, const struct vm_frame_copy *frame,
                                      uint32_t *word)
{
    return vm_get(vm.memory, frame->next_instruction - sizeof *word, word) &&
           checks_gc(vm.layout, *word) && (*word != 0 || !is_at_entry(vm, frame));
}

bool gc_steps_may_start_in(struct vm vm, const struct vm_frame_copy *frame)
{
    uint32_t word;
    return !frame->is_lua || read_checking_instruction(vm, frame, &word) ||
           is_checking_on_entry(vm, frame);
}

/*
 * For the length of a step, 5.2 and 5.3 lower the stack's top to the end of the live registers.
 * That shows nothing if all of them are live.
 */
static enum verdict judge_lua_frame(struct vm vm, uintptr_t address,
                                    const struct vm_frame_copy *frame, uintptr_t top)
{
    const struct vm_layout *layout = vm.layout;
    uint32_t word;
    uintptr_t registers, usual_top;
    if (!read_checking_instruction(vm, frame, &word))
        return is_checking_on_entry(vm, frame) ? STEP_OR_CHECK : STEP_IMPOSSIBLE;
    const bool is_concat = vm_listed_opcode(layout, word) == OP_CONCAT;
    if (!layout->frame.registers)
        return is_concat ? STEP_IF_SMALL_DEBT : STEP_IF_DUE;
    if (!vm_get(vm.memory, address + layout->frame.registers, &registers) ||
        !vm_get(vm.memory, address + layout->frame.top, &usual_top))
        return STEP_POSSIBLE;
    const size_t result = word >> 6 & 0xFF, first_operand = word >> 23;
    const size_t live = is_concat ? MAX(result + 1, first_operand) : result + 1;
    if (top != registers + live * VM_VALUE_SIZE)
        return STEP_IMPOSSIBLE;
    return top == usual_top ? STEP_OR_CHECK : STEP_CERTAIN;
}

/* A sandbox may lack the function, so the searches are limited. */
static void find_collectgarbage(struct gc_steps *steps, struct vm vm, uintptr_t global)
{
    struct vm_layout layout = *vm.layout;
    struct vm_value registry;
    struct vm_closure closure;
    if (steps->collectgarbage || steps->searches == MOST_SEARCHES ||
        !vm_read_value(vm, global + layout.global.registry, &registry))
        return;
    steps->searches++;
    vm.layout = &layout;
    const uintptr_t modules = vm_find_modules(&layout, vm.memory, registry.bits);
    const uintptr_t globals =
        vm_field(vm, vm_fields_of(vm, modules, LARGEST_GLOBALS_LOG), "_G", VM_TAG_TABLE);
    const enum vm_tag tag = layout.has_bare_tags ? VM_TAG_C_CLOSURE : VM_TAG_LIGHT_C_FUNCTION;
    const uintptr_t function =
        vm_field(vm, vm_fields_of(vm, globals, LARGEST_GLOBALS_LOG), "collectgarbage", tag);
    if (function && vm_read_closure(vm, (struct vm_value){ function, tag }, &closure))
        steps->collectgarbage = closure.code;
}

/* Whether the arguments of a call of collectgarbage ask for work. */
static bool asks_for_work(struct vm vm, const struct vm_frame_copy *frame, uintptr_t top)
{
    const uintptr_t first = frame->slot + VM_VALUE_SIZE;
    struct vm_value argument;
    char option[sizeof "collect"] = "";
    if (top > first && vm_read_value(vm, first, &argument))
        vm_read_string(vm, vm_value_string(argument), option, sizeof option);
    return !*option || strcmp(option, "collect") == 0 || strcmp(option, "step") == 0;
}

/*
 * Where the API checks the gc after it has pushed a new object, a step finds that on top. Where it
 * checks first, a debt waits for the next check, and most C functions never make one.
 */
static enum verdict judge_c_frame(struct gc_steps *steps, struct vm vm, const struct vm_gc *gc,
                                  const struct vm_frame_copy *frame, uintptr_t top)
{
    struct vm_closure closure;
    struct vm_value last;
    if (!vm_read_closure(vm, frame->function, &closure))
        return STEP_IMPOSSIBLE;
    find_collectgarbage(steps, vm, gc->address);
    if (closure.code == steps->collectgarbage)
        return asks_for_work(vm, frame, top) ? STEP_CERTAIN : STEP_IMPOSSIBLE;
    if (vm.layout->gc.checks_after_pushing && vm_read_value(vm, top - VM_VALUE_SIZE, &last))
        return last.bits == gc->objects          ? STEP_POSSIBLE
               : last.tag == VM_TAG_SHORT_STRING ? STEP_IF_SMALL_DEBT
                                                 : STEP_IMPOSSIBLE;
    if (vm.layout->gc.checks_on_entry)
        return STEP_IF_SMALL_DEBT;
    bool *has_swept = &steps->has_swept[hash_word(0, closure.code) % GC_STEPS_FUNCTIONS];
    *has_swept |= has_swept_past_credit(vm, gc);
    return *has_swept ? STEP_IF_SMALL_DEBT : STEP_IF_SWEEPING;
}

/* With no function running, a host may collect or leave a debt. A hook is taken not to collect. */
static enum verdict judge_thread(struct gc_steps *steps, struct vm vm, const struct vm_gc *gc,
                                 uintptr_t address)
{
    struct lua_thread thread;
    struct vm_frame_copy frame;
    uintptr_t top;
    if (!vm_read_thread(vm, address, &thread) || thread.is_suspended ||
        thread.frame == thread.base_frame || !vm_read_frame(vm, thread.frame, &frame) ||
        !vm_get(vm.memory, address + VM_THREAD_TOP, &top))
        return STEP_IF_SWEEPING;
    if (!thread.allows_hook)
        return STEP_IMPOSSIBLE;
    if (thread.next_instruction)
        frame.next_instruction = thread.next_instruction;
    return frame.is_lua ? judge_lua_frame(vm, thread.frame, &frame, top)
                        : judge_c_frame(steps, vm, gc, &frame, top);
}

/*
 * A sweep lowers the debt as it frees. More credit than a step leaves therefore shows one, but on
 * its way there it looks like the script. It takes as long to free that much again, so for each
 * look that finds it doing so, one of the doubtful looks is the gc's too.
 */
static bool is_sweeping(struct gc_steps *steps, struct vm vm, const struct vm_gc *gc)
{
    const int64_t credit = sweep_credit(vm, gc);
    if (gc->debt >= -credit) {
        const bool is_owed = steps->hidden_sweeps > 0;
        steps->hidden_sweeps -= is_owed;
        return is_owed;
    }
    steps->hidden_sweeps += gc->debt >= -2 * credit && steps->hidden_sweeps < MOST_HIDDEN_SWEEPS;
    return true;
}

/* A step of 5.1 begins by adding the debt to what is unpaid. */
static bool is_due(struct vm vm, const struct vm_gc *gc)
{
    return gc->debt > 0 &&
           (!vm.layout->global.unpaid_debt || gc->unpaid_debt >= (uint64_t)gc->debt);
}

static bool has_worked(const struct vm_gc *earlier, const struct vm_gc *later)
{
    return !vm_is_same_step(earlier, later) || vm_gc_has_advanced(earlier, later);
}

/* The thread has run between the two copies, so its frames may belong to neither. */
static bool is_seen_working(struct gc_steps *steps, struct vm vm, const struct vm_gc *gc,
                            const struct vm_gc *again)
{
    if (is_in_sweep(vm, gc) && gc->debt <= 0)
        return (gc->debt >= -sweep_credit(vm, gc) || has_worked(gc, again)) &&
               is_sweeping(steps, vm, gc);
    return vm_is_same_step(gc, again) ? vm_gc_has_advanced(gc, again) : is_due(vm, gc);
}

/* A full collection or a large debt makes a step so long that two looks may fall in it. */
static bool is_in_long_step(struct vm vm, const struct vm_gc *before, const struct vm_gc *gc)
{
    return vm_is_same_step(before, gc) && before->debt == gc->debt &&
           llabs(gc->debt) > sweep_credit(vm, gc) && vm_gc_has_advanced(before, gc);
}

/* A steady program may be back at the same place in its cycle, but with another new object. */
static bool is_unchecked_since(const struct vm_gc *before, const struct vm_gc *gc)
{
    return !has_worked(before, gc) && before->objects == gc->objects;
}

/* A gc that is stopped is given credit or debt for no work. */
static bool is_stopped(struct vm vm, const struct vm_gc *gc)
{
    return vm.layout->global.settings ? !gc->settings : gc->threshold < 0;
}

/*
 * A debt can stay unpaid for any time, and the frames of a running thread may be torn. So neither
 * counts unless the gc has been checked since the last look. If it has not, that look still holds
 * where nothing but the gc could last so long.
 */
static bool is_standing_in_step(struct gc_steps *steps, struct vm vm, const struct vm_gc *gc,
                                enum verdict verdict)
{
    if (verdict == STEP_IMPOSSIBLE)
        return false;
    const bool is_certain = verdict == STEP_CERTAIN || (verdict == STEP_IF_DUE && is_due(vm, gc));
    const bool stopped = is_stopped(vm, gc);
    if (is_unchecked_since(&steps->before, gc))
        return steps->was_at_work && gc->debt == steps->before.debt &&
               (is_certain || verdict == STEP_OR_CHECK ||
                (!stopped && has_swept_past_credit(vm, gc)));
    if (is_certain || is_in_long_step(vm, &steps->before, gc))
        return true;
    if (stopped)
        return false;
    if (is_due(vm, gc))
        return verdict >= STEP_POSSIBLE ||
               (verdict == STEP_IF_SMALL_DEBT && gc->debt < SMALL_DEBT_BYTES);
    return is_in_sweep(vm, gc) && gc->debt <= 0 && is_sweeping(steps, vm, gc);
}

/* A large debt may have waited long, for a step that began only between the two copies. */
static bool is_in_step(struct gc_steps *steps, struct vm vm, uintptr_t thread,
                       const struct vm_gc *gc, const struct vm_gc *again)
{
    if (gc->phase == VM_PHASE_PAUSE)
        return false;
    if (!is_stopped(vm, gc) && (gc->debt != again->debt || has_worked(gc, again)))
        return is_seen_working(steps, vm, gc, again) &&
               (gc->debt < SMALL_DEBT_BYTES ||
                judge_thread(steps, vm, gc, thread) != STEP_IMPOSSIBLE);
    return is_standing_in_step(steps, vm, gc, judge_thread(steps, vm, gc, thread));
}

bool gc_steps_look(struct gc_steps *steps, struct vm vm, uintptr_t thread, const struct vm_gc *gc,
                   const struct vm_gc *again)
{
    const bool is_at_work = vm_is_collecting(vm, gc) || (gc_steps_are_unflagged(vm.layout) &&
                                                         is_in_step(steps, vm, thread, gc, again));
    steps->before = *gc;
    steps->was_at_work = is_at_work;
    return is_at_work;
}
