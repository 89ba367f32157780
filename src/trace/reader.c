#include "trace/reader.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "os/cpus.h"
#include "trace/peek.h"

enum {
    TICK_US = 200,
    SHARED_CPU_TICK_US = 1000, /* slower, since each tick then interrupts the script */
    IDLE_TICK_US = 25000,
    /* With many rings, the ticks of each are so much further apart for each of them. */
    TICK_US_PER_BUSY_RING = 100,
    TICK_US_PER_IDLE_RING = 500,
    QUIET_TICKS_UNTIL_LOOK = 6, /* at whether a silent script sleeps */
    TICKS_BETWEEN_LOOKS = 16,
    STILL_HEAP_SLOWDOWN = 5, /* ticks in a silence can only find the gc, which needs allocations */
    QUICK_TICKS = 250,
    WAKING_TICKS = 3, /* after an idle time, the hook uses the stopwatch for so many ticks */
    RESUME_AGAIN_US = 2000,
    FIRST_SIGNAL_MS =
        5, /* for a request that is not noticed; then at twice the interval each time */
    RAREST_SIGNAL_MS = 1000,
    CLOCK_SKEW_US = 100000,        /* far more than processors' clocks ever differ by */
    PREFAULTED_WORDS = 128 * 1024, /* how far ahead of the tail the ring's pages are touched */
    PREFAULTED_AT_ONCE = 16 * 1024,
    SLICE_WORDS = 8192, /* decoded between two looks at the clock */
};

static void release_offer(struct ring *ring, int ring_fd, struct writer_process *writer)
{
    ring_close(ring);
    ring_unmap(ring);
    if (ring_fd >= 0)
        close(ring_fd);
    writer_forget(writer);
}

/* The thread was waiting for its ring, so its account was exact. That is its first CPU reading. */
static void describe_writer(struct reader *reader, const struct ring_offer *offer)
{
    struct decoder *decoder = reader->decoder;
    struct time_attribution *attribution = &decoder->attribution;
    decoder->process = writer_identity(&offer->writer);
    decoder->pid = offer->writer.pid;
    decoder->tid = offer->writer.tid;
    memcpy(decoder->command, offer->command, sizeof decoder->command);
    decoder->profile->contents |= offer->writer.is_readable ? CONTENT_GC : 0;
    attribution->pause_pending = !offer->ring->collecting;
    attribution->rate = reader->clock->rate;
    attribution->last_reading = attribution->last_tick = offer->given_at;
    attribution->off_cpu.has_clock = offer->account.turns > 0;
    attribution->off_cpu.clock = attribution->off_cpu.last_read =
        offer->account.cpu_ns * COST_SCALE;
    time_attribution_set_costs(attribution, &decoder->trace->costs);
    reader->account = offer->account;
    reader->account_tid = offer->writer.tid;
}

struct reader *reader_create(struct trace *trace, const struct run_clock *clock,
                             const struct ring_offer *offer)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        struct writer_process writer = offer->writer;
        release_offer(offer->ring, offer->ring_fd, &writer);
        return NULL;
    }
    reader->ring = offer->ring;
    reader->ring_fd = offer->ring_fd;
    reader->writer = offer->writer;
    reader->clock = clock;
    reader->first_lead = offer->is_later ? 0 : PREFAULTED_WORDS;
    reader->random = offer->given_at;
    reader->decoder = decoder_create(trace);
    if (!reader->decoder ||
        !gc_probe_init(&reader->gc_probe, &trace->profile, &reader->decoder->ids)) {
        reader_destroy(reader);
        return NULL;
    }
    describe_writer(reader, offer);
    return reader;
}

void reader_destroy(struct reader *reader)
{
    if (!reader)
        return;
    release_offer(reader->ring, reader->ring_fd, &reader->writer);
    gc_probe_free(&reader->gc_probe);
    decoder_destroy(reader->decoder);
    free(reader);
}

