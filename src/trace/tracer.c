#include "trace/tracer.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/array.h"
#include "os/thread_stop.h"

enum {
    LATE_US = 2000, /* a tick this late may mean that job control stopped everything */
    LONGEST_SLEEP_MS = 250,
    LONGEST_WORK_MS = 20, /* then new rings and requests get their turn */
    EARLY_IDLE_TICK_MS = 12,
    /* Once would do, if the ticks of all rings were taken at one instant. */
    MOST_WAITS = 4,
};

bool tracer_init(struct tracer *tracer, bool tsc, unsigned extras)
{
    tracer->clock = (struct run_clock){ tsc, clock_mark(tsc), CLOCK_RATE_ONE };
    tracer->began_ns = tracer->checked_ns = tracer->clock.origin.ns;
    tracer->trace.reset_at = tracer->clock.origin.units;
    return trace_init(&tracer->trace, extras);
}

void tracer_free(struct tracer *tracer)
{
    for (size_t i = 0; i < tracer->count; i++)
        reader_destroy(tracer->readers[i]);
    free(tracer->readers);
    trace_free(&tracer->trace);
}

void tracer_add(struct tracer *tracer, const struct ring_offer *offer)
{
    run_clock_refine(&tracer->clock);
    struct reader *reader = reader_create(&tracer->trace, &tracer->clock, offer);
    tracer->has_seen_writer = true;
    if (reader && array_reserve(tracer->readers, tracer->capacity, tracer->count + 1)) {
        tracer->readers[tracer->count++] = reader;
        heap_asking_post_open(&tracer->trace, reader);
        tracer->due_ns = 0;
        return;
    }
    reader_destroy(reader);
    tracer->trace.writer_notices |= NOTICE_NO_MEMORY;
}

/*
 * The reader sees a process that is stopped, unless it has been stopped with it. It then learns
 * afterwards that its child was, and takes all the others to have been.
 */
void tracer_check_child(struct tracer *tracer)
{
    siginfo_t change = { 0 };
    const bool changed = tracer->child > 0 && thread_stop_poll_child(P_PID, tracer->child, &change,
                                                                     WSTOPPED | WCONTINUED);
    const uint64_t now_ns = clock_monotonic_ns();
    for (size_t i = 0; (changed || tracer->child_stopped) && i < tracer->count; i++)
        if (changed || tracer->readers[i]->writer.pid == tracer->child)
            reader_excuse(tracer->readers[i], now_ns - tracer->checked_ns);
    tracer->checked_ns = now_ns;
    if (changed)
        tracer->child_stopped = change.si_code != CLD_CONTINUED;
}

/* Idle rings get their ticks a little early, so that many of them share one wake-up. */
static void take_due_ticks(struct tracer *tracer, uint64_t now_ns)
{
    if (tracer->child_stopped || now_ns - tracer->checked_ns > LATE_US * NS_PER_US)
        tracer_check_child(tracer);
    tracer->checked_ns = now_ns;
    run_clock_refine(&tracer->clock);
    struct workload workload = { 0 };
    bool is_idle_due = false;
    for (size_t i = 0; i < tracer->count; i++) {
        const struct reader *reader = tracer->readers[i];
        (*(reader->is_idle ? &workload.idle : &workload.busy))++;
        is_idle_due |= reader->is_idle && now_ns >= reader->due_ns;
    }
    tracer->due_ns = now_ns + LONGEST_SLEEP_MS * NS_PER_MS;
    for (size_t i = 0; i < tracer->count; i++) {
        struct reader *reader = tracer->readers[i];
        const uint64_t early_ns =
            is_idle_due && reader->is_idle ? EARLY_IDLE_TICK_MS * NS_PER_MS : 0;
        if (reader_is_due(reader, now_ns + early_ns))
            reader_tick(reader, workload);
        tracer->due_ns = MIN(tracer->due_ns, reader->due_ns);
    }
}

/* With a `deadline_ns` it keeps ticking, and may stop early. Returns whether it got to the end. */
static bool decode_all(struct tracer *tracer, uint64_t deadline_ns)
{
    for (bool has_advanced = true; has_advanced;) {
        has_advanced = false;
        for (size_t i = 0; i < tracer->count; i++) {
            struct reader *reader = tracer->readers[tracer->turn %= tracer->count];
            for (const uint64_t head = reader->ticked_head; reader_decode(reader);) {
                has_advanced = true;
                if (!deadline_ns || reader->tick_count == 0)
                    continue;
                const uint64_t now_ns = clock_monotonic_ns();
                if (now_ns > deadline_ns || tracer->callers_waiting)
                    return false;
                if (now_ns >= tracer->due_ns)
                    take_due_ticks(tracer, now_ns);
                if (reader->tail >= head)
                    break;
            }
            tracer->turn++;
        }
    }
    return true;
}

/*
 * A ring that still waits for a state's earlier turn needs fresh ticks in the other rings of its
 * process. If those do not help, the turn is one that never was.
 */
