/* The tests' own way to run commands. */
#include <stdio.h>
#include <unistd.h>

#include "support/readers.h"
#include "support/suite.h"

static pid_t test_pid;

/* Every assertion that holds calls _mark_point, which writes to Check's message file. */
void __real__mark_point(const char *file, int line);
void __wrap__mark_point(const char *file, int line);

void __wrap__mark_point(const char *file, int line)
{
    FILE *record = test_pid && getpid() != test_pid ? fopen("asserted", "a") : NULL;
    if (record) {
        fprintf(record, "%s:%d\n", file, line);
        fclose(record);
    }
    __real__mark_point(file, line);
}

START_TEST(forked_children_leave_the_message_file_alone)
{
    test_pid = getpid();
    write_file("asserted", "");
    /* The pipe ends when the command is gone and its guard has closed its descriptors. */
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    output_of("true");
    close(ends[1]);
    char byte;
    ck_assert_int_eq(read(ends[0], &byte, 1), 0);
    ck_assert_str_eq(read_file("asserted"), "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, forked_children_leave_the_message_file_alone);
}