/*
 * Stops the decoder if the script has written over the ring's header. Only the reader sets `tail`
 * and `closed`, and a wrong value in either would stall or stop the writer. Once the decoder has
 * stopped, for any reason, this closes the ring, so that the writer never waits for room, and
 * returns false.
 */
static bool check_header(struct reader *reader, uint64_t head)
{
    struct ring *ring = reader->ring;
    struct decoder *decoder = reader->decoder;
    if (!decoder_has_stopped(decoder) &&
        (head - reader->tail > RING_WORDS || ring->tail != reader->tail || ring->closed ||
         ring->troubles >= TROUBLE_END))
        decoder_stop(decoder, NOTICE_DAMAGED);
    if (!decoder_has_stopped(decoder))
        return true;
    reader->tick_count = 0;
    ring_close(ring);
    return false;
}

/* Turns the troubles that the writer has flagged into notices. */
static void read_header(struct reader *reader)
{
    struct decoder *decoder = reader->decoder;
    if (!check_header(reader, reader->tail))
        return;
    const unsigned troubles = reader->ring->troubles;
    decoder->profile->notices |= troubles & TROUBLE_HOOK_LOST ? NOTICE_HOOK_LOST : 0;
    if (troubles & TROUBLE_NO_MEMORY)
        decoder_stop(decoder, NOTICE_NO_MEMORY);
    /* The script may have called luatop.start() before it saw a request to pause. */
    if (reader->ring->collecting)
        decoder->attribution.pause_pending = false;
}

static void read_account(struct reader *reader, struct tick *tick)
{
    const struct task_account last = reader->account;
    reader->account = writer_account(&reader->writer, reader->ring);
    const bool is_comparable =
        last.turns && reader->account.turns && reader->writer.tid == reader->account_tid;
    reader->account_tid = reader->writer.tid;
    tick->delay_ns += is_comparable ? reader->account.delay_ns - last.delay_ns : 0;
}

/*
 * Adds a tick to the queue, or if that is full, moves its last one on to now. The clock is read
 * before the head, so every record written before `now` lies before `head`. The account is read
 * last, so it has every delay that those records show. Once Lua has ended, `now` stays at the
 * moment that it ended. A thread that is known to be asleep is not looked into.
 */
static void queue_tick(struct reader *reader, bool is_asleep)
{
    struct ring *ring = reader->ring;
    const bool is_new = reader->tick_count < READER_MOST_TICKS;
    reader->tick_count += is_new;
    struct tick *tick =
        &reader->ticks[(reader->first_tick + reader->tick_count - 1) % READER_MOST_TICKS];
    if (is_new)
        *tick = (struct tick){ 0 };
    const bool is_paused = ring->paused && !ring->collecting;
    tick->gc = is_asleep ? reader->gc
                         : gc_probe_look(&reader->gc_probe, ring,
                                         is_paused ? 0 : writer_pid(&reader->writer), reader->tail);
    tick->now = clock_read(reader->clock->tsc);
    tick->head = atomic_load_explicit(&ring->head, memory_order_acquire);
    ring_request(ring, REQUEST_STAMP);
    read_account(reader, tick);
    const uint64_t ended_at = ring->ended_at;
    if (ended_at && ended_at < tick->now)
        tick->now = ended_at;
    reader->heap_is_still = tick->gc.heap_bytes == reader->gc.heap_bytes && !tick->gc.is_in_gc;
    reader->gc = tick->gc;
    if (tick->head != reader->ticked_head) {
        reader->quiet_ticks = 0;
        reader->due_ns = reader->is_idle ? 0 : reader->due_ns;
        reader->is_idle = reader->is_stopped = false;
    }
    reader->ticked_head = tick->head;
}

/*
 * While the script runs, slow decoding shows as its wait for a full ring, which it reports as
 * overhead. Decoding after Lua has ended also lengthens the run, and only the reader can count it.
 */
