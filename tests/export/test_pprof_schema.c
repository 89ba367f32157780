/* The pprof format against its schema: protoc is stricter than pprof about fields and UTF-8. */
#include <string.h>

#include "support/readers.h"
#include "support/specimens.h"
#include "support/suite.h"

#define SCHEMA_DIR "/usr/share/gocode/src/github.com/google/pprof/proto"

SUITE_NEEDS("protobuf-compiler and golang-github-google-pprof-dev",
            "command -v protoc >/dev/null && test -d " SCHEMA_DIR)

START_TEST(file_follows_the_schema)
{
    const struct snapshot *snapshot = specimen_write(_i, "p.pprof");
    output_of("gzip -dc <p.pprof >raw && protoc -I " SCHEMA_DIR
              " --decode=perftools.profiles.Profile profile.proto <raw >decoded");
    ck_assert_str_eq(output_of("grep -m1 string_table decoded"), "string_table: \"\"\n");
    ck_assert_msg(run_command("grep -E '^ *[0-9]' decoded").status == 1, "a field is unknown");
    /* The second value of each sample is its time. */
    const char *time =
        output_of("perl -ne '$n = 0 if /^sample/; $sum += $1 if /^  value: (.*)/ && $n++ == 1;"
                  "END { print 0 + $sum }' decoded");
    ck_assert_uint_eq(number_in(time, 0), snapshot->total_ns);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, file_follows_the_schema, 0, SPECIMEN_COUNT);
}
