#include "trace/decoder.h"

#include <stdlib.h>

#include "profile/call_times.h"
#include "trace/block_decoder.h"
#include "trace/plain_calls.h"
#include "trace/turns.h"
#include "trace/walk_decoder.h"

/* Each decode_ function returns GO_ON, DECODER_MUST_WAIT, or the notice that stops the decoder. */
enum {
    GO_ON = 0
};

static unsigned unless_memory_ran_out(bool succeeded)
{
    return succeeded ? GO_ON : NOTICE_NO_MEMORY;
}

struct decoder *decoder_create(struct trace *trace)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->trace = trace;
    decoder->profile = &trace->profile;
    decoder->resets = trace->profile.resets;
    decoder->attribution.rate = CLOCK_RATE_ONE;
    decoder->latest_possible = UINT64_MAX;
    if (id_map_begin(&decoder->ids))
        return decoder;
    decoder_destroy(decoder);
    return NULL;
}

/* Call it before the decoder changes anything: other rings may have been decoded since it last did.
 */
static void activate(struct decoder *decoder)
{
    struct trace *trace = decoder->trace;
    struct decoder *last = trace->active;
    if (last != decoder) {
        time_attribution_take_tables(&decoder->attribution,
                                     last ? &last->attribution : &trace->attribution);
        step_decoder_take_code(&decoder->steps, last ? &last->steps : &trace->steps);
        trace->active = decoder;
    }
    if (decoder->resets != trace->profile.resets) {
        decoder->resets = trace->profile.resets;
        decoder->credited = (struct credited){ 0 };
        decoder->steps.previous_opcode = 0;
        time_attribution_reset(&decoder->attribution);
    }
    decoder->attribution.origin = trace->reset_at;
    profile_switch(decoder->profile, decoder->state ? decoder->state->track : NULL);
    if (!hook_costs_grow(&decoder->attribution.costs, decoder->profile))
        decoder->profile->notices |= NOTICE_NO_MEMORY;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    struct trace *trace = decoder->trace;
    activate(decoder);
    turns_credit(decoder);
    turns_end(decoder);
    time_attribution_take_tables(&trace->attribution, &decoder->attribution);
    step_decoder_take_code(&trace->steps, &decoder->steps);
    trace->active = NULL;
    walk_decoder_abandon(decoder);
    id_map_free(&decoder->ids);
    free(decoder);
}

void decoder_stop(struct decoder *decoder, enum notice notice)
{
    decoder->has_failed = true;
    decoder->trace->writer_notices |= notice;
}

/* The profile's index for a function id; 0 if the id is unknown or no Lua thread is running. */
static inline uint32_t callee_of(const struct decoder *decoder, uint32_t id)
{
    const bool valid = id_list_has_function(decoder->ids.functions, id) &&
                       decoder->profile->accumulator.track.thread != ACCUMULATOR_HOST;
    return unlikely(!valid) ? 0 : decoder->ids.functions.indexes[id];
}

static inline void add_cost_on_top(struct decoder *decoder, uint64_t cost)
{
    struct hook_costs *costs = &decoder->attribution.costs;
    hook_costs_add(costs, hook_costs_pending(costs, decoder->profile->accumulator.track.top), cost);
}

static uint64_t *pending_of_top_function(struct decoder *decoder)
{
    const struct frame *top = decoder->profile->accumulator.track.top;
    return &decoder->attribution.costs.tables.functions[top->function].pending;
}

static inline unsigned decode_call(struct decoder *decoder, uint32_t word)
{
    struct accumulator *accumulator = &decoder->profile->accumulator;
    struct hook_costs *costs = &decoder->attribution.costs;
    const uint32_t function = callee_of(decoder, record_callee(word));
    if (unlikely(!function))
        return NOTICE_DAMAGED;
    if (unlikely(!accumulator_enter(accumulator, function, record_call_position(word))))
        return NOTICE_NO_MEMORY;
    accumulator_count(accumulator);
    struct function_overhead *callee = &costs->tables.functions[function];
    const struct call_cost cost = hook_costs_of_call(costs, callee->is_c);
    const struct frame *caller = accumulator->track.top - 1;
    hook_costs_add(costs, &callee->pending, cost.callee);
    hook_costs_add(costs, hook_costs_pending(costs, caller), cost.caller);
    if (caller->step)
        accumulator_row(accumulator, caller->step)->c_calls += callee->is_c;
    return GO_ON;
}

