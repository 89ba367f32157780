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
                       profile->ledger.thread != LEDGER_HOST;
    return __builtin_expect(valid, 1) ? profile->functions.indexes[id] : 0;
}

static inline unsigned fold_call(struct profile *profile, uint32_t id)
{
    struct ledger *ledger = &profile->ledger;
    const uint32_t function = callee_of(profile, id);
    if (unlikely(!function))
        return NOTICE_DAMAGED;
    if (unlikely(!ledger_push(ledger, function, false)))
        return NOTICE_NO_MEMORY;
    ledger_count(ledger);
    struct account *callee = &ledger->accounts[function];
    const uint64_t half_cost = profile->meter.half_costs[callee->cost];
    /* With a hook, a Lua function returns by a slower path, and that runs on its caller's time. */
    const uint64_t shifted = callee->cost == COST_LUA_CALL ? half_cost / 4 : 0;
    callee->debt += half_cost - shifted;
    const struct frame *caller = ledger->top - 1;
    *ledger_debt(ledger, caller) += half_cost + shifted;
    if (caller->step)
        ledger->steps.rows[caller->step].c_calls += callee->cost == COST_C_CALL;
    return GO_ON;
}

static inline unsigned fold_return(struct ledger *ledger)
{
    if (unlikely(ledger->top == ledger->frames))
        return NOTICE_DAMAGED;
    while (ledger_pop(ledger))
        continue;
    return GO_ON;
}

/* The function's frame in the chain of tail calls on top, or NULL. */
static const struct frame *find_in_chain(const struct ledger *ledger, uint32_t function)
{
    if (ledger->accounts[function].holder != ledger->thread)
        return NULL;
    const struct frame *frame = ledger->top;
    while (frame->function != function && frame->is_tail)
        frame--;
    return frame->function == function ? frame : NULL;
}

static unsigned fold_tail_call(struct profile *profile, uint32_t id)
{
    struct ledger *ledger = &profile->ledger;
    const uint32_t function = callee_of(profile, id);
    if (!function || ledger->top == ledger->frames)
        return NOTICE_DAMAGED;
    const uint64_t quarter_cost = profile->meter.half_costs[COST_LUA_CALL] / 2; /* one event */
    *ledger_debt(ledger, ledger->top) += quarter_cost;
    ledger->accounts[function].debt += quarter_cost;

    const struct frame *earlier = find_in_chain(ledger, function);
    if (!earlier && !ledger_push(ledger, function, true))
        return NOTICE_NO_MEMORY;
    while (earlier && ledger->top != earlier)
        ledger_pop(ledger);
    ledger_count(ledger);
    return GO_ON;
}

/* Zones that a loop opens and never closes must not pile up. */
static bool is_deep_in_zones(const struct ledger *ledger)
{
    const struct frame *frame = ledger->top;
    while (frame->is_zone && ledger->top - frame < DEEPEST_ZONES)
        frame--;
    return frame->is_zone;
}

static unsigned fold_zone(struct profile *profile, uint32_t id)
{
    struct ledger *ledger = &profile->ledger;
    const uint32_t function = callee_of(profile, id);
    if (!function || ledger->top == ledger->frames)
        return NOTICE_DAMAGED;
    const uint64_t call_cost = 2 * profile->meter.half_costs[COST_C_CALL];
    *ledger_debt(ledger, ledger->top) += call_cost;
    ledger->accounts[function].debt += call_cost;
    if (is_deep_in_zones(ledger))
        ledger_pop(ledger);
    if (!ledger_push(ledger, function, true))
        return NOTICE_NO_MEMORY;
    ledger->top->is_zone = true;
    ledger_count(ledger);
    return GO_ON;
}

/* Zones left open within it end too. It may have ended already, with its opener or at a pause. */
static void fold_zone_end(struct ledger *ledger, uint32_t function)
{
    const struct frame *zone = ledger->top;
    while (zone->is_zone && zone->function != function)
        zone--;
    for (ptrdiff_t left = zone->is_zone ? ledger->top - zone + 1 : 0; left > 0; left--)
        ledger_pop(ledger);
}

