#include "trace/reader.h"

#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/cpus.h"
#include "trace/peek.h"

enum {
    TICK_US = 200,
    SHARED_CPU_TICK_US = 1000, /* slower, since each tick then interrupts the script */
    IDLE_TICK_US = 25000,
    QUIET_TICKS_UNTIL_LOOK = 6, /* at whether a silent script sleeps */
    TICKS_BETWEEN_LOOKS = 16,
    STILL_HEAP_SLOWDOWN = 5, /* ticks in a silence can only find the gc, which needs allocations */
    QUICK_TICKS = 250,
    WAKING_TICKS = 3,       /* after an idle time, the hook uses the stopwatch for so many ticks */
    LATE_US = 2000,         /* a tick this late may mean that job control stopped everything */
    CLOCK_SKEW_US = 100000, /* far more than processors' clocks ever differ by */
    PREFAULTED_WORDS = 128 * 1024, /* how far ahead of the tail the ring's pages are touched */
    PREFAULTED_AT_ONCE = 16 * 1024,
    SLICE_WORDS = 8192, /* decoded between two looks at the clock */
    MOST_QUEUED_TICKS = 256,
};

/* How far the writer had got at one reading of the clock. */
struct tick {
    uint64_t now, head;
    struct gc_status gc;
    /* Since the tick before, by the scheduler's account. */
    uint64_t delay_ns;
    bool may_have_switched;
};

/* The ticks that were taken while earlier records were still being decoded. */
struct tick_queue {
    struct tick ticks[MOST_QUEUED_TICKS];
    size_t count;
};

bool reader_init(struct reader *reader, struct ring *ring, pid_t child)
{
    *reader = (struct reader){
        .ring = ring,
        .child = child,
        .writer = { .trusted = child > 0 ? child : getpid() },
        .tsc = ring->tsc,
        .decoder = decoder_create(ring->extras),
        .origin = clock_mark(ring->tsc),
        .began_ns = ring->created_ns,
    };
    reader->ticked_ns = reader->random = reader->origin.ns;
    if (!reader->decoder)
        return false;
    reader->decoder->attribution.pause_pending = !ring->collecting;
    reader->decoder->profile.contents |= ring->has_accounts ? CONTENT_WAITING : 0;
    return gc_probe_init(&reader->gc_probe, &reader->decoder->profile, &reader->decoder->ids);
}

void reader_free(struct reader *reader)
{
    writer_forget(&reader->writer);
    gc_probe_free(&reader->gc_probe);
    decoder_destroy(reader->decoder);
}

/* The longer the run, the better the clock's rate is known. */
static void refine_rate(struct reader *reader)
{
    const struct clock_mark mark = clock_mark(reader->tsc);
    if (mark.units > reader->origin.units)
        reader->decoder->attribution.rate =
            (uint64_t)((double)(mark.ns - reader->origin.ns) /
                       (double)(mark.units - reader->origin.units) * (double)CLOCK_RATE_ONE);
}

static uint64_t clock_units(const struct reader *reader, uint64_t microseconds)
{
    return microseconds * NS_PER_US * CLOCK_RATE_ONE / (reader->decoder->attribution.rate + 1);
}

/* The time between two readings of the clock; 0 if `to` is before `from`. */
static uint64_t ns_between(const struct reader *reader, uint64_t from, uint64_t to)
{
    const double unit_ns = (double)reader->decoder->attribution.rate / (double)CLOCK_RATE_ONE;
    return to > from ? (uint64_t)((double)(to - from) * unit_ns) : 0;
}

static void read_account(struct reader *reader, struct tick *tick, pid_t pid)
{
    const struct task_account last = reader->account;
    reader->account = writer_account(&reader->writer, reader->ring, pid);
    const bool is_comparable =
        last.turns && reader->account.turns && reader->writer.tid == reader->account_tid;
    reader->account_tid = reader->writer.tid;
    tick->may_have_switched = !is_comparable || reader->account.turns != last.turns;
    tick->delay_ns = is_comparable ? reader->account.delay_ns - last.delay_ns : 0;
}

/*
 * The clock is read before the head, so every record written before `now` lies before `head`. The
 * account is read last, so it has every delay that those records show. Once Lua has ended, `now`
 * stays at the moment that it ended.
 */
