#include "profile/charges.h"

#include <sys/param.h>

#include "profile/call_times.h"

enum {
    MOST_NESTED_THREADS = 256 /* Lua allows 200 nested resumes */
};

/* Whether a call from this line is open on a running thread, from `thread` down. */
static bool is_within_line(const struct accumulator *accumulator, uint32_t thread, uint32_t row)
{
    const struct steps *steps = &accumulator->steps;
    for (; thread != ACCUMULATOR_HOST && steps_is_open(steps, row);
         thread = accumulator->track.threads[thread].resumer)
        if (steps_is_open_in(steps, row, accumulator->track.threads[thread].serial))
            return true;
    return false;
}

/* The row of the line that called a frame, or of the line that called its C callers; or 0. */
static uint32_t find_calling_line(struct accumulator *accumulator, const struct frame *frame)
{
    const struct frame *caller = frame - 1;
    if (caller->step && !accumulator->steps.rows[caller->step].is_opcode)
        return caller->step;
    while (caller->is_zone) /* a zone runs the code of the function that opened it */
        caller--;
    if (accumulator->functions[caller->function].is_c)
        return caller->row;
    return call_sites_find_row(&accumulator->call_sites, &accumulator->steps, caller->function,
                               accumulator->track.version,
                               frame->chain_index ? CALL_SITE_TAIL : frame->site);
}

uint32_t charges_find_running_line(struct accumulator *accumulator, uint32_t site)
{
    const struct track_stacks *track = &accumulator->track;
    const struct frame *frame = track->top;
    if (frame == track->frames)
        return 0;
    if (accumulator->functions[frame->function].is_c && !frame->is_zone) {
        while (frame - 1 > track->frames && !frame[-1].is_zone &&
               accumulator->functions[frame[-1].function].is_c)
            frame--;
        return frame - 1 > track->frames ? find_calling_line(accumulator, frame) : 0;
    }
    while (frame->is_zone)
        frame--;
    return call_sites_find_row(&accumulator->call_sites, &accumulator->steps, frame->function,
                               track->version, site);
}

static void begin_charging(struct accumulator *accumulator, uint32_t thread, struct frame *frame)
{
    const bool is_first = frame - 1 == accumulator->track.threads[thread].frames;
    frame->flags |= FRAME_IS_CHARGED;
    frame->began.charged = track_thread_clocks(&accumulator->track, thread).charged;
    frame->row = is_first || frame->is_zone ? 0 : find_calling_line(accumulator, frame);
    if (frame->row && !is_within_line(accumulator, thread, frame->row) &&
        steps_open(&accumulator->steps, frame->row, accumulator->track.threads[thread].serial))
        frame->flags |= FRAME_OPENS_LINE;
}

/*
 * Makes `frame` and all beneath it charged frames, those of resumers included. A frame needs its
 * callers' lines, so the outermost comes first. Each frame is passed only once in its life.
 */
/* NOLINTNEXTLINE(misc-no-recursion): `levels` bounds it */
static void charge_beneath(struct accumulator *accumulator, uint32_t id, struct frame *frame,
                           unsigned levels)
{
    struct accumulator_thread *thread = &accumulator->track.threads[id];
    if (!(thread->resumer_flags & FRAME_IS_CHARGED) && levels > 0) {
        const struct accumulator_thread *resumer = &accumulator->track.threads[thread->resumer];
        thread->resumer_flags |= FRAME_IS_CHARGED;
        charge_beneath(accumulator, thread->resumer, &resumer->frames[resumer->top], levels - 1);
    }
    struct frame *next = frame;
    while (!(next->flags & FRAME_IS_CHARGED))
        next--;
    while (next < frame)
        begin_charging(accumulator, id, ++next);
}

/* Gives overflow time to a function, unless it has had some since `visits` was `before`. */
static void add_overflow_once(struct accumulator *accumulator, uint32_t function, uint64_t before,
                              struct duration time)
{
    struct function_totals *totals = &accumulator->functions[function];
    if (totals->last_visit <= before)
        duration_add(&totals->overflow, time);
    totals->last_visit = accumulator->visits;
}

