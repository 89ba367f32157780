/* The ring, between two processes. */
#include "ring/ring.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/command.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    LONGEST_RUN = 70000,
    READER_GONE = 3, /* the writer's exit status then */
};

static const uint64_t an_hour_ns = 3600 * NS_PER_SECOND;

static struct ring *ring;
static struct reader_link *reader;
static int ring_fd, link_fd;

static void create_ring(void)
{
    ring = ring_create(&ring_fd);
    reader = reader_link_create(&link_fd);
    ck_assert(ring && reader);
}

/* Each word holds its own position. They are written in runs, which may cross the ring's end. */
static int write_words(struct ring *own, uint64_t total)
{
    uint64_t random = total;
    for (uint64_t head = 0; head < total;) {
        const uint64_t longest = random_below(&random, 5000) ? 4 : LONGEST_RUN;
        const uint64_t run =
            1 + random_below(&random, total - head < longest ? total - head : longest);
        if (head + run >= own->limit && ring_reserve(own, reader, run, RING_LONGEST_STRIDE) < 0)
            return READER_GONE;
        uint32_t *words = ring_at(own, head);
        for (uint64_t i = 0; i < run; i++)
            words[i] = (uint32_t)head++;
        atomic_store_explicit(&own->head, head, memory_order_release);
    }
    reader_link_wake(reader);
    return EXIT_SUCCESS;
}

static pid_t start_writer(uint64_t total)
{
    const pid_t pid = fork();
    ck_assert_int_ge(pid, 0);
    if (pid > 0)
        return pid;
    struct ring *own = ring_map(ring_fd);
    reader = reader_link_map(link_fd);
    _exit(own && reader ? write_words(own, total) : EXIT_FAILURE);
}

static int exit_status_of(pid_t pid)
{
    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    ck_assert(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void read_words(uint64_t total)
{
    for (uint64_t tail = 0; tail < total;) {
        const unsigned wake_ups = reader->wake_ups;
        const uint64_t head = atomic_load(&ring->head);
        if (head == tail)
            reader_link_sleep(reader, wake_ups, NS_PER_MS);
        for (const uint32_t *word = ring_at(ring, tail); tail < head; word++, tail++)
            if (*word != (uint32_t)tail)
                ck_abort_msg("word %ju is %u", (uintmax_t)tail, *word);
        ring_release(ring, tail);
    }
}

START_TEST(millions_of_words_arrive_in_order)
{
    const uint64_t total = UINT64_C(30) * RING_WORDS + 17;
    create_ring();
    const pid_t writer = start_writer(total);
    read_words(total);
    ck_assert_int_eq(exit_status_of(writer), EXIT_SUCCESS);
    ck_assert_uint_eq(ring->head, total);
}
END_TEST

START_TEST(writer_sleeps_at_a_full_ring_and_drops_nothing)
{
    const uint64_t total = UINT64_C(3) * RING_WORDS;
    create_ring();
    const pid_t writer = start_writer(total);
    WAIT_UNTIL(ring->writer_asleep);
    ck_assert_uint_gt(ring->head, RING_WORDS * 3 / 4);
    ck_assert_uint_le(ring->head, RING_WORDS - RING_SLACK_WORDS);
    read_words(total);
    ck_assert_int_eq(exit_status_of(writer), EXIT_SUCCESS);
}
END_TEST

START_TEST(closing_frees_a_waiting_writer)
{
    create_ring();
    const pid_t writer = start_writer(UINT32_MAX);
    WAIT_UNTIL(ring->writer_asleep);
    ring_close(ring);
    ck_assert_int_eq(exit_status_of(writer), READER_GONE);
}
END_TEST

START_TEST(writer_goes_on_when_the_reader_is_killed)
{
    /* The orphaned writer becomes this process's child. */
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    const pid_t luatop = fork();
    if (luatop == 0) {
        create_ring();
        start_writer(UINT32_MAX);
        WAIT_UNTIL(_i == 0 || ring->writer_asleep);
        raise(SIGKILL);
    }
    ck_assert_int_eq(waitpid(luatop, NULL, 0), luatop);
    int status;
    ck_assert_int_gt(wait(&status), 0);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == READER_GONE);
}
END_TEST

START_TEST(every_later_writer_finds_the_reader_gone)
{
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    const pid_t luatop = fork();
    if (luatop == 0) {
        create_ring();
        ring->head = RING_WORDS * 3 / 4;
        if (fork() > 0)
            raise(SIGKILL);
        ring = ring_map(ring_fd);
        for (int i = 0; i < 5; i++)
            if (ring_reserve(ring, reader, RING_WORDS / 2, RING_LONGEST_STRIDE) >= 0 ||
                ring_ask_for_snapshot(ring, reader))
                _exit(EXIT_FAILURE);
        _exit(READER_GONE);
    }
    ck_assert_int_eq(waitpid(luatop, NULL, 0), luatop);
    int status;
    ck_assert_int_gt(wait(&status), 0);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == READER_GONE);
}
END_TEST

