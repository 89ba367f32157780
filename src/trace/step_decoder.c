#include "trace/step_decoder.h"

#include <stdlib.h>

#include "base/array.h"

enum {
    MOST_SITES = 1 << 23
};

/* An instruction, and the entries in the profile that it counts for. */
struct step_site {
    struct instruction instruction;
    uint32_t row;  /* in the profile's steps; 0 until the instruction has run */
    uint32_t pair; /* the opcode pair that this instruction completed when it last ran */
    uint8_t after; /* that pair's first opcode plus 1 */
};

struct site_range {
    uint32_t first, count;
};

/* Empty where the code is not known. */
static struct site_range code_of(const struct step_decoder *decoder, uint32_t number)
{
    return number < decoder->code_count ? decoder->codes[number] : (struct site_range){ 0 };
}

void step_decoder_begin(struct step_decoder *decoder, bool by_opcode)
{
    decoder->code_count = decoder->site_count = 0;
    decoder->by_opcode = by_opcode;
    decoder->awaiting_code = 0;
    decoder->previous_opcode = 0;
}

void step_decoder_free(struct step_decoder *decoder)
{
    free(decoder->codes);
    free(decoder->sites);
}

void step_decoder_take_code(struct step_decoder *decoder, struct step_decoder *from)
{
    const struct step_decoder own = *decoder;
    *decoder = *from;
    decoder->awaiting_code = own.awaiting_code;
    decoder->previous_opcode = own.previous_opcode;
    *from = (struct step_decoder){ .awaiting_code = from->awaiting_code,
                                   .previous_opcode = from->previous_opcode };
}

/* Another ring's code may have come between two pieces of a function's. False without memory. */
static bool move_to_end(struct step_decoder *decoder, struct site_range *code)
{
    if (code->first + code->count == decoder->site_count)
        return true;
    if (!array_reserve(decoder->sites, decoder->site_capacity,
                       decoder->site_count + code->count + 1))
        return false;
    memcpy(&decoder->sites[decoder->site_count], &decoder->sites[code->first],
           code->count * sizeof *decoder->sites);
    code->first = (uint32_t)decoder->site_count;
    decoder->site_count += code->count;
    return true;
}

void step_decoder_expect_code(struct step_decoder *decoder, uint32_t number)
{
    decoder->awaiting_code = code_of(decoder, number).count == 0 ? number : 0;
}

unsigned step_decoder_add_code(struct step_decoder *decoder, struct bytes message)
{
    if (message.length < sizeof(struct code_message))
        return NOTICE_DAMAGED;
    const char *next = message.start + sizeof(struct code_message);
    const size_t number = decoder->awaiting_code;
    if (number && number < decoder->code_count && !move_to_end(decoder, &decoder->codes[number]))
        return NOTICE_NO_MEMORY;
    const size_t end = decoder->site_count +
                       (message.length - sizeof(struct code_message)) / sizeof(struct instruction);
    /* Once one piece of a function's code is dropped, later pieces would get wrong positions. */
    if (!number || end > MOST_SITES) {
        decoder->awaiting_code = 0;
        return 0;
    }
    if (!array_reserve(decoder->codes, decoder->code_capacity, number + 1) ||
        !array_reserve(decoder->sites, decoder->site_capacity, end))
        return NOTICE_NO_MEMORY;
    while (decoder->code_count <= number)
        decoder->codes[decoder->code_count++] = (struct site_range){ 0 };
    struct site_range *code = &decoder->codes[number];
    code->first = (uint32_t)decoder->site_count - code->count;
    for (; decoder->site_count < end; code->count++, next += sizeof(struct instruction)) {
        struct step_site *site = &decoder->sites[decoder->site_count++];
        *site = (struct step_site){ 0 };
        memcpy(&site->instruction, next, sizeof site->instruction);
    }
    return 0;
}

/* False when memory runs out. */
static bool find_row(const struct step_decoder *decoder, struct profile *profile,
                     struct hook_costs *costs, struct step_site *site)
{
    struct accumulator *accumulator = &profile->accumulator;
    const uint32_t function = accumulator->track.top->function;
    if (decoder->by_opcode)
        site->instruction.key %= vm_opcodes.count;
    site->row =
        steps_find_row(&accumulator->steps, function, site->instruction.key, decoder->by_opcode);
    if (!hook_costs_grow(costs, profile)) {
        site->row = 0;
        return false;
    }
    costs->tables.functions[function].has_rows = site->row != 0;
    costs->tables.rows[site->row].may_be_slow |= (site->instruction.traits & STEP_MAY_BE_SLOW) != 0;
    return true;
}

/* What the hook costs before a step is recorded, for Lua finds the line first; and after that. */

static inline uint64_t cost_before(const struct hook_costs *costs, const struct instruction *step)
{
    return 2 * (costs->halves[COST_STEP] + costs->halves[COST_SEARCH] * step->search);
}