static struct tick take_tick(struct reader *reader)
{
    struct ring *ring = reader->ring;
    const bool is_paused = ring->paused;
    const pid_t pid = is_paused ? 0 : writer_find(&reader->writer, ring);
    struct tick tick = { .gc = gc_probe_look(&reader->gc_probe, ring, pid, reader->tail) };
    tick.now = clock_read(reader->tsc);
    tick.head = atomic_load_explicit(&ring->head, memory_order_acquire);
    ring_request(ring, REQUEST_STAMP);
    read_account(reader, &tick, pid);
    const uint64_t ended_at = ring->ended_at;
    if (ended_at && ended_at < tick.now)
        tick.now = ended_at;
    reader->heap_is_still = tick.gc.heap_bytes == reader->heap_bytes && !tick.gc.is_in_gc;
    reader->heap_bytes = tick.gc.heap_bytes;
    return tick;
}

/* Call it before the records up to the tick are decoded. */
static void apply_account(struct reader *reader, const struct tick *tick)
{
    struct off_cpu *off_cpu = &reader->decoder->attribution.off_cpu;
    off_cpu->delay.fresh += tick->delay_ns * COST_SCALE;
    if (tick->may_have_switched)
        off_cpu->without_switch = 0;
}

void reader_check_child(struct reader *reader)
{
    siginfo_t change = { 0 };
    const bool changed =
        reader->child > 0 &&
        waitid(P_PID, (id_t)reader->child, &change, WSTOPPED | WCONTINUED | WNOHANG) == 0 &&
        change.si_pid != 0;
    const uint64_t now_ns = clock_monotonic_ns();
    if (changed || reader->child_stopped)
        reader->decoder->attribution.off_cpu.stopped.fresh +=
            (now_ns - reader->ticked_ns) * COST_SCALE;
    reader->ticked_ns = now_ns;
    if (changed)
        reader->child_stopped = change.si_code != CLD_CONTINUED;
}

/*
 * Charges the time up to the latest tick, by what the kernel says of the writer's thread. Returns
 * whether that thread is known to be running or ready to.
 */
static bool settle(struct reader *reader)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    const enum task_state state = writer_state(&reader->writer);
    const bool is_known = reader->account.turns && attribution->off_cpu.has_clock;
    struct cpu_reading cpu = { READING_NONE, reader->account.cpu_ns * COST_SCALE };
    if (is_known && state != TASK_GONE) {
        /* The account was read before the state, and lags if the thread has only just stopped. */
        const struct task_account again = writer_account(&reader->writer, reader->ring, 0);
        cpu.kind = state == TASK_RUNNABLE || again.cpu_ns != reader->account.cpu_ns
                       ? READING_RUNNABLE
                       : READING_ASLEEP;
    }
    if (state == TASK_STOPPED && !reader->child_stopped)
        attribution->off_cpu.stopped.fresh += attribution->open;
    decoder_settle(reader->decoder, cpu);
    return cpu.kind == READING_RUNNABLE;
}

/*
 * Stops the profile if the script has written over the ring's header. Only the reader sets `tail`
 * and `closed`, and a wrong value in either would stall or stop the writer. Returns false once the
 * profile has stopped, for any reason.
 */
static bool check_header(struct reader *reader, uint64_t head)
{
    const struct ring *ring = reader->ring;
    struct profile *profile = &reader->decoder->profile;
    if (!profile_has_stopped(profile) &&
        (head - reader->tail > RING_WORDS || ring->tail != reader->tail || ring->closed ||
         ring->troubles >= TROUBLE_END))
        profile->notices |= NOTICE_DAMAGED;
    return !profile_has_stopped(profile);
}

/*
 * Turns the troubles that the writer has flagged into notices. If the profile has stopped, closes
 * the ring, so that the writer never waits for room.
 */
static void read_header(struct reader *reader)
{
    struct profile *profile = &reader->decoder->profile;
    check_header(reader, reader->tail);
    const unsigned troubles = profile->notices & NOTICE_DAMAGED ? 0 : reader->ring->troubles;
    profile->notices |= (troubles & TROUBLE_HOOK_LOST ? NOTICE_HOOK_LOST : 0) |
                        (troubles & TROUBLE_UNCOVERED ? NOTICE_UNCOVERED : 0) |
                        (troubles & TROUBLE_UNSUPPORTED_LUA ? NOTICE_UNSUPPORTED_LUA : 0) |
                        (troubles & TROUBLE_NO_MEMORY ? NOTICE_NO_MEMORY : 0);
    /* The script may have called luatop.start() before it saw a request to pause. */
    if (reader->ring->collecting)
        reader->decoder->attribution.pause_pending = false;
    if (profile_has_stopped(profile))
        ring_close(reader->ring);
}