START_TEST(requests_stop_the_writer_and_are_delivered_once)
{
    create_ring();
    ck_assert_int_eq(ring_reserve(ring, reader, 10, RING_LONGEST_STRIDE), 0);
    ck_assert_uint_gt(ring->limit, 10);
    ring_request(ring, REQUEST_ATTENTION);
    ring_request(ring, REQUEST_STOPWATCHES);
    ck_assert_uint_le(ring->limit, ring->head);
    ck_assert_int_eq(ring_reserve(ring, reader, 0, RING_LONGEST_STRIDE),
                     REQUEST_ATTENTION | REQUEST_STOPWATCHES);
    ck_assert_int_eq(ring_reserve(ring, reader, 0, RING_LONGEST_STRIDE), 0);
}
END_TEST

/* A lost wake-up would leave the reader asleep until the test times out. */
START_TEST(dozing_reader_wakes_at_the_next_event)
{
    create_ring();
    const pid_t writer = fork();
    if (writer == 0) {
        WAIT_UNTIL(ring->requests & REQUEST_WAKE);
        _exit(ring_reserve(ring, reader, 1, RING_LONGEST_STRIDE) == REQUEST_WAKE ? EXIT_SUCCESS
                                                                                 : EXIT_FAILURE);
    }
    const unsigned wake_ups = reader->wake_ups;
    ring_request(ring, REQUEST_WAKE);
    reader_link_sleep(reader, wake_ups, an_hour_ns);
    ck_assert_int_eq(exit_status_of(writer), EXIT_SUCCESS);
    /* It does not doze off after a wake-up that it has not seen. */
    reader_link_sleep(reader, wake_ups, an_hour_ns);
}
END_TEST

START_TEST(writer_cannot_make_the_reader_seem_gone)
{
    create_ring();
    const pid_t writer = fork();
    if (writer == 0) {
        signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
        struct reader_link *own = reader_link_map(link_fd);
        own->alive_words[own->owner_word] = 0;
        _exit(EXIT_SUCCESS);
    }
    int status;
    ck_assert_int_eq(waitpid(writer, &status, 0), writer);
    ck_assert(WIFSIGNALED(status));
    ck_assert(reader_link_is_alive(reader));
}
END_TEST

START_TEST(ring_cannot_be_cut_short)
{
    create_ring();
    ck_assert_int_ne(ftruncate(ring_fd, 0), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, millions_of_words_arrive_in_order);
    tcase_add_test(tests, writer_sleeps_at_a_full_ring_and_drops_nothing);
    tcase_add_test(tests, closing_frees_a_waiting_writer);
    tcase_add_loop_test(tests, writer_goes_on_when_the_reader_is_killed, 0, 2);
    tcase_add_test(tests, every_later_writer_finds_the_reader_gone);
    tcase_add_test(tests, requests_stop_the_writer_and_are_delivered_once);
    tcase_add_test(tests, dozing_reader_wakes_at_the_next_event);
    tcase_add_test(tests, writer_cannot_make_the_reader_seem_gone);
    tcase_add_test(tests, ring_cannot_be_cut_short);
}