/*
 * An (other paths) node does not say which functions were on the stack, so its time is added
 * directly to the inclusive time of each of them, once. This does so for one thread's frames. It
 * links them by `last_distinct`, so that later charges skip the frames that repeat a function.
 */
static void charge_thread_overflow(struct accumulator *accumulator, struct frame *frames,
                                   const struct frame *top, uint64_t before, struct duration time)
{
    accumulator->visits++;
    uint32_t seen = (uint32_t)(top - frames);
    while (seen > 0 && !frames[seen].last_distinct)
        seen--;
    for (uint32_t i = frames[seen].last_distinct; i > 0; i = frames[i - 1].last_distinct)
        add_overflow_once(accumulator, frames[i].function, before, time);
    for (uint32_t i = seen + 1; &frames[i] <= top; i++) {
        const bool repeats =
            accumulator->functions[frames[i].function].last_visit == accumulator->visits;
        frames[i].last_distinct = repeats ? frames[i - 1].last_distinct : i;
        add_overflow_once(accumulator, frames[i].function, before, time);
    }
}

static void charge_overflow(struct accumulator *accumulator, const struct frame *frame,
                            struct duration time)
{
    const struct track_stacks *track = &accumulator->track;
    const uint64_t before = accumulator->visits;
    for (uint32_t id = track->thread; id != ACCUMULATOR_HOST;) {
        charge_thread_overflow(accumulator, track->threads[id].frames, frame, before, time);
        id = track->threads[id].resumer;
        frame = &track->threads[id].frames[track->threads[id].top];
    }
}

static void charge_lines(struct accumulator *accumulator, const struct frame *frame,
                         struct duration time)
{
    struct steps *steps = &accumulator->steps;
    if (frame->row && accumulator->functions[frame->function].is_c)
        duration_add(&accumulator_row(accumulator, frame->row)->in_c, time);
    if (!frame->step)
        return;
    struct step_row *row = accumulator_row(accumulator, frame->step);
    steps_charge(steps, frame->step, frame->node, time.ns);
    /* In a recursive call, the line's own time is already part of the outer call from it. */
    if (!is_within_line(accumulator, accumulator->track.thread, frame->step))
        duration_add(&row->incl, time);
}

static void charge_path(struct accumulator *accumulator, struct charged_path path,
                        struct duration time)
{
    duration_add(&accumulator->track.total, time);
    duration_add(&accumulator->functions[path.function].excl, time);
    duration_add(&accumulator_path(accumulator, path.node)->excl, time);
    accumulator->total_ns += time.ns;
    timeline_note(&accumulator->timeline, path.node, accumulator->total_ns);
}

void charges_add_late(struct accumulator *accumulator, struct charged_path path,
                      struct duration time)
{
    if (path.node != TREE_ROOT && !paths_is_overflow(&accumulator->paths, path.node))
        charge_path(accumulator, path, time);
}

void charges_add(struct accumulator *accumulator, struct frame *frame, struct duration time)
{
    struct track_stacks *track = &accumulator->track;
    charge_beneath(accumulator, track->thread, frame, MOST_NESTED_THREADS);
    duration_add(&track->now.charged, time);
    charge_path(accumulator, (struct charged_path){ frame->function, frame->node }, time);
    charge_lines(accumulator, frame, time);
    if (accumulator->times.is_on)
        call_times_charge(accumulator, frame, time);
    for (struct frame *above = track->top; above != frame; above--)
        duration_add(&above->began.charged, time);
    if (paths_is_overflow(&accumulator->paths, frame->node))
        charge_overflow(accumulator, frame, time);
}

static void add_code_time(struct accumulator *accumulator, struct code_times *times,
                          struct item item, struct code_time code)
{
    changes_note(&accumulator->changes, item.kind, item.index, &times->items[item.index]);
    code_time_add(&times->items[item.index], code);
}