static inline uint64_t cost_within(const struct hook_costs *costs, const struct instruction *step)
{
    return 2 * costs->halves[COST_INSTRUCTION] * step->length;
}

static inline uint64_t usual_time(const struct hook_costs *costs, const struct instruction *step)
{
    return costs->halves[COST_SIMPLE] * step->weight / (INSTRUCTION_WEIGHT / 2) +
           costs->halves[COST_PLAIN_CALL] * step->call_weight / (CALL_WEIGHT / 2);
}

/* Stripped code has no lines, and code past the limits no rows. Its function pays as for calls. */
static void step_without_row(struct profile *profile, struct hook_costs *costs,
                             const struct instruction *step)
{
    struct frame *top = profile->accumulator.track.top;
    top->step = 0;
    costs->tables.functions[top->function].has_rows = false;
    hook_costs_add(costs, hook_costs_pending(costs, top),
                   cost_before(costs, step) + cost_within(costs, step));
}

__attribute__((noinline)) static void find_pair(const struct step_decoder *decoder,
                                                struct accumulator *accumulator,
                                                struct step_site *site)
{
    site->after = decoder->previous_opcode;
    site->pair = site->after
                     ? steps_find_pair(&accumulator->steps, accumulator->track.top->function,
                                       site->after - 1, (uint16_t)site->instruction.key)
                     : 0;
}

/* Returns whether the step has a row. */
__attribute__((noinline)) static bool prepare_step(const struct step_decoder *decoder,
                                                   struct profile *profile,
                                                   struct hook_costs *costs, struct step_site *site)
{
    if (!site)
        profile->accumulator.steps.incomplete = true;
    else if (!find_row(decoder, profile, costs, site))
        profile->accumulator.steps.out_of_memory = true;
    else if (site->row)
        return true;
    step_without_row(profile, costs,
                     site ? &site->instruction : &(struct instruction){ .length = 1 });
    return false;
}

/* It is compiled once for each mode. An opcode's step has neither a search nor a length. */
__attribute__((always_inline)) static inline size_t
run(struct step_decoder *decoder, struct profile *profile, struct time_attribution *attribution,
    uint32_t word, const uint32_t *words, size_t count, bool by_opcode)
{
    struct accumulator *accumulator = &profile->accumulator;
    struct hook_costs *costs = &attribution->costs;
    struct frame *top = accumulator->track.top;
    const struct site_range code =
        code_of(decoder, code_number(top->function, accumulator->track.version));
    uint64_t *hook_of_previous = hook_costs_pending(costs, top);
    uint64_t hook_sum = 0, usual_sum = 0;
    size_t at = 0;
    do {
        const uint32_t position = record_operand(word);
        struct step_site *site =
            position < code.count ? &decoder->sites[code.first + position] : NULL;
        if (unlikely(!site || !site->row)) {
            const bool has_row = prepare_step(decoder, profile, costs, site);
            hook_of_previous = hook_costs_pending(costs, top);
            if (!has_row)
                continue;
        }
        const struct instruction *step = &site->instruction;
        if (by_opcode) {
            if (unlikely(site->after != decoder->previous_opcode))
                find_pair(decoder, accumulator, site);
            accumulator_pair(accumulator, site->pair)->count++;
            decoder->previous_opcode = (uint8_t)(step->key + 1);
        }
        struct step_time *row = &costs->tables.rows[site->row];
        const uint64_t before = by_opcode ? 2 * costs->halves[COST_STEP] : cost_before(costs, step);
        const uint64_t within = by_opcode ? 0 : cost_within(costs, step);
        const uint64_t usual = usual_time(costs, step);
        accumulator_row(accumulator, site->row)->count++;
        top->step = site->row;
        *hook_of_previous += before;
        hook_of_previous = &row->hook;
        /* The callee's part of a call's cost is spent in the step that returns. */
        if (!by_opcode)
            row->hook +=
                within +
                (step->traits & STEP_MAY_RETURN ? costs->halves[COST_LUA_CALL] * 3 / 4 : 0);
        hook_sum += before + within;
        usual_sum += usual;
        row->due += usual;
        if (unlikely(row->due > row->batch))
            time_attribution_charge_step(attribution, profile);
        /* Each word is read once, since the script could change it after it has been checked. */
    } while (++at < count && record_is_step(word = *(const volatile uint32_t *)&words[at]));
    costs->since_stamp += hook_sum;
    costs->usual_since_stamp += usual_sum;
    return at;
}

size_t step_decoder_run(struct step_decoder *decoder, struct profile *profile,
                        struct time_attribution *attribution, uint32_t first, const uint32_t *words,
                        size_t count)
{
    return decoder->by_opcode ? run(decoder, profile, attribution, first, words, count, true)
                              : run(decoder, profile, attribution, first, words, count, false);
}