static void decode_slice(struct reader *reader, uint64_t head)
{
    struct decoder *decoder = reader->decoder;
    const struct run_clock *clock = reader->clock;
    const uint64_t began_at = clock_read(clock->tsc);
    decoder->latest_possible = began_at + run_clock_units(clock, CLOCK_SKEW_US);
    reader->tail += decoder_feed(decoder, ring_at(reader->ring, reader->tail), head - reader->tail,
                                 SLICE_WORDS);
    ring_release(reader->ring, reader->tail);
    const uint64_t ended_at = reader->ring->ended_at;
    if (ended_at)
        decoder->attribution.overhead +=
            run_clock_ns(clock, MAX(began_at, ended_at), clock_read(clock->tsc)) * COST_SCALE;
}

bool reader_decode(struct reader *reader)
{
    struct tick *tick = &reader->ticks[reader->first_tick];
    if (reader->tick_count == 0 || !check_header(reader, tick->head))
        return false;
    struct decoder *decoder = reader->decoder;
    struct off_cpu *off_cpu = &decoder->attribution.off_cpu;
    decoder->attribution.rate = reader->clock->rate;
    off_cpu->delay.fresh += tick->delay_ns * COST_SCALE;
    tick->delay_ns = 0;

    const uint64_t tail = reader->tail;
    if (tail != tick->head)
        decode_slice(reader, tick->head);
    if (reader->tail != tail) {
        reader->tick_has_records = true;
        reader->waits = 0;
    }
    if (reader->tail != tick->head)
        return reader->tail != tail;
    if (reader->tick_has_records)
        off_cpu_expire(off_cpu);
    reader->tick_has_records = false;
    decoder_tick(decoder, tick->now, &tick->gc);
    reader->first_tick = (reader->first_tick + 1) % READER_MOST_TICKS;
    reader->tick_count--;
    return true;
}

/*
 * Charges the time up to the latest tick, by what the kernel says of the writer's thread. Returns
 * whether that thread is known to be running or ready to.
 */
static bool settle(struct reader *reader, enum task_state state)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    const bool is_known = reader->account.turns && attribution->off_cpu.has_clock;
    struct cpu_reading cpu = { READING_NONE, reader->account.cpu_ns * COST_SCALE };
    if (is_known && state != TASK_GONE) {
        /* The account was read before the state, and lags if the thread has only just stopped. */
        const bool lags =
            state == TASK_RUNNABLE ||
            writer_account(&reader->writer, reader->ring).cpu_ns != reader->account.cpu_ns;
        cpu.kind = lags ? READING_RUNNABLE : READING_ASLEEP;
    }
    reader->is_stopped = state == TASK_STOPPED;
    if (reader->is_stopped)
        attribution->off_cpu.stopped = (struct allowance){ .fresh = attribution->open };
    decoder_settle(reader->decoder, cpu);
    return cpu.kind == READING_RUNNABLE;
}

/* A script that sends nothing may have lost frames or its hook; see peek.h. */
static void check_silent_writer(struct reader *reader)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    if (time_attribution_is_paused(attribution) || !reader->decoder->state)
        return;
    const struct peek peek =
        peek_at_writer(reader->ring, writer_pid(&reader->writer), reader->tail);
    attribution->hook_lost |= peek.hook_lost || peek.gone;
    if (peek.frames_gone)
        attribution->frames_gone = peek.frames_gone;
    if (peek.hook_lost)
        reader->decoder->profile->notices |= NOTICE_HOOK_LOST;
}

static bool shares_cpu(const struct reader *reader)
{
    return reader->tail > 0 && reader->ring->writer_cpu == cpus_current();
}

/* While the reader has a script's processor, that script's delay is luatop's overhead. */
static void count_holding_up(struct reader *reader, struct workload workload)
{
    const uint64_t cpu_ns = shares_cpu(reader) ? clock_system_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    if (cpu_ns && reader->cpu_ns)
        reader->decoder->attribution.off_cpu.held_up.fresh +=
            (cpu_ns - reader->cpu_ns) / MAX(workload.busy, 1) * COST_SCALE;
    reader->cpu_ns = cpu_ns;
}