/* Signals a writer that is paused but should be collecting. Returns whether it was signalled. */
static bool resume_writer(struct reader *reader)
{
    const struct ring *ring = reader->ring;
    const bool overdue = ring->collecting && ring->paused && !reader->ended_ns;
    return overdue && writer_resume(&reader->writer, ring);
}

bool reader_is_idle(const struct reader *reader)
{
    return reader->is_idle;
}

/* A script that sends nothing may have lost frames or its hook; see peek.h. */
static void check_silent_writer(struct reader *reader)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    if (time_attribution_is_paused(attribution))
        return;
    const struct peek peek = peek_at_writer(reader->ring, &reader->writer, reader->tail);
    attribution->hook_lost |= peek.hook_lost || peek.gone;
    if (peek.frames_gone)
        attribution->frames_gone = peek.frames_gone;
    if (peek.hook_lost)
        reader->decoder->profile.notices |= NOTICE_HOOK_LOST;
}

static bool shares_cpu(const struct reader *reader)
{
    return reader->tail > 0 && reader->ring->writer_cpu == cpus_current();
}

/* Called after each slice of decoding, to queue a tick if one is due and the script has run. */
static void queue_tick(struct reader *reader, struct tick_queue *queue)
{
    const struct tick *last = &queue->ticks[queue->count - 1];
    if (queue->count < MOST_QUEUED_TICKS &&
        ns_between(reader, last->now, clock_read(reader->tsc)) > TICK_US * NS_PER_US &&
        !(shares_cpu(reader) && reader->ring->head == last->head))
        queue->ticks[queue->count++] = take_tick(reader);
}

/* While the reader has the script's processor, the script's delay is luatop's overhead. */
static void count_holding_up(struct reader *reader)
{
    const uint64_t cpu_ns = shares_cpu(reader) ? clock_system_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    if (cpu_ns && reader->cpu_ns)
        reader->decoder->attribution.off_cpu.held_up.fresh +=
            (cpu_ns - reader->cpu_ns) * COST_SCALE;
    reader->cpu_ns = cpu_ns;
}

/*
 * While the script runs, slow decoding shows as its wait for a full ring, which it reports as
 * overhead. Decoding after Lua has ended also lengthens the run, and only the reader can count it.
 */
static void count_decoding_after_end(struct reader *reader, uint64_t began_at)
{
    const uint64_t ended_at = reader->ring->ended_at;
    if (ended_at)
        reader->decoder->attribution.overhead +=
            ns_between(reader, MAX(began_at, ended_at), clock_read(reader->tsc)) * COST_SCALE;
}

/*
 * Decodes the records up to a tick, and then applies the tick. That can take longer than the time
 * between ticks, so it is done in slices, and the ticks that fall due meanwhile wait their turn.
 */
static void decode_backlog(struct reader *reader, const struct tick *first, bool keep_ticking)
{
    struct decoder *decoder = reader->decoder;
    const uint64_t began_at = clock_read(reader->tsc);
    struct tick_queue queue;
    queue.ticks[0] = *first;
    queue.count = 1;
    for (size_t i = 0; i < queue.count && check_header(reader, queue.ticks[i].head); i++) {
        const struct tick *tick = &queue.ticks[i];
        const bool has_records = reader->tail != tick->head;
        apply_account(reader, tick);
        decoder->latest_possible = clock_read(reader->tsc) + clock_units(reader, CLOCK_SKEW_US);
        while (reader->tail != tick->head) {
            reader->tail += decoder_feed(decoder, ring_at(reader->ring, reader->tail),
                                         tick->head - reader->tail, SLICE_WORDS);
            ring_release(reader->ring, reader->tail);
            if (keep_ticking && !reader->callers_waiting)
                queue_tick(reader, &queue);
        }
        if (has_records)
            off_cpu_expire(&decoder->attribution.off_cpu);
        decoder_tick(decoder, tick->now, &tick->gc);
    }
    count_decoding_after_end(reader, began_at);
}

/*
 * The first access to each page of the ring faults, so the reader takes the faults for the writer.
 */
static void prefault_ring(struct reader *reader)
{
    const uint64_t wanted = MIN(reader->tail + PREFAULTED_WORDS, RING_WORDS);
    if (reader->prefaulted >= wanted)
        return;
    const uint64_t end = MIN(reader->prefaulted + PREFAULTED_AT_ONCE, wanted);
    ring_populate(reader->ring, reader->prefaulted, end);
    reader->prefaulted = end;
}

