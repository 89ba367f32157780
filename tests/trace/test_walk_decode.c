/* Messages about the heap are untrusted. */
#include "base/array.h"
#include "support/recording.h"
#include "support/suite.h"
#include "trace/heap_asking.h"

static struct recording *start_with(unsigned extras)
{
    struct recording *recording = recording_start();
    recording_begin(recording, extras);
    return recording;
}

static void send_step(struct recording *recording, enum heap_step step, const char *rest)
{
    const struct heap_message message = { MESSAGE_HEAP, recording->state, (uint16_t)step, 0 };
    recording_send(recording, &message, sizeof message, rest);
}

static const struct {
    bool has_begun;
    enum heap_step step;
    const char *rest;
} nonsense[] = {
    { false, HEAP_WALK_CHUNK, "" },
    { false, HEAP_WALK_REFUSED, "" },
    { true, HEAP_RUN_RESUMED + 1, "" },
    { true, HEAP_WALK_CHUNK, "odd" },
    { true, HEAP_WALK_CHUNK, "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF" },
};

START_TEST(step_that_makes_no_sense_stops_the_decoder)
{
    struct recording *recording = start_with(EXTRA_MEMORY);
    if (nonsense[_i].has_begun)
        send_step(recording, HEAP_WALK_BEGIN, "");
    ck_assert(!recording->decoder->has_failed);
    send_step(recording, nonsense[_i].step, nonsense[_i].rest);
    ck_assert(recording_snapshot(recording, false)->notices & NOTICE_DAMAGED);
}
END_TEST

START_TEST(walk_needs_memory_and_a_state_that_is_alive)
{
    struct recording *recording = start_with(_i ? EXTRA_MEMORY : 0);
    recording->state -= (uint32_t)_i;
    send_step(recording, HEAP_WALK_BEGIN, "");
    ck_assert(recording->decoder->has_failed);
}
END_TEST

START_TEST(request_is_open_until_it_is_answered_or_its_state_ends)
{
    struct recording *recording = start_with(EXTRA_MEMORY);
    const struct heap_status *status = &recording->trace->heap_status;
    const struct reader_list none = { 0 };
    const struct track_choice all = { 0 };
    for (int i = 0; i < 2; i++)
        ck_assert_uint_eq(heap_asking_ask(recording->trace, none, HEAP_REQUEST_WALK, all), 1);
    heap_asking_ask(recording->trace, none, HEAP_REQUEST_COLLECTION, all);
    send_step(recording, HEAP_CENSUS_BEGIN, "");
    send_step(recording, HEAP_WALK_NO_MEMORY, "");
    ck_assert_uint_eq(status->waiting[HEAP_REQUEST_WALK], 1);
    send_step(recording, HEAP_WALK_BEGIN, "");
    send_step(recording, HEAP_WALK_NO_MEMORY, "");
    ck_assert_uint_eq(status->waiting[HEAP_REQUEST_WALK], 0);
    ck_assert_uint_eq(status->failures, 1);
    ck_assert_uint_eq(status->waiting[HEAP_REQUEST_COLLECTION], 1);
    recording_begin(recording, EXTRA_MEMORY);
    ck_assert(!heap_status_is_busy(status) && !recording->decoder->has_failed);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, step_that_makes_no_sense_stops_the_decoder, 0,
                        ARRAY_LENGTH(nonsense));
    tcase_add_loop_test(tests, walk_needs_memory_and_a_state_that_is_alive, 0, 2);
    tcase_add_test(tests, request_is_open_until_it_is_answered_or_its_state_ends);
}
