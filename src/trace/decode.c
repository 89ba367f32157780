/* decode.c - decodes records, checks them, and applies them to the profile. */
#include <string.h>

#include "base/unlikely.h"
#include "trace/messages.h"

enum {
    DEEPEST_ZONES = 200, /* as many as a function can have locals */
};

/* Each step returns the notice that stops the profile, or this. */
enum {
    GO_ON = 0
};

static unsigned unless_memory_ran_out(bool succeeded)
{
    return succeeded ? GO_ON : NOTICE_NO_MEMORY;
}

/* The index of the function that a record names; 0 if it cannot be called now. */
static inline uint32_t callee_of(const struct profile *profile, uint32_t id)
{
    const bool valid = id >= FUNCTION_ID_EXCESS && id < profile->functions.count &&
                       profile->accumulator.thread != ACCUMULATOR_HOST;
    return __builtin_expect(valid, 1) ? profile->functions.indexes[id] : 0;
}

static inline unsigned decode_call(struct profile *profile, uint32_t id)
{
    struct accumulator *accumulator = &profile->accumulator;
    const uint32_t function = callee_of(profile, id);
    if (unlikely(!function))
        return NOTICE_DAMAGED;
    if (unlikely(!accumulator_push(accumulator, function, false)))
        return NOTICE_NO_MEMORY;
    accumulator_count(accumulator);
    struct function_totals *callee = &accumulator->functions[function];
    const uint64_t half_cost = profile->attribution.half_costs[callee->cost];
    /* With a hook, a Lua function returns by a slower path, and that runs on its caller's time. */
    const uint64_t shifted = callee->cost == COST_LUA_CALL ? half_cost / 4 : 0;
    callee->pending_overhead += half_cost - shifted;
    const struct frame *caller = accumulator->top - 1;
    *accumulator_pending_overhead(accumulator, caller) += half_cost + shifted;
    if (caller->step)
        accumulator->steps.rows[caller->step].c_calls += callee->cost == COST_C_CALL;
    return GO_ON;
}

static inline unsigned decode_return(struct accumulator *accumulator)
{
    if (unlikely(accumulator->top == accumulator->frames))
        return NOTICE_DAMAGED;
    while (accumulator_pop(accumulator))
        continue;
    return GO_ON;
}

/* The function's frame in the chain of tail calls on top, or NULL. */
static const struct frame *find_in_chain(const struct accumulator *accumulator, uint32_t function)
{
    if (accumulator->functions[function].holder != accumulator->thread)
        return NULL;
    const struct frame *frame = accumulator->top;
    while (frame->function != function && frame->is_tail)
        frame--;
    return frame->function == function ? frame : NULL;
}

static unsigned decode_tail_call(struct profile *profile, uint32_t id)
{
    struct accumulator *accumulator = &profile->accumulator;
    const uint32_t function = callee_of(profile, id);
    if (!function || accumulator->top == accumulator->frames)
        return NOTICE_DAMAGED;
    const uint64_t quarter_cost =
        profile->attribution.half_costs[COST_LUA_CALL] / 2; /* one event */
    *accumulator_pending_overhead(accumulator, accumulator->top) += quarter_cost;
    accumulator->functions[function].pending_overhead += quarter_cost;

    const struct frame *earlier = find_in_chain(accumulator, function);
    if (!earlier && !accumulator_push(accumulator, function, true))
        return NOTICE_NO_MEMORY;
    while (earlier && accumulator->top != earlier)
        accumulator_pop(accumulator);
    accumulator_count(accumulator);
    return GO_ON;
}

/* Zones that a loop opens and never closes must not pile up. */
static bool is_deep_in_zones(const struct accumulator *accumulator)
{
    const struct frame *frame = accumulator->top;
    while (frame->is_zone && accumulator->top - frame < DEEPEST_ZONES)
        frame--;
    return frame->is_zone;
}

static unsigned decode_zone(struct profile *profile, uint32_t id)
{
    struct accumulator *accumulator = &profile->accumulator;
    const uint32_t function = callee_of(profile, id);
    if (!function || accumulator->top == accumulator->frames)
        return NOTICE_DAMAGED;
    const uint64_t call_cost = 2 * profile->attribution.half_costs[COST_C_CALL];
    *accumulator_pending_overhead(accumulator, accumulator->top) += call_cost;
    accumulator->functions[function].pending_overhead += call_cost;
    if (is_deep_in_zones(accumulator))
        accumulator_pop(accumulator);
    if (!accumulator_push(accumulator, function, true))
        return NOTICE_NO_MEMORY;
    accumulator->top->is_zone = true;
    accumulator_count(accumulator);
    return GO_ON;
}

