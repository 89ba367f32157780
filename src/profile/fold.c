/* fold.c - decodes records, checks them, and applies them to the profile. */
#include <string.h>

#include "profile/profile.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Each step returns the notice that stops the profile, or this. */
enum {
    GO_ON = 0
};

static unsigned unless_memory_ran_out(bool succeeded)
{
    return succeeded ? GO_ON : NOTICE_NO_MEMORY;
}

static inline bool can_call(const struct ledger *ledger, uint32_t function)
{
    return function >= FUNCTION_ID_EXCESS && function < ledger->account_count &&
           ledger->thread != LEDGER_HOST;
}

static inline unsigned fold_call(struct profile *profile, uint32_t function)
{
    struct ledger *ledger = &profile->ledger;
    if (unlikely(!can_call(ledger, function)))
        return NOTICE_DAMAGED;
    if (unlikely(!ledger_push(ledger, function, false)))
        return NOTICE_NO_MEMORY;
    ledger_count(ledger);
    struct account *callee = &ledger->accounts[function];
    const uint64_t half_cost = profile->meter.half_costs[callee->cost];
    callee->debt += half_cost;
    const struct frame *caller = ledger->top - 1;
    *ledger_debt(ledger, caller) += half_cost;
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

static unsigned fold_tail_call(struct profile *profile, uint32_t function)
{
    struct ledger *ledger = &profile->ledger;
    if (!can_call(ledger, function) || ledger->top == ledger->frames)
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

static unsigned fold_enter(struct ledger *ledger, uint32_t function)
{
    if (!can_call(ledger, function))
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
    const uint32_t length = site ? site->length : 1;
    top->step = site ? site->row : 0;
    *ledger_debt(ledger, top) +=
        2 * (half_costs[COST_STEP] + length * half_costs[COST_INSTRUCTION]);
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
    const uint32_t function = profile->meter.paused ? FUNCTION_ROOT : top->function;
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

/* Copies a message's fixed part out of shared memory, and leaves `message` at the rest. */
static bool take(struct bytes *message, void *fixed, size_t size)
{
    if (message->length < size)
        return false;
    memcpy(fixed, message->start, size);
    *message = (struct bytes){ message->start + size, message->length - size };
    return true;
}

static unsigned fold_source(struct catalog *catalog, struct bytes rest)
{
    struct source_message message;
    if (!take(&rest, &message, sizeof message) || message.name_length > rest.length ||
        catalog->source_count == SOURCE_ID_LIMIT)
        return NOTICE_DAMAGED;
    const struct bytes name = { rest.start, message.name_length };
    const struct bytes folder = { rest.start + name.length, rest.length - name.length };
    return unless_memory_ran_out(catalog_add_source(catalog, &message, name, folder));
}

static unsigned fold_function(struct profile *profile, struct bytes rest)
{
    struct function_message message;
    char name[SNAPSHOT_NAME_SIZE];
    if (!take(&rest, &message, sizeof message) || message.source >= profile->catalog.source_count ||
        profile->catalog.function_count == FUNCTION_ID_LIMIT || rest.length > sizeof name)
        return NOTICE_DAMAGED;
    rest.start = memcpy(name, rest.start, rest.length);
    const enum hook_cost cost = message.source == SOURCE_ID_C ? COST_C_CALL : COST_LUA_CALL;
    return unless_memory_ran_out(ledger_add_account(&profile->ledger, cost) &&
                                 catalog_add_function(&profile->catalog, &message, rest));
}

static unsigned fold_message(struct profile *profile, uint32_t length, const uint32_t *words,
                             size_t count)
{
    if (length < sizeof *words || record_message_words(length) > count)
        return NOTICE_DAMAGED;
    struct bytes message = { (const char *)&words[1], length };
    struct costs_message costs;
    struct code_message code;
    switch (words[1]) {
    case MESSAGE_SOURCE:
        return fold_source(&profile->catalog, message);
    case MESSAGE_FUNCTION:
        return fold_function(profile, message);
    case MESSAGE_CODE:
        if (!take(&message, &code, sizeof code) ||
            !(profile->contents & (CONTENT_LINES | CONTENT_OPCODES)))
            return NOTICE_DAMAGED;
        steps_add_code(&profile->ledger.steps, (uint32_t)profile->catalog.function_count - 1,
                       message.start, message.length / sizeof(struct instruction));
        return GO_ON;
    case MESSAGE_COSTS:
        if (!take(&message, &costs, sizeof costs))
            return NOTICE_DAMAGED;
        meter_set_costs(&profile->meter, &costs);
        return GO_ON;
    default:
        return NOTICE_DAMAGED;
    }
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
        return fold_enter(&profile->ledger, operand);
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
    case RECORD_MESSAGE:
        *used = record_message_words(operand);
        return fold_message(profile, operand, words, count);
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