static unsigned fold_enter(struct profile *profile, uint32_t id)
{
    struct ledger *ledger = &profile->ledger;
    const uint32_t function = callee_of(profile, id);
    if (!function)
        return NOTICE_DAMAGED;
    ledger->accounts[function].has_uncounted_call = true;
    return unless_memory_ran_out(ledger_push(ledger, function, false));
}

static unsigned fold_unwind(struct ledger *ledger, uint32_t frames)
{
    unsigned verdict = GO_ON;
    for (; frames > 0 && verdict == GO_ON; frames--)
        verdict = fold_return(ledger);
    return verdict;
}

static unsigned fold_resume(struct profile *profile, uint32_t thread, bool afresh)
{
    struct ledger *ledger = &profile->ledger;
    if (thread < ledger->thread_count ? ledger->threads[thread].running
                                      : thread > ledger->thread_count)
        return NOTICE_DAMAGED;
    ledger->accounts[ledger->top->function].debt += 2 * profile->meter.half_costs[COST_SWITCH];
    return unless_memory_ran_out(ledger_resume(ledger, thread, afresh));
}

static unsigned fold_suspend(struct ledger *ledger)
{
    if (ledger->thread == LEDGER_HOST)
        return NOTICE_DAMAGED;
    /* The rest of a yield runs on the resumer's time, so the resumer takes over its debt. */
    struct account *yield = &ledger->accounts[ledger->top->function];
    const uint64_t debt = yield->debt;
    yield->debt = 0;
    ledger_suspend(ledger);
    ledger->accounts[ledger->top->function].debt += debt;
    return GO_ON;
}

static inline unsigned fold_step(struct profile *profile, uint32_t position)
{
    struct ledger *ledger = &profile->ledger;
    struct frame *top = ledger->top;
    if (unlikely(top == ledger->frames))
        return NOTICE_DAMAGED;
    const uint64_t *half_costs = profile->meter.half_costs;
    const struct step_site *site = steps_take(&ledger->steps, top->function, position);
    const uint32_t length = site ? site->length : 1, search = site ? site->search : 0;
    top->step = site ? site->row : 0;
    *ledger_debt(ledger, top) +=
        2 * (half_costs[COST_STEP] + length * half_costs[COST_INSTRUCTION] +
             search * half_costs[COST_SEARCH]);
    return GO_ON;
}

static unsigned fold_fallback(struct ledger *ledger)
{
    if (ledger->top == ledger->frames)
        return NOTICE_DAMAGED;
    ledger->steps.rows[ledger->top[-1].step].fallbacks++;
    return GO_ON;
}

static inline unsigned fold_block(struct profile *profile, enum record_kind kind,
                                  const uint32_t *words, size_t count)
{
    if (unlikely(count < RECORD_BLOCK_WORDS))
        return NOTICE_DAMAGED;
    const struct block block = record_get_block(words);
    const struct frame *top = profile->ledger.top;
    *ledger_debt(&profile->ledger, top) += 2 * profile->meter.half_costs[COST_BLOCK];
    if (kind == RECORD_FREE) {
        heap_release(&profile->heap, block);
        return GO_ON;
    }
    const uint32_t function = profile->meter.paused || profile->meter.timing == TIMING_UNSEEN
                                  ? FUNCTION_ROOT
                                  : top->function;
    return unless_memory_ran_out(
        heap_allocate(&profile->heap, block, kind == RECORD_RESIZE, function, top->node));
}

static unsigned fold_stamp(struct profile *profile, uint32_t timing, const uint32_t *words,
                           size_t count)
{
    if (count < RECORD_STAMP_WORDS || timing > TIMING_TICKS)
        return NOTICE_DAMAGED;
    uint64_t now;
    memcpy(&now, &words[1], sizeof now);
    if (unlikely(now > profile->meter.latest_possible))
        return NOTICE_DAMAGED;
    meter_stamp(&profile->meter, &profile->ledger, now, (enum timing)timing);
    return GO_ON;
}