/* Zones left open within it end too. It may have ended already, with its opener or at a pause. */
static void decode_zone_end(struct accumulator *accumulator, uint32_t function)
{
    const struct frame *zone = accumulator->top;
    while (zone->is_zone && zone->function != function)
        zone--;
    for (ptrdiff_t left = zone->is_zone ? accumulator->top - zone + 1 : 0; left > 0; left--)
        accumulator_pop(accumulator);
}

static unsigned decode_enter(struct profile *profile, uint32_t id)
{
    struct accumulator *accumulator = &profile->accumulator;
    const uint32_t function = callee_of(profile, id);
    if (!function)
        return NOTICE_DAMAGED;
    accumulator->functions[function].has_uncounted_call = true;
    return unless_memory_ran_out(accumulator_push(accumulator, function, false));
}

static unsigned decode_unwind(struct accumulator *accumulator, uint32_t frames)
{
    unsigned verdict = GO_ON;
    for (; frames > 0 && verdict == GO_ON; frames--)
        verdict = decode_return(accumulator);
    return verdict;
}

static unsigned decode_resume(struct profile *profile, uint32_t thread, bool afresh)
{
    struct accumulator *accumulator = &profile->accumulator;
    if (thread < accumulator->thread_count ? accumulator->threads[thread].running
                                           : thread > accumulator->thread_count)
        return NOTICE_DAMAGED;
    accumulator->functions[accumulator->top->function].pending_overhead +=
        2 * profile->attribution.half_costs[COST_SWITCH];
    return unless_memory_ran_out(accumulator_resume(accumulator, thread, afresh));
}

static unsigned decode_suspend(struct accumulator *accumulator)
{
    if (accumulator->thread == ACCUMULATOR_HOST)
        return NOTICE_DAMAGED;
    /* The rest of a yield runs on the resumer's time, so the resumer takes over its debt. */
    struct function_totals *yield = &accumulator->functions[accumulator->top->function];
    const uint64_t pending_overhead = yield->pending_overhead;
    yield->pending_overhead = 0;
    accumulator_suspend(accumulator);
    accumulator->functions[accumulator->top->function].pending_overhead += pending_overhead;
    return GO_ON;
}

static inline unsigned decode_step(struct profile *profile, uint32_t position)
{
    struct accumulator *accumulator = &profile->accumulator;
    struct frame *top = accumulator->top;
    if (unlikely(top == accumulator->frames))
        return NOTICE_DAMAGED;
    const uint64_t *half_costs = profile->attribution.half_costs;
    const struct step_site *site = steps_take(&accumulator->steps, top->function, position);
    const uint32_t length = site ? site->length : 1, search = site ? site->search : 0;
    top->step = site ? site->row : 0;
    *accumulator_pending_overhead(accumulator, top) +=
        2 * (half_costs[COST_STEP] + length * half_costs[COST_INSTRUCTION] +
             search * half_costs[COST_SEARCH]);
    return GO_ON;
}

static unsigned decode_fallback(struct accumulator *accumulator)
{
    if (accumulator->top == accumulator->frames)
        return NOTICE_DAMAGED;
    accumulator->steps.rows[accumulator->top[-1].step].fallbacks++;
    return GO_ON;
}

static inline unsigned decode_block(struct profile *profile, enum record_kind kind,
                                    const uint32_t *words, size_t count)
{
    if (unlikely(count < RECORD_BLOCK_WORDS))
        return NOTICE_DAMAGED;
    const struct block block = record_get_block(words);
    const struct frame *top = profile->accumulator.top;
    *accumulator_pending_overhead(&profile->accumulator, top) +=
        2 * profile->attribution.half_costs[COST_BLOCK];
    if (kind == RECORD_FREE) {
        heap_release(&profile->heap, block);
        return GO_ON;
    }
    const uint32_t function =
        profile->attribution.paused || profile->attribution.timing == TIMING_UNSEEN ? FUNCTION_ROOT
                                                                                    : top->function;
    return unless_memory_ran_out(
        heap_allocate(&profile->heap, block, kind == RECORD_RESIZE, function, top->node));
}

