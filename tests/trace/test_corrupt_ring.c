/* A script writes over its ring: it must still finish, and luatop must keep what it had. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/seeded.h"
#include "support/suite.h"
#include "trace/admission.h"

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
    ck_assert_uint_eq(row(profile, "before")->metrics[METRIC_CALLS], 11);

    /* Counts are right, or the user is told that they are not. */
    const struct function *after = find_row(profile, "after");
    if (profile->notices & NOTICE_DAMAGED)
        assert_contains(outcome.err, snapshot_notice_text(NOTICE_DAMAGED));
    else
        ck_assert_msg(after && after->metrics[METRIC_CALLS] == LATER_CALLS,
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
    FIELD(writer_asleep),
    FIELD(status),
    FIELD(writer_tid),
    FIELD(taker),
    { offsetof(struct ring, paused), sizeof(uint32_t) },
    FIELD(troubles),
    FIELD(ended_at),
    FIELD(peek_addresses),
    FIELD(latest_heap_request),
    FIELD(heap_requests),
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

struct process {
    pid_t pid;
    int leash; /* closing it ends the process, with 1 if the signal to resume has reached it */
};

static struct process start_process(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, RING_RESUME_SIGNAL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    const pid_t pid = fork();
    ck_assert_int_ge(pid, 0);
    if (pid == 0) {
        char byte;
        close(ends[1]);
        if (read(ends[0], &byte, 1) != 0 || sigpending(&signals) != 0)
            _exit(2);
        _exit(sigismember(&signals, RING_RESUME_SIGNAL));
    }
    close(ends[0]);
    return (struct process){ pid, ends[1] };
}

static bool ends_signalled(struct process process)
{
    int status;
    close(process.leash);
    ck_assert_int_eq(waitpid(process.pid, &status, 0), process.pid);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) <= 1);
    return WEXITSTATUS(status);
}

/*
 * Offers a ring to any process, and puts a pid and a thread forward as those of its paused writer.
 * Returns whether luatop believed that it may read that process.
 */
static bool take_as(struct admission *admission, pid_t pid, pid_t tid)
{
    static struct tracer tracer;
    if (!tracer.began_ns)
        ck_assert(tracer_init(&tracer, admission->tsc, 0));
    struct ring *ring = admission->spare->ring;
    ring->taker = pid;
    ring->writer_tid = tid;
    ring->writer_mapping = (uintptr_t)ring;
    ring->paused = ring->is_set_up = true;
    admission->link->wants_ring = true;
    admission_hand_over(admission, &tracer, false);
    const struct reader *reader = tracer.readers[tracer.count - 1];
    const bool is_readable = reader->writer.is_readable;
    tracer_work(&tracer);
    return is_readable;
}

/* A process inherits the rings that exist when it is forked. */
START_TEST(only_a_process_that_maps_the_ring_is_signalled_or_read)
{
    struct admission admission;
    struct tracer unused = { 0 };
    const struct process ringless = start_process();
    admission_init(&admission, reader_link_create(NULL), 0, true);
    admission.link->wants_ring = true;
    ck_assert(tracer_init(&unused, admission.tsc, 0));
    admission_hand_over(&admission, &unused, false);
    tracer_free(&unused);
    const struct process of_another_ring = start_process();

    ck_assert(!take_as(&admission, ringless.pid, ringless.pid));
    ck_assert(!take_as(&admission, of_another_ring.pid, of_another_ring.pid));
    ck_assert(!take_as(&admission, getpid(), getpid()));
    const struct process worker = start_process();
    ck_assert(take_as(&admission, worker.pid, ringless.pid));
    ck_assert(ends_signalled(worker));
    ck_assert(!ends_signalled(of_another_ring));
    ck_assert(!ends_signalled(ringless));
    admission_free(&admission);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_a_process_that_maps_the_ring_is_signalled_or_read);
    tcase_add_loop_test(tests, garbage_in_the_switches_is_reported, 1, KINDS);
    tcase_add_loop_test(tests, garbage_among_the_records_is_reported, 0, KINDS * seed_count(3));
    tcase_add_loop_test(tests, garbage_in_the_header_loses_nothing_unnoticed, 0,
                        KINDS * ARRAY_LENGTH(parts));
}