/*
 * Charges overhead to both sides: a tail call is one event, so it costs half of a call and its
 * return. A zone costs two calls of C functions, one to open it and one to close it.
 */
static inline unsigned decode_chain_member(struct decoder *decoder, uint32_t id, bool is_zone)
{
    struct accumulator *accumulator = &decoder->profile->accumulator;
    const uint32_t function = callee_of(decoder, id);
    if (!function || accumulator_is_empty(accumulator))
        return NOTICE_DAMAGED;
    const uint64_t *half_costs = decoder->attribution.costs.halves;
    const uint64_t share = is_zone ? 2 * half_costs[COST_C_CALL] : half_costs[COST_LUA_CALL] / 2;
    add_cost_on_top(decoder, share);
    hook_costs_add(&decoder->attribution.costs,
                   &decoder->attribution.costs.tables.functions[function].pending, share);
    return unless_memory_ran_out(is_zone ? accumulator_open_zone(accumulator, function)
                                         : accumulator_tail_call(accumulator, function));
}

static unsigned decode_enter(struct decoder *decoder, uint32_t id)
{
    struct accumulator *accumulator = &decoder->profile->accumulator;
    const uint32_t function = callee_of(decoder, id);
    if (!function)
        return NOTICE_DAMAGED;
    accumulator->functions[function].has_uncounted_call = true;
    if (!accumulator_enter(accumulator, function, 0))
        return NOTICE_NO_MEMORY;
    accumulator->track.top->is_partial = true;
    return GO_ON;
}

static unsigned decode_unwind(struct accumulator *accumulator, uint32_t frames)
{
    call_times_note_error(accumulator);
    for (; frames > 0; frames--)
        if (!accumulator_return(accumulator))
            return NOTICE_DAMAGED;
    return GO_ON;
}

static unsigned decode_resume(struct decoder *decoder, uint32_t thread, bool afresh)
{
    struct accumulator *accumulator = &decoder->profile->accumulator;
    const struct track_stacks *track = &accumulator->track;
    if (!decoder->state)
        return NOTICE_DAMAGED;
    if (thread < track->thread_count ? track->threads[thread].running
                                     : thread > track->thread_count)
        return NOTICE_DAMAGED;
    hook_costs_add(&decoder->attribution.costs, pending_of_top_function(decoder),
                   2 * decoder->attribution.costs.halves[COST_SWITCH]);
    if (track->top > track->frames)
        hook_costs_add_switch(&decoder->attribution.costs, track->top - 1);
    return unless_memory_ran_out(accumulator_resume(accumulator, thread, afresh));
}

static unsigned decode_suspend(struct decoder *decoder)
{
    if (decoder->profile->accumulator.track.thread == ACCUMULATOR_HOST)
        return NOTICE_DAMAGED;
    /* The rest of a yield runs on the resumer's time, so its pending overhead moves there. */
    const uint64_t pending = *pending_of_top_function(decoder);
    *pending_of_top_function(decoder) = 0;
    accumulator_suspend(&decoder->profile->accumulator);
    *pending_of_top_function(decoder) += pending;
    return GO_ON;
}

static unsigned decode_fallback(struct accumulator *accumulator)
{
    if (accumulator_is_empty(accumulator))
        return NOTICE_DAMAGED;
    accumulator_row(accumulator, accumulator->track.top[-1].step)->fallbacks++;
    return GO_ON;
}

