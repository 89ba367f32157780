#include "trace/call_lengths.h"

#include <sys/param.h>

enum {
    FEWEST_WORDS_FOR_PACE = 16
};

uint64_t call_lengths_excess(const struct call_lengths *lengths, const struct window *window)
{
    const double usual = lengths->word_time * (double)window->words;
    return usual < (double)window->running ? window->running - (uint64_t)usual : 0;
}

uint64_t call_lengths_find_gap(struct call_lengths *lengths, const struct window *window,
                               uint64_t least)
{
    if (window->words == 0)
        return window->running;
    const uint64_t excess = window->gc_ran ? 0 : call_lengths_excess(lengths, window);
    if (window->has_tick) {
        /*
         * The excess may also come from many events that were slower than usual. So it counts for
         * no more than the part of the gap that is certain.
         */
        const uint64_t gap = MAX(window->after_tick, MIN(excess, 2 * window->after_tick));
        if (!window->gc_ran)
            lengths->longest_gap = MAX(lengths->longest_gap, gap);
        return gap;
    }
    if (excess < least && window->words >= FEWEST_WORDS_FOR_PACE) {
        lengths->word_time = (double)window->running / (double)window->words;
    } else if (excess >= least && excess > lengths->longest_gap + lengths->longest_gap / 2) {
        lengths->longest_gap = excess;
        lengths->wants_ticks = true;
    }
    return 0;
}
