/* The reader, on a ring that the test writes to as a collector would. */
#include "support/profiled.h"
#include "support/suite.h"
#include "trace/admission.h"

static struct tracer tracer;
static struct ring *ring;

static void put(enum record_kind kind, uint32_t operand)
{
    *ring_at(ring, ring->head) = record_word(kind, operand);
    ring->head++;
}

static void stamp(enum timing timing)
{
    const uint64_t now = clock_read(ring->tsc);
    put(RECORD_STAMP, timing);
    memcpy(ring_at(ring, ring->head), &now, sizeof now);
    ring->head += RECORD_STAMP_WORDS - 1;
}

static void start_reader(void)
{
    static struct admission admission;
    admission_init(&admission, reader_link_create(NULL), 0, true);
    ring = admission_admit_self(&admission);
    ck_assert(ring && tracer_init(&tracer, admission.tsc, 0));
    admission_hand_over(&admission, &tracer, false);
    put(RECORD_MESSAGE, sizeof(struct state_message));
    *ring_at(ring, ring->head++) = MESSAGE_STATE;
    *ring_at(ring, ring->head++) = 1;
    *ring_at(ring, ring->head++) = VM_LUA_5_4;
    put(RECORD_SWITCH, 1);
    *ring_at(ring, ring->head++) = 0;
    put(RECORD_START, 1);
    put(RECORD_CALL, FUNCTION_ID_EXCESS);
    stamp(TIMING_STOPWATCH);
}

static const struct snapshot *take_snapshot(void)
{
    static struct snapshot *snapshot;
    snapshot_free(snapshot);
    return snapshot = tracer_snapshot(&tracer, false);
}

/* The script either has stopped collection itself, or has yet to see the viewer's request. */
START_TEST(time_goes_on_when_the_script_starts_after_a_pause)
{
    start_reader();
    if (_i == 0) {
        ring->collecting = false;
        stamp(TIMING_UNSEEN);
    }
    tracer_collect(&tracer, false);
    const uint64_t before_ns = take_snapshot()->total_ns;

    ring->collecting = true;
    if (_i == 1)
        take_snapshot();
    stamp(TIMING_STOPWATCH);
    for (const uint64_t began_ns = clock_monotonic_ns();
         clock_monotonic_ns() - began_ns < NS_PER_MS;)
        continue;
    stamp(TIMING_UNSEEN);
    ck_assert_uint_gt(take_snapshot()->total_ns, before_ns + NS_PER_MS / 2);
}
END_TEST

START_TEST(decoding_after_the_scripts_end_is_overhead)
{
    start_reader();
    while (ring->head < RING_WORDS - RING_SLACK_WORDS) {
        put(RECORD_CALL, FUNCTION_ID_EXCESS);
        put(RECORD_RETURN, 0);
    }
    stamp(TIMING_UNSEEN);
    ring->ended_at = clock_read(ring->tsc);
    const uint64_t began_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    take_snapshot();
    const uint64_t decoding_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    ck_assert_uint_gt(take_snapshot()->overhead_ns, decoding_ns / 2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, time_goes_on_when_the_script_starts_after_a_pause, 0, 2);
    tcase_add_test(tests, decoding_after_the_scripts_end_is_overhead);
}