static unsigned decode_stamp(struct decoder *decoder, uint32_t flags, const uint32_t *words,
                             size_t count, size_t *used)
{
    *used = RECORD_STAMP_WORDS + (flags & STAMP_HAS_CPU ? RECORD_CPU_WORDS : 0);
    if (count < *used || flags >= STAMP_FLAGS_END)
        return NOTICE_DAMAGED;
    struct interval_end end = { .word = decoder->words, .gc_ran = flags & STAMP_GC_RAN };
    memcpy(&end.now, &words[1], sizeof end.now);
    if (unlikely(end.now > decoder->latest_possible))
        return NOTICE_DAMAGED;
    if (flags & STAMP_HAS_CPU) {
        uint64_t cpu_ns;
        memcpy(&cpu_ns, &words[RECORD_STAMP_WORDS], sizeof cpu_ns);
        if (cpu_ns > INT64_MAX / 4 / COST_SCALE)
            return NOTICE_DAMAGED;
        end.cpu =
            (struct cpu_reading){ flags & STAMP_BLOCKED ? READING_AFTER_BLOCKING : READING_BY_STAMP,
                                  cpu_ns * COST_SCALE };
    }
    time_attribution_stamp(&decoder->attribution, decoder->profile, &end,
                           (enum timing)(flags & STAMP_TIMING_MASK));
    decoder->words -= *used;
    return decoder->profile->notices & NOTICE_NO_MEMORY;
}

static unsigned decode_begin(struct decoder *decoder, unsigned extras)
{
    struct trace *trace = decoder->trace;
    const unsigned mode = extras & ~(unsigned)EXTRA_MEMORY;
    if (decoder->state || (mode != 0 && mode != EXTRA_LINES && mode != EXTRA_OPCODES) ||
        (extras != trace->extras && !trace->extras_may_change))
        return NOTICE_DAMAGED;
    if (extras != trace->extras)
        step_decoder_begin(&decoder->steps, extras & EXTRA_OPCODES);
    trace->extras = extras;
    decoder->profile->contents |= ring_contents(extras);
    decoder->attribution.timing = TIMING_UNSEEN;
    return unless_memory_ran_out(id_map_begin(&decoder->ids));
}

/* A track's wall clock has stood still since its last turn. */
static unsigned decode_switch(struct decoder *decoder, uint32_t number, uint32_t turn)
{
    const unsigned verdict = turns_begin(decoder, number, turn);
    if (verdict == GO_ON)
        call_times_advance(&decoder->profile->accumulator,
                           time_attribution_moment(&decoder->attribution), 0, 0);
    return verdict;
}

static unsigned decode_status(struct decoder *decoder, uint32_t word, const uint32_t *words,
                              size_t count)
{
    struct state_status status;
    if (count < RECORD_STATUS_WORDS)
        return NOTICE_DAMAGED;
    memcpy(&status, &words[1], sizeof status);
    return turns_take_status(decoder, record_kind(word), record_operand(word), status);
}

static unsigned decode_message(struct decoder *decoder, const uint32_t *words, size_t length)
{
    const uint32_t type = length >= sizeof type ? words[0] : 0;
    struct costs_message costs;
    if (type == MESSAGE_COSTS && length >= sizeof costs) {
        time_attribution_set_costs(&decoder->attribution, memcpy(&costs, words, sizeof costs));
        decoder->trace->costs = costs;
        return GO_ON;
    }
    const struct bytes message = { (const char *)words, length };
    if (type == MESSAGE_STATE)
        return turns_add_state(decoder, message);
    if (type == MESSAGE_RESIDENT)
        return turns_take_resident(decoder, message);
    if (type == MESSAGE_HEAP)
        return walk_decoder_take(decoder, message);
    if (type == MESSAGE_CODE && decoder->trace->extras & (EXTRA_LINES | EXTRA_OPCODES))
        return step_decoder_add_code(&decoder->steps, message);
    const unsigned verdict =
        id_map_add(&decoder->ids, decoder->profile, (enum message_type)type, message);
    if (type == MESSAGE_FUNCTION)
        step_decoder_expect_code(&decoder->steps, decoder->ids.latest_code);
    return verdict |
           unless_memory_ran_out(hook_costs_grow(&decoder->attribution.costs, decoder->profile));
}

static unsigned decode_replacement(struct decoder *decoder, uint32_t id)
{
    struct accumulator *accumulator = &decoder->profile->accumulator;
    if (!callee_of(decoder, id) || accumulator_is_empty(accumulator))
        return NOTICE_DAMAGED;
    if (!decoder->attribution.costs.tables.functions[accumulator->track.top->function].is_c)
        return decode_chain_member(decoder, id, false);
    return accumulator_return(accumulator) ? decode_call(decoder, record_call(id, 0))
                                           : NOTICE_DAMAGED;
}