/*
 * The first access to each page of the ring faults, so the reader takes the faults for the writer.
 * Of later rings it waits for a sign that the pages will be needed, as many are of short processes.
 */
static void prefault_ring(struct reader *reader)
{
    const uint64_t lead = MIN(reader->tail + reader->first_lead, PREFAULTED_WORDS);
    const uint64_t wanted = MIN(reader->tail + lead, RING_WORDS);
    if (reader->prefaulted >= wanted)
        return;
    const uint64_t end = MIN(reader->prefaulted + PREFAULTED_AT_ONCE, wanted);
    ring_populate(reader->ring, reader->prefaulted, end);
    reader->prefaulted = end;
}

/* Signals a writer that is paused but should be collecting. Returns whether it was signalled. */
static bool resume_writer(const struct reader *reader)
{
    const bool is_overdue = reader->ring->collecting && reader->ring->paused && !reader->has_ended;
    if (is_overdue)
        writer_resume(&reader->writer, reader->ring);
    return is_overdue;
}

/*
 * A loop that neither calls nor allocates notices a request only by a signal. That would cut a wait
 * short, so it is sent only to a thread that has been running without a record since the last tick.
 */
static void signal_heap_request(struct reader *reader)
{
    const struct ring *ring = reader->ring;
    if (!reader->heap_request || ring->noticed_heap_request == reader->heap_request ||
        reader->quiet_ticks == 0 || clock_monotonic_ns() < reader->signal_due_ns ||
        writer_state(&reader->writer) != TASK_RUNNABLE || ring->head != reader->tail)
        return;
    writer_resume(&reader->writer, ring);
    reader->signal_interval_ns = MIN(2 * reader->signal_interval_ns, RAREST_SIGNAL_MS * NS_PER_MS);
    reader->signal_due_ns = clock_monotonic_ns() + reader->signal_interval_ns;
}

static uint64_t time_to_next_tick(struct reader *reader, struct workload workload)
{
    struct call_lengths *lengths = &reader->decoder->attribution.lengths;
    reader->quick_ticks =
        lengths->wants_ticks ? QUICK_TICKS : reader->quick_ticks - (reader->quick_ticks > 0);
    lengths->wants_ticks = false;
    uint64_t mean_us = shares_cpu(reader) && !reader->quick_ticks ? SHARED_CPU_TICK_US : TICK_US;
    if (reader->is_idle) {
        reader->ring->waking_time = run_clock_units(reader->clock, WAKING_TICKS * mean_us);
        ring_request(reader->ring, REQUEST_WAKE);
        if (reader->ring->head != reader->ticked_head)
            return 0;
        return MAX(IDLE_TICK_US, workload.idle * TICK_US_PER_IDLE_RING) * NS_PER_US;
    }
    if (reader->quiet_ticks >= QUIET_TICKS_UNTIL_LOOK && reader->heap_is_still)
        mean_us *= STILL_HEAP_SLOWDOWN;
    /* Jittered, so that no loop in the script keeps in time with the ticks. */
    return hash_jitter(&reader->random,
                       MAX(mean_us, workload.busy * TICK_US_PER_BUSY_RING) * NS_PER_US);
}

/* Whether a thread that was seen not to be running has not been given a processor since. */
static bool sleeps_on(struct reader *reader)
{
    return reader->is_idle && reader->decoder->attribution.off_cpu.was_asleep &&
           reader->account.turns &&
           writer_account(&reader->writer, reader->ring).turns == reader->account.turns;
}

static void look_at_writer(struct reader *reader, bool is_asleep)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    const enum task_state asleep = reader->is_stopped ? TASK_STOPPED : TASK_ASLEEP;
    const bool is_running = settle(reader, is_asleep ? asleep : writer_state(&reader->writer));
    reader->is_idle = !is_running || attribution->hook_lost ||
                      time_attribution_is_paused(attribution) || !reader->decoder->state;
    attribution->idle = reader->is_idle;
}