static void help_waiting(struct tracer *tracer, struct reader *reader)
{
    if (++reader->waits > MOST_WAITS)
        decoder_stop(reader->decoder, NOTICE_DAMAGED);
    for (size_t i = 0; i < tracer->count; i++) {
        struct reader *other = tracer->readers[i];
        if (other != reader && other->decoder->process == reader->decoder->process &&
            other->ring->head != other->ticked_head)
            reader_tick_now(other);
    }
    tracer->due_ns = 0;
}

static void drop_reader(struct tracer *tracer, size_t index)
{
    struct reader *reader = tracer->readers[index];
    const uint64_t process = reader->decoder->process;
    reader_settle(reader, true);
    reader_update_track(reader);
    tracer->past_interrupts += reader->writer.pid == tracer->child ? reader->ring->interrupts : 0;
    struct traced_state *state = reader->decoder->state;
    reader_destroy(reader);
    if (state)
        trace_finish_state(&tracer->trace, state);
    tracer->readers[index] = tracer->readers[--tracer->count];
    bool has_other_ring = false;
    for (size_t i = 0; i < tracer->count; i++)
        has_other_ring |= tracer->readers[i]->decoder->process == process;
    if (!has_other_ring)
        trace_finish_process(&tracer->trace, process);
}

static void drop_ended(struct tracer *tracer)
{
    for (size_t i = tracer->count; i-- > 0;)
        if (tracer->readers[i]->has_ended && tracer->readers[i]->tick_count == 0)
            drop_reader(tracer, i);
}

uint64_t tracer_work(struct tracer *tracer)
{
    const uint64_t began_ns = clock_monotonic_ns();
    take_due_ticks(tracer, began_ns);
    const bool is_done = decode_all(tracer, began_ns + LONGEST_WORK_MS * NS_PER_MS);
    for (size_t i = 0; is_done && i < tracer->count; i++)
        if (tracer->readers[i]->tick_count > 0)
            help_waiting(tracer, tracer->readers[i]);
    drop_ended(tracer);
    const uint64_t now_ns = clock_monotonic_ns();
    return is_done && tracer->due_ns > now_ns ? tracer->due_ns - now_ns : 0;
}

static void catch_up(struct tracer *tracer, bool is_final)
{
    if (tracer->ended_ns)
        return;
    tracer_check_child(tracer);
    run_clock_refine(&tracer->clock);
    for (size_t i = 0; i < tracer->count; i++)
        reader_tick_now(tracer->readers[i]);
    decode_all(tracer, 0);
    for (size_t i = 0; i < tracer->count; i++) {
        reader_settle(tracer->readers[i], is_final);
        reader_update_track(tracer->readers[i]);
    }
}

void tracer_catch_up(struct tracer *tracer)
{
    catch_up(tracer, false);
}

struct snapshot *tracer_snapshot(struct tracer *tracer, bool begin_lap)
{
    catch_up(tracer, false);
    const struct run_clock *clock = &tracer->clock;
    struct profile *profile = &tracer->trace.profile;
    const uint64_t began_ns =
        profile->resets
            ? clock->origin.ns + run_clock_ns(clock, clock->origin.units, tracer->trace.reset_at)
            : tracer->began_ns;
    const uint64_t now_ns = tracer->ended_ns ? tracer->ended_ns : clock_monotonic_ns();
    profile->run.elapsed_ns = now_ns > began_ns ? now_ns - began_ns : 0;
    profile->run.is_running = !tracer->ended_ns;
    tracks_read_resident(&profile->tracks);
    struct snapshot *snapshot = profile_snapshot(profile, begin_lap);
    if (!snapshot ||
        !walks_read(&tracer->trace.walks, tracer->trace.state_count > 0, now_ns, snapshot)) {
        snapshot_free(snapshot);
        return NULL;
    }
    snapshot->notices |= tracer->trace.writer_notices;
    return snapshot;
}

void tracer_reset(struct tracer *tracer)
{
    catch_up(tracer, false);
    trace_reset(&tracer->trace, clock_read(tracer->clock.tsc));
    for (size_t i = 0; i < tracer->count; i++)
        ring_request(tracer->readers[i]->ring, REQUEST_STOPWATCHES);
}

void tracer_collect(struct tracer *tracer, bool collecting)
{
    catch_up(tracer, true);
    for (size_t i = 0; i < tracer->count; i++)
        reader_collect(tracer->readers[i], collecting);
}

void tracer_finish(struct tracer *tracer)
{
    /* A process is seen to have ended first, so that the ticks after that have all its records. */
    for (size_t i = 0; i < tracer->count; i++)
        tracer->readers[i]->has_ended |= writer_has_ended(&tracer->readers[i]->writer);
    catch_up(tracer, true);
    drop_ended(tracer);
    tracer->ended_ns = clock_monotonic_ns();
    for (size_t i = 0; i < tracer->count; i++)
        ring_close(tracer->readers[i]->ring);
}

unsigned tracer_interrupts(const struct tracer *tracer)
{
    unsigned interrupts = tracer->past_interrupts;
    for (size_t i = 0; i < tracer->count; i++)
        if (tracer->readers[i]->writer.pid == tracer->child)
            interrupts += tracer->readers[i]->ring->interrupts;
    return interrupts;
}