static unsigned fold_begin(struct profile *profile)
{
    while (profile->ledger.thread != LEDGER_HOST)
        ledger_suspend(&profile->ledger);
    profile->meter.timing = TIMING_UNSEEN;
    profile->functions.count = FUNCTION_ID_FIRST;
    profile->sources.count = SOURCE_ID_C + 1;
    heap_release_all(&profile->heap);
    return GO_ON;
}

/* Everything but calls, returns and steps. `*used` is 1 on entry. */
__attribute__((noinline)) static unsigned fold_other(struct profile *profile, uint32_t word,
                                                     const uint32_t *words, size_t count,
                                                     size_t *used)
{
    const uint32_t operand = record_operand(word);
    switch (record_kind(word)) {
    case RECORD_STAMP:
        *used = RECORD_STAMP_WORDS;
        return fold_stamp(profile, operand, words, count);
    case RECORD_TAIL_CALL:
        return fold_tail_call(profile, operand);
    case RECORD_ENTER:
        return fold_enter(profile, operand);
    case RECORD_UNWIND:
        return fold_unwind(&profile->ledger, operand);
    case RECORD_START:
    case RECORD_RESUME:
        return fold_resume(profile, operand, record_kind(word) == RECORD_START);
    case RECORD_SUSPEND:
        return fold_suspend(&profile->ledger);
    case RECORD_FALLBACK:
        return fold_fallback(&profile->ledger);
    case RECORD_ALLOCATE:
    case RECORD_FREE:
    case RECORD_RESIZE:
        *used = RECORD_BLOCK_WORDS;
        return fold_block(profile, record_kind(word), words, count);
    case RECORD_RETRACT:
        heap_retract(&profile->heap);
        return GO_ON;
    case RECORD_BEGIN:
        return fold_begin(profile);
    case RECORD_RESET:
        if (operand != RECORD_RESET_PROOF)
            return NOTICE_DAMAGED;
        profile_reset(profile);
        return profile->notices & NOTICE_NO_MEMORY;
    case RECORD_ZONE:
        return fold_zone(profile, operand);
    case RECORD_ZONE_END:
        fold_zone_end(&profile->ledger, callee_of(profile, operand));
        return GO_ON;
    case RECORD_MESSAGE:
        *used = record_message_words(operand);
        return *used > count
                   ? NOTICE_DAMAGED
                   : messages_fold(profile, (struct bytes){ (const char *)&words[1], operand });
    default:
        return NOTICE_DAMAGED;
    }
}

static size_t fold_records(struct profile *profile, const uint32_t *words, size_t count,
                           size_t enough)
{
    size_t at = 0;
    unsigned verdict = profile_has_stopped(profile) ? profile->notices : GO_ON;
    while (at < enough && verdict == GO_ON) {
        const uint32_t word = *(const volatile uint32_t *)&words[at]; /* checked, so read once */
        size_t used = 1;
        if (word == record_word(RECORD_RETURN, 0))
            verdict = fold_return(&profile->ledger);
        else if (record_kind(word) == RECORD_CALL)
            verdict = fold_call(profile, record_operand(word));
        else if (record_kind(word) == RECORD_STEP)
            verdict = fold_step(profile, record_operand(word));
        else
            verdict = fold_other(profile, word, &words[at], count - at, &used);
        at += used;
    }
    if (profile->ledger.steps.out_of_memory)
        verdict |= NOTICE_NO_MEMORY;
    profile->notices |= verdict;
    return verdict == GO_ON ? at : count;
}

size_t profile_fold(struct profile *profile, const uint32_t *words, size_t count, size_t enough)
{
    if (count == 0)
        return 0;
    /* What was learnt during a silence holds up to the stamp that ends it. */
    const size_t used =
        record_kind(words[0]) == RECORD_STAMP ? fold_records(profile, words, count, 1) : 0;
    profile->meter.idle = profile->meter.hook_lost = false;
    profile->meter.frames_gone = 0;
    if (enough > count)
        enough = count;
    return used >= enough ? used
                          : used + fold_records(profile, words + used, count - used, enough - used);
}