/*
 * Everything but calls, tail calls, returns and steps. Sets `*used` for a record of several words.
 */
__attribute__((noinline)) static unsigned decode_other(struct decoder *decoder, uint32_t word,
                                                       const uint32_t *words, size_t count,
                                                       size_t *used)
{
    struct accumulator *accumulator = &decoder->profile->accumulator;
    const enum record_kind kind = record_kind(word);
    const uint32_t operand = record_operand(word);
    switch (kind) {
    case RECORD_STAMP:
        return decode_stamp(decoder, operand, words, count, used);
    case RECORD_SITE:
        accumulator->track.top->site = operand & CALL_SITE_MASK;
        return GO_ON;
    case RECORD_ZONE:
        return decode_chain_member(decoder, operand, true);
    case RECORD_ZONE_END:
        accumulator_close_zone(accumulator, callee_of(decoder, operand));
        return GO_ON;
    case RECORD_ENTER:
        return decode_enter(decoder, operand);
    case RECORD_REPLACE:
        return decode_replacement(decoder, operand);
    case RECORD_UNWIND:
        return decode_unwind(accumulator, operand);
    case RECORD_START:
    case RECORD_RESUME:
        return decode_resume(decoder, operand, kind == RECORD_START);
    case RECORD_SUSPEND:
        return decode_suspend(decoder);
    case RECORD_ABANDON:
        accumulator_abandon(accumulator, operand);
        return GO_ON;
    case RECORD_FALLBACK:
        return decode_fallback(accumulator);
    case RECORD_ALLOCATE:
    case RECORD_FREE:
    case RECORD_RESIZE:
    case RECORD_SWEPT:
        return block_decoder_run(decoder, kind, words, count, used);
    case RECORD_RETRACT:
        heap_retract(&decoder->profile->tracks.current->heap);
        return GO_ON;
    case RECORD_THREAD:
        decoder->tid = (pid_t)operand;
        decoder->attribution.off_cpu.has_clock = false;
        if (decoder->state)
            decoder->state->track->summary.tid = decoder->tid;
        return GO_ON;
    case RECORD_SWITCH:
        *used = RECORD_SWITCH_WORDS;
        return count < *used ? NOTICE_DAMAGED : decode_switch(decoder, operand, words[1]);
    case RECORD_STATUS:
    case RECORD_LEAVE:
    case RECORD_END:
        *used = RECORD_STATUS_WORDS;
        return decode_status(decoder, word, words, count);
    case RECORD_BEGIN:
        return decode_begin(decoder, operand);
    case RECORD_RESET:
        if (operand != RECORD_RESET_PROOF)
            return NOTICE_DAMAGED;
        trace_reset(decoder->trace, decoder->attribution.last_reading);
        activate(decoder);
        return decoder->profile->notices & NOTICE_NO_MEMORY;
    case RECORD_MESSAGE:
        *used = record_message_words(operand);
        return *used > count ? NOTICE_DAMAGED : decode_message(decoder, &words[1], operand);
    default:
        return NOTICE_DAMAGED;
    }
}

/* Lines and opcodes would end each run at once, and a stopwatch does so with its stamps. */
static inline bool has_plain_calls(const struct decoder *decoder)
{
    return decoder->attribution.timing == TIMING_TICKS &&
           !(decoder->profile->contents & (CONTENT_LINES | CONTENT_OPCODES));
}