static uint64_t time_to_next_tick(struct reader *reader)
{
    struct call_lengths *lengths = &reader->decoder->attribution.lengths;
    reader->quick_ticks =
        lengths->wants_ticks ? QUICK_TICKS : reader->quick_ticks - (reader->quick_ticks > 0);
    lengths->wants_ticks = false;
    uint64_t mean_us = shares_cpu(reader) && !reader->quick_ticks ? SHARED_CPU_TICK_US : TICK_US;
    if (reader->is_idle) {
        reader->ring->waking_time = clock_units(reader, WAKING_TICKS * mean_us);
        return IDLE_TICK_US * NS_PER_US;
    }
    if (reader->quiet_ticks >= QUIET_TICKS_UNTIL_LOOK && reader->heap_is_still)
        mean_us *= STILL_HEAP_SLOWDOWN;
    /* Jittered, so that no loop in the script keeps in time with the ticks. */
    return hash_jitter(&reader->random, mean_us * NS_PER_US);
}

/* Decodes up to this moment. Returns whether there were new records. */
static bool follow_writer(struct reader *reader, bool keep_ticking)
{
    const struct tick tick = take_tick(reader);
    const bool has_records = tick.head != reader->tail;
    refine_rate(reader);
    if (has_records) {
        reader->quiet_ticks = 0;
        reader->is_idle = false;
    }
    decode_backlog(reader, &tick, keep_ticking);
    return has_records;
}

uint64_t reader_tick(struct reader *reader)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    const uint64_t now_ns = clock_monotonic_ns();
    if (reader->is_idle || reader->child_stopped ||
        now_ns - reader->ticked_ns > LATE_US * NS_PER_US)
        reader_check_child(reader);
    else
        reader->ticked_ns = now_ns;
    count_holding_up(reader);

    const bool must_look =
        reader->is_idle || reader->quiet_ticks % TICKS_BETWEEN_LOOKS == QUIET_TICKS_UNTIL_LOOK - 1;
    /* A silent writer is examined before the tick, so that the tick's time follows what is found.
     */
    if (reader->ring->head == reader->tail && (reader->quiet_ticks == 0 || must_look))
        check_silent_writer(reader);
    if (!follow_writer(reader, true)) {
        reader->quiet_ticks++;
        if (must_look) {
            const bool is_running = settle(reader);
            reader->is_idle =
                !is_running || attribution->hook_lost || time_attribution_is_paused(attribution);
            attribution->idle = reader->is_idle;
        }
    }
    read_header(reader);
    prefault_ring(reader);
    return resume_writer(reader) ? LATE_US * NS_PER_US : time_to_next_tick(reader);
}

void reader_catch_up(struct reader *reader)
{
    if (reader->ended_ns)
        return;
    const bool was_idle = reader->is_idle;
    reader_check_child(reader);
    follow_writer(reader, false);
    settle(reader);
    read_header(reader);
    /* The records that ended an idle time are gone, so the reader thread would sleep on. */
    if (was_idle && !reader->is_idle)
        ring_wake_reader(reader->ring);
}

void reader_flush(struct reader *reader)
{
    reader_catch_up(reader);
    if (!reader->ended_ns)
        decoder_settle(reader->decoder, (struct cpu_reading){ READING_NONE, 0 });
}

struct snapshot *reader_snapshot(struct reader *reader, bool begin_lap)
{
    reader_catch_up(reader);
    struct decoder *decoder = reader->decoder;
    const uint64_t began_ns =
        decoder->profile.resets
            ? reader->origin.ns + ns_between(reader, reader->origin.units, decoder->reset_at)
            : reader->began_ns;
    const uint64_t now_ns = reader->ended_ns ? reader->ended_ns : clock_monotonic_ns();
    decoder->profile.run.elapsed_ns = now_ns > began_ns ? now_ns - began_ns : 0;
    decoder->profile.run.gc_cycles = gc_probe_cycles(reader->ring, &decoder->profile);
    decoder->profile.tracks.current->summary.heap_bytes =
        reader->ended_ns ? reader->ring->heap_bytes
                         : peek_heap_bytes(reader->ring, &reader->writer);
    return decoder_snapshot(decoder, reader->ended_ns, begin_lap);
}

void reader_collect(struct reader *reader, bool collecting)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    reader_flush(reader);
    /* A script that has stopped collection itself will not answer with a pause of its own. */
    attribution->pause_pending = !collecting && attribution->timing != TIMING_UNSEEN;
    reader->ring->collecting = collecting;
    ring_request(reader->ring, REQUEST_ATTENTION);
    resume_writer(reader);
}