static void take_tick(struct reader *reader)
{
    const bool must_look = reader->is_idle || reader->ring->ended_at ||
                           reader->quiet_ticks % TICKS_BETWEEN_LOOKS == QUIET_TICKS_UNTIL_LOOK - 1;
    const bool is_silent = reader->tick_count == 0 && reader->ring->head == reader->tail;
    const bool is_asleep = is_silent && sleeps_on(reader);
    /* Both come before the tick, which must have all of an ended process's records. */
    if (is_silent && !is_asleep && must_look)
        reader->has_ended |= writer_has_ended(&reader->writer);
    if (is_silent && !is_asleep && (reader->quiet_ticks == 0 || must_look))
        check_silent_writer(reader);
    queue_tick(reader, is_asleep);
    if (reader->tick_count > 1 || reader->ticked_head != reader->tail)
        return;
    reader_decode(reader);
    reader->quiet_ticks++;
    if (must_look)
        look_at_writer(reader, is_asleep);
}

void reader_tick(struct reader *reader, struct workload workload)
{
    const bool is_held_up =
        reader->tick_count > 0 && shares_cpu(reader) && reader->ring->head == reader->ticked_head;
    read_header(reader);
    if (decoder_has_stopped(reader->decoder)) {
        reader->has_ended |= writer_has_ended(&reader->writer);
        reader->is_idle = false;
        reader->due_ns = clock_monotonic_ns() + IDLE_TICK_US * NS_PER_US;
        return;
    }
    if (!is_held_up) {
        count_holding_up(reader, workload);
        take_tick(reader);
    }
    signal_heap_request(reader);
    prefault_ring(reader);
    reader->due_ns =
        clock_monotonic_ns() +
        (resume_writer(reader) ? RESUME_AGAIN_US * NS_PER_US : time_to_next_tick(reader, workload));
}

void reader_tick_now(struct reader *reader)
{
    if (check_header(reader, reader->tail))
        queue_tick(reader, false);
}

void reader_settle(struct reader *reader, bool is_final)
{
    read_header(reader);
    if (reader->tick_count > 0 || decoder_has_stopped(reader->decoder))
        return;
    settle(reader, writer_state(&reader->writer));
    if (is_final)
        decoder_settle(reader->decoder, (struct cpu_reading){ READING_NONE, 0 });
}

void reader_excuse(struct reader *reader, uint64_t ns)
{
    reader->decoder->attribution.off_cpu.stopped.fresh += ns * COST_SCALE;
}

/* The writer may have gone on to another state, so the number says whose status the header has. */
void reader_update_track(struct reader *reader)
{
    struct decoder *decoder = reader->decoder;
    const struct ring *ring = reader->ring;
    decoder_update_track(decoder, reader->is_stopped);
    if (!decoder->state || decoder->has_failed || ring->status.number != decoder->state->number)
        return;
    const struct state_status status = {
        peek_heap_bytes(ring, reader->has_ended ? 0 : writer_pid(&reader->writer)),
        ring->status.gc_cycles,
    };
    if (ring->status.number == decoder->state->number)
        trace_set_status(decoder->state, status);
}

void reader_collect(struct reader *reader, bool collecting)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    /* A script that has stopped collection itself will not answer with a pause of its own. */
    attribution->pause_pending = !collecting && attribution->timing != TIMING_UNSEEN;
    reader->ring->collecting = collecting;
    ring_request(reader->ring, REQUEST_ATTENTION);
    if (resume_writer(reader))
        reader->due_ns = 0;
}

void reader_announce_heap_request(struct reader *reader, unsigned number)
{
    reader->ring->latest_heap_request = reader->heap_request = number;
    reader->signal_interval_ns = FIRST_SIGNAL_MS * NS_PER_MS;
    reader->signal_due_ns = clock_monotonic_ns() + reader->signal_interval_ns;
    ring_request(reader->ring, REQUEST_ATTENTION);
}