static size_t decode_some(struct decoder *decoder, const uint32_t *words, size_t count,
                          size_t enough)
{
    struct profile *profile = decoder->profile;
    size_t at = 0, counted = 0;
    unsigned verdict = GO_ON;
    while (at < enough && verdict == GO_ON) {
        if (has_plain_calls(decoder) &&
            (at += plain_calls_decode(decoder, &words[at], enough - at)) == enough)
            break;
        /* Read once, since the script could change the word after it has been checked. */
        const uint32_t word = *(const volatile uint32_t *)&words[at];
        size_t used = 1;
        if (word == record_word(RECORD_RETURN, 0)) {
            verdict = accumulator_return(&profile->accumulator) ? GO_ON : NOTICE_DAMAGED;
        } else if (record_is_call(word)) {
            verdict = decode_call(decoder, word);
        } else if (record_kind(word) == RECORD_STEP) {
            if (accumulator_is_empty(&profile->accumulator))
                verdict = NOTICE_DAMAGED;
            else
                used = step_decoder_run(&decoder->steps, profile, &decoder->attribution, word,
                                        &words[at], enough - at);
        } else if (record_kind(word) == RECORD_TAIL_CALL) {
            verdict = decode_chain_member(decoder, record_operand(word), false);
        } else {
            decoder->words += at - counted;
            counted = at;
            verdict = decode_other(decoder, word, &words[at], count - at, &used);
        }
        at += used;
    }
    decoder->is_waiting = verdict == DECODER_MUST_WAIT;
    if (decoder->is_waiting)
        return counted; /* up to the record that has to wait */
    decoder->words += at - counted;
    if (profile->accumulator.steps.out_of_memory)
        verdict |= NOTICE_NO_MEMORY;
    decoder->has_failed |= (verdict & NOTICE_DAMAGED) != 0;
    profile->notices |= verdict;
    return verdict == GO_ON ? at : count;
}

size_t decoder_feed(struct decoder *decoder, const uint32_t *words, size_t count, size_t enough)
{
    activate(decoder);
    decoder->is_waiting = false;
    if (count == 0 || decoder_has_stopped(decoder))
        return count;
    /*
     * The held ticks, `idle`, `hook_lost` and `frames_gone` describe the time without events. A
     * leading stamp ends that time, so it is decoded before they are cleared.
     */
    const bool is_stamp = !record_is_call(words[0]) && record_kind(words[0]) == RECORD_STAMP;
    const size_t used = is_stamp ? decode_some(decoder, words, count, 1) : 0;
    if (decoder_has_stopped(decoder))
        return count;
    time_attribution_end_silence(&decoder->attribution, decoder->profile);
    decoder->attribution.idle = decoder->attribution.hook_lost = false;
    decoder->attribution.frames_gone = 0;
    if (enough > count)
        enough = count;
    return used >= enough ? used
                          : used + decode_some(decoder, words + used, count - used, enough - used);
}

void decoder_tick(struct decoder *decoder, uint64_t now, const struct gc_status *gc)
{
    /* This leaves the profile alone, so a silent ring's tick need not make its track current. */
    if (decoder->resets != decoder->profile->resets)
        activate(decoder);
    time_attribution_tick(&decoder->attribution, now,
                          decoder->state ? gc : &(struct gc_status){ 0 });
    if (decoder->state)
        profile_note_heap(decoder->profile, decoder->state->track,
                          time_attribution_moment(&decoder->attribution), gc->heap_bytes);
}

void decoder_settle(struct decoder *decoder, struct cpu_reading cpu)
{
    activate(decoder);
    if (!decoder_has_stopped(decoder))
        time_attribution_settle(&decoder->attribution, decoder->profile, decoder->words, cpu);
}

static enum track_activity activity_of(const struct decoder *decoder, bool is_stopped)
{
    const struct time_attribution *attribution = &decoder->attribution;
    const struct frame *top =
        accumulator_frame_beneath(&decoder->profile->accumulator, attribution->frames_gone);
    if (is_stopped)
        return TRACK_STOPPED;
    if (time_attribution_is_paused(attribution) || attribution->hook_lost || decoder->has_failed)
        return TRACK_PAUSED;
    if (top->function == FUNCTION_ROOT)
        return TRACK_IDLE;
    return attribution->off_cpu.was_asleep ? TRACK_WAITING : TRACK_RUNNING;
}

void decoder_update_track(struct decoder *decoder, bool is_stopped)
{
    const struct time_attribution *attribution = &decoder->attribution;
    activate(decoder);
    turns_credit(decoder);
    if (!decoder->state)
        return;
    struct track *track = decoder->state->track;
    track->summary.activity = activity_of(decoder, is_stopped);
    track->hides_stack =
        attribution->pause_pending || attribution->hook_lost || decoder->has_failed;
    track->frames_gone = attribution->frames_gone;
}
