/* A script writes over its ring: it must still finish, and luatop must keep what it had. */
#include <string.h>

#include "ring/ring.h"
#include "support/profiled.h"
#include "support/seeded.h"
#include "support/suite.h"
#include "util/array.h"

enum {
    ZEROS = 0,
    ONES = -1,
    KINDS = 3,           /* those two, and a seed */
    LATER_CALLS = 600000 /* more than the ring holds */
};

static const char *const modes[] = { "", "--mode lines --memory", "--mode opcodes" };

static const struct snapshot *scribble(size_t offset, size_t size, int index, unsigned words)
{
    const int kind = index % KINDS == 0 ? ZEROS : index % KINDS == 1 ? ONES : index;
    write_file("s.lua", text_of("local function before() end\n"
                                "local function after() end\n"
                                "for _ = 1, 11 do before() end\n"
                                "require 'scribbler' (%zu, %zu, %d, %u)\n"
                                "for _ = 1, %d do after() end\n"
                                "print 'done' os.exit(7)\n",
                                offset, size, kind, words, LATER_CALLS));
    const struct outcome outcome =
        run_command("exec " PROFILED " %s s.lua", modes[index / KINDS % ARRAY_LENGTH(modes)]);
    ck_assert_msg(outcome.status == 7 && strcmp(outcome.out, "done\n") == 0 && exists("run.luatop"),
                  "%zu bytes of kind %d at %zu: status %d, %s", size, kind, offset, outcome.status,
                  outcome.err);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "before")->calls, 11);

    /* Counts are right, or the user is told that they are not. */
    const struct function *after = find_row(profile, "after");
    if (profile->notices & NOTICE_DAMAGED)
        assert_contains(outcome.err, snapshot_notice_text(NOTICE_DAMAGED));
    else
        ck_assert_msg(after && after->calls == LATER_CALLS,
                      "%zu bytes of kind %d at %zu lose calls unnoticed", size, kind, offset);
    return profile;
}

START_TEST(garbage_among_the_records_is_reported)
{
    ck_assert(scribble(0, 0, _i, 5000)->notices & NOTICE_DAMAGED);
}
END_TEST

#define FIELD(name)                                                    \
    {                                                                  \
        offsetof(struct ring, name), sizeof((struct ring *)NULL)->name \
    }

static const struct {
    size_t offset, size;
} parts[] = {
    { 0, RING_HEADER_SIZE },
    { 0, RING_HEADER_SIZE + RING_WORDS * sizeof(uint32_t) },
    FIELD(head),
    FIELD(limit),
    FIELD(tail),
    FIELD(requests),
    FIELD(extras),
    FIELD(snapshots_asked),
    FIELD(reader_alive),
    FIELD(reader_asleep),
    FIELD(writer_asleep),
    FIELD(writer_pid),
    FIELD(owner),
    { offsetof(struct ring, paused), sizeof(uint32_t) },
    FIELD(troubles),
    FIELD(ended_at),
    FIELD(landmarks),
};

START_TEST(garbage_in_the_header_loses_nothing_unnoticed)
{
    scribble(parts[_i / KINDS].offset, parts[_i / KINDS].size, _i, 0);
}
END_TEST

/* Zeros are left out: with them the script has done just what luatop.stop() does. */
START_TEST(garbage_in_the_switches_is_reported)
{
    const size_t offset = offsetof(struct ring, collecting);
    ck_assert(scribble(offset, sizeof(uint32_t), _i, 0)->notices & NOTICE_DAMAGED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, garbage_in_the_switches_is_reported, 1, KINDS);
    tcase_add_loop_test(tests, garbage_among_the_records_is_reported, 0, KINDS * seed_count(3));
    tcase_add_loop_test(tests, garbage_in_the_header_loses_nothing_unnoticed, 0,
                        KINDS * ARRAY_LENGTH(parts));
}