bool charges_add_code(struct accumulator *accumulator, uint32_t line, struct duration time,
                      struct code_time code)
{
    struct frame *top = accumulator->track.top;
    struct code_times *of_paths = &accumulator->paths.code_times;
    struct code_times *of_rows = &accumulator->steps.code_times;
    const uint32_t row = steps_find_row(&accumulator->steps, top->function, line, false);
    if (!code_times_reach(&accumulator->code_times, top->function) ||
        !code_times_reach(of_paths, top->node) || !code_times_reach(of_rows, row))
        return false;
    code_time_add(&accumulator->code_times.items[top->function], code);
    add_code_time(accumulator, of_paths, (struct item){ ITEM_PATH_CODE, top->node }, code);
    if (row)
        add_code_time(accumulator, of_rows, (struct item){ ITEM_ROW_CODE, row }, code);
    /* The frame must not stay at the line, or its next callee would seem to be called from there.
     */
    top->step = row;
    charges_add(accumulator, top, time);
    top->step = 0;
    return true;
}

void charges_measure(struct accumulator *accumulator, struct frame *frame,
                     struct duration since_last, struct duration since_newest, bool is_whole)
{
    struct track_stacks *track = &accumulator->track;
    duration_add(&track->now.measured, since_last);
    for (struct frame *above = track->top; above != frame; above--)
        duration_add(&above->began.measured, since_last);
    for (uint32_t id = track->thread; id != ACCUMULATOR_HOST;) {
        struct accumulator_thread *thread = &track->threads[id];
        const struct duration began =
            duration_difference(track_thread_clocks(track, id).measured, since_newest);
        for (; !(frame->flags & FRAME_IS_MEASURED); frame--) {
            frame->flags |= FRAME_IS_MEASURED;
            frame->began.measured = began;
            accumulator->functions[frame->function].measured_calls += is_whole;
        }
        if (thread->resumer_flags & FRAME_IS_MEASURED)
            break;
        thread->resumer_flags |= FRAME_IS_MEASURED;
        id = thread->resumer;
        frame = &track->threads[id].frames[track->threads[id].top];
    }
}

static void lengthen(struct longest_call *longest, struct duration length)
{
    longest->ns = MAX(longest->ns, length.ns);
    longest->cpu_ns = MAX(longest->cpu_ns, length.ns - length.wait_ns);
}

void charges_note_call(struct accumulator *accumulator, uint32_t function, struct duration length)
{
    struct function_totals *totals = &accumulator->functions[function];
    struct changes *changes = &accumulator->changes;
    lengthen(&totals->lap_max, length);
    if (!changes->is_on)
        return;
    const size_t noted = changes->count;
    changes_note(changes, ITEM_FUNCTION, function, &totals->track_max);
    if (changes->count != noted)
        totals->track_max = (struct longest_call){ 0 };
    lengthen(&totals->track_max, length);
}

void charges_update(struct accumulator *accumulator, uint32_t thread, struct frame *frame)
{
    const struct clocks now = track_thread_clocks(&accumulator->track, thread);
    if (frame->flags & FRAME_IS_MEASURED)
        charges_note_call(accumulator, frame->function,
                          duration_difference(now.measured, frame->began.measured));
    if (frame->flags & FRAME_OPENS_LINE) {
        duration_add(&accumulator_row(accumulator, frame->row)->incl,
                     duration_difference(now.charged, frame->began.charged));
        frame->began.charged = now.charged;
    }
}

void charges_end(struct accumulator *accumulator, uint32_t thread, struct frame *frame)
{
    if (accumulator->times.is_on)
        call_times_end(accumulator, thread, frame);
    charges_update(accumulator, thread, frame);
    if (frame->flags & FRAME_OPENS_LINE)
        steps_close(&accumulator->steps, frame->row, accumulator->track.threads[thread].serial);
}