static unsigned decode_stamp(struct profile *profile, uint32_t timing, const uint32_t *words,
                             size_t count)
{
    if (count < RECORD_STAMP_WORDS || timing > TIMING_TICKS)
        return NOTICE_DAMAGED;
    uint64_t now;
    memcpy(&now, &words[1], sizeof now);
    if (unlikely(now > profile->attribution.latest_possible))
        return NOTICE_DAMAGED;
    time_attribution_stamp(&profile->attribution, &profile->accumulator, now, (enum timing)timing);
    return GO_ON;
}

static unsigned decode_begin(struct profile *profile)
{
    while (profile->accumulator.thread != ACCUMULATOR_HOST)
        accumulator_suspend(&profile->accumulator);
    profile->attribution.timing = TIMING_UNSEEN;
    profile->functions.count = FUNCTION_ID_FIRST;
    profile->sources.count = SOURCE_ID_C + 1;
    heap_release_all(&profile->heap);
    return GO_ON;
}

/* Everything but calls, returns and steps. `*used` is 1 on entry. */
__attribute__((noinline)) static unsigned decode_other(struct profile *profile, uint32_t word,
                                                       const uint32_t *words, size_t count,
                                                       size_t *used)
{
    const uint32_t operand = record_operand(word);
    switch (record_kind(word)) {
    case RECORD_STAMP:
        *used = RECORD_STAMP_WORDS;
        return decode_stamp(profile, operand, words, count);
    case RECORD_TAIL_CALL:
        return decode_tail_call(profile, operand);
    case RECORD_ENTER:
        return decode_enter(profile, operand);
    case RECORD_UNWIND:
        return decode_unwind(&profile->accumulator, operand);
    case RECORD_START:
    case RECORD_RESUME:
        return decode_resume(profile, operand, record_kind(word) == RECORD_START);
    case RECORD_SUSPEND:
        return decode_suspend(&profile->accumulator);
    case RECORD_FALLBACK:
        return decode_fallback(&profile->accumulator);
    case RECORD_ALLOCATE:
    case RECORD_FREE:
    case RECORD_RESIZE:
        *used = RECORD_BLOCK_WORDS;
        return decode_block(profile, record_kind(word), words, count);
    case RECORD_RETRACT:
        heap_retract(&profile->heap);
        return GO_ON;
    case RECORD_BEGIN:
        return decode_begin(profile);
    case RECORD_RESET:
        if (operand != RECORD_RESET_PROOF)
            return NOTICE_DAMAGED;
        profile_reset(profile);
        return profile->notices & NOTICE_NO_MEMORY;
    case RECORD_ZONE:
        return decode_zone(profile, operand);
    case RECORD_ZONE_END:
        decode_zone_end(&profile->accumulator, callee_of(profile, operand));
        return GO_ON;
    case RECORD_MESSAGE:
        *used = record_message_words(operand);
        return *used > count
                   ? NOTICE_DAMAGED
                   : messages_decode(profile, (struct bytes){ (const char *)&words[1], operand });
    default:
        return NOTICE_DAMAGED;
    }
}

static size_t decode_some(struct profile *profile, const uint32_t *words, size_t count,
                          size_t enough)
{
    size_t at = 0;
    unsigned verdict = profile_has_stopped(profile) ? profile->notices : GO_ON;
    while (at < enough && verdict == GO_ON) {
        const uint32_t word = *(const volatile uint32_t *)&words[at]; /* checked, so read once */
        size_t used = 1;
        if (word == record_word(RECORD_RETURN, 0))
            verdict = decode_return(&profile->accumulator);
        else if (record_kind(word) == RECORD_CALL)
            verdict = decode_call(profile, record_operand(word));
        else if (record_kind(word) == RECORD_STEP)
            verdict = decode_step(profile, record_operand(word));
        else
            verdict = decode_other(profile, word, &words[at], count - at, &used);
        at += used;
    }
    if (profile->accumulator.steps.out_of_memory)
        verdict |= NOTICE_NO_MEMORY;
    profile->notices |= verdict;
    return verdict == GO_ON ? at : count;
}

size_t decode_records(struct profile *profile, const uint32_t *words, size_t count, size_t enough)
{
    if (count == 0)
        return 0;
    /* What was learnt during a silence holds up to the stamp that ends it. */
    const size_t used =
        record_kind(words[0]) == RECORD_STAMP ? decode_some(profile, words, count, 1) : 0;
    profile->attribution.idle = profile->attribution.hook_lost = false;
    profile->attribution.frames_gone = 0;
    if (enough > count)
        enough = count;
    return used >= enough ? used
                          : used + decode_some(profile, words + used, count - used, enough - used);
}
