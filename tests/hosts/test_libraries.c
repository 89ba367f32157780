/* --exec leaves a process's libraries as they are: two Luas, LD_PRELOAD, AddressSanitizer. */
#include <string.h>

#include "base/array.h"
#include "support/hosts.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

/* Its Lua is the system's library, or a copy without symbol versions that is made from the static
 * one. */
static void build_with(const char *version, bool is_versioned)
{
    const char *library = text_of("$(pkg-config --libs lua%s)", version);
    if (!is_versioned) {
        output_of(COMPILE "-shared -fPIC -Wl,-Bsymbolic -o copy%s.so \"$SOURCE\"/tests/build/"
                          "local_streams.c -Wl,--whole-archive,-Bstatic %s "
                          "-Wl,--no-whole-archive,-Bdynamic -lm",
                  version, library);
        library = text_of("\"$PWD\"/copy%s.so", version);
    }
    output_of(COMPILE "-fPIC -c $(pkg-config --cflags lua%s) " HOSTS "two_luas.c && "
                      "cc -o host%s two_luas.o %s -ldl && cc -shared -o plugin%s two_luas.o %s",
              version, version, library, version, library);
}

static uint64_t times_in(const char *text, const char *part)
{
    uint64_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void assert_each_gets_its_lua(const char *command)
{
    const struct outcome alone = run_command("%s", command);
    /* Without symbol versions, some mixtures crash by themselves. */
    if (alone.status != 0)
        return;
    const struct outcome outcome = run_command("rm -f run.luatop; " PROFILED " --exec %s", command);
    assert_same_text(command, outcome.out, alone.out);
    const uint64_t new = times_in(alone.out, "Lua 5.4"), old = times_in(alone.out, "Lua 5.3");
    ck_assert_msg(new + old == 2, "%s printed %s", command, alone.out);
    ck_assert_msg(outcome.status == 0, "%s: %s", command, outcome.err);
    const struct snapshot *profile = saved_profile();
    uint64_t calls = 0;
    for (size_t i = 0; i < profile->function_count; i++)
        if (is_called(&profile->functions[i], "f"))
            calls += profile->functions[i].metrics[METRIC_CALLS];
    ck_assert_msg(calls == 200 && !profile->notices, "%s: %s", command, outcome.err);
    ck_assert_uint_eq(profile->track_count, 2);
    ck_assert_uint_ne(profile->tracks[0].state, profile->tracks[1].state);
    const char *luas = text_of("%s %s", profile->tracks[0].lua, profile->tracks[1].lua);
    ck_assert_uint_eq(times_in(luas, "Lua 5.4"), new);
    ck_assert_uint_eq(times_in(luas, "Lua 5.3"), old);
}

START_TEST(each_caller_gets_its_own_lua_and_both_are_profiled)
{
    static const char *const scopes[] = { "local", "global", "deep" };
    static const char *const mixtures[][2] = {
        { "host5.3", "./plugin5.4" },
        { "host5.4", "./plugin5.3" },
        { "host", "./plugin5.3 ./plugin5.4" },
        { "host", "./plugin5.4 ./plugin5.3" },
    };
    test_needs("liblua5.3-dev", "pkg-config --exists lua5.3 lua5.4");
    skip_unless(!SANITIZED, "needs a collector without a sanitizer");
    build_with("5.3", _i & 1);
    build_with("5.4", _i & 2);
    output_of(COMPILE "-DNO_LUA -o host " HOSTS "two_luas.c -ldl");
    write_file("s.lua", "local function f() end for _ = 1, 100 do f() end print(_VERSION)\n"
                        "if package.preload.luatop then\n"
                        "  assert(require 'luatop'.report():find ' f ')\n"
                        "end\n");
    for (size_t i = 0; i < ARRAY_LENGTH(mixtures); i++)
        for (size_t j = 0; j < ARRAY_LENGTH(scopes); j++)
            assert_each_gets_its_lua(
                text_of("./%s %s %s", mixtures[i][0], scopes[j], mixtures[i][1]));
}
END_TEST

START_TEST(a_second_copy_of_5_4_shares_the_rows)
{
    test_needs("liblua5.4-dev", "pkg-config --exists lua5.4");
    skip_unless(!SANITIZED, "needs a collector without a sanitizer");
    build_with("5.4", false);
    output_of("mv plugin5.4 other && " COMPILE "-DNO_LUA -o host " HOSTS "two_luas.c -ldl");
    build_with("5.4", true);
    write_file("s.lua", "local function f() end for _ = 1, 100 do f() end");
    ck_assert_int_eq(run_command(PROFILED " --exec ./host local ./other ./plugin5.4").status, 0);
    ck_assert_uint_eq(row(saved_profile(), "f")->metrics[METRIC_CALLS], 200);
    ck_assert_uint_eq(saved_profile()->notices, 0);
}
END_TEST

static const char *const preloads[] = {
    "libm.so.6",
    "libm.so.6:libc.so.6",
    "'libm.so.6 libc.so.6'",
    "libm.so.6${LD_PRELOAD:+:$LD_PRELOAD}",
    "\"libm.so.6${LD_PRELOAD:+ $LD_PRELOAD} libc.so.6\"",
    "${LD_PRELOAD:+$LD_PRELOAD:}libm.so.6",
};

START_TEST(a_wrappers_preloads_are_kept)
{
    write_file("wrapper",
               text_of("export LD_PRELOAD=%s ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}"
                       "verbosity=0\nexec $LUA -e 'print(os.getenv \"LD_PRELOAD\", "
                       "os.getenv \"ASAN_OPTIONS\")'\n",
                       preloads[_i]));
    ck_assert_str_eq(output_of(PROFILED " --exec sh wrapper"), output_of("sh wrapper"));
}
END_TEST

START_TEST(a_host_with_address_sanitizer_is_profiled)
{
    test_needs("libasan8", "echo 'int main(){}' | cc -fsanitize=address -xc - && ./a.out");
    skip_unless(!SANITIZED, "needs a luatop without a sanitizer");
    write_file("defaults.c", "const char *__asan_default_options() { return \"verbosity=0\"; }");
    output_of(COMPILE "-fsanitize=address -c " HOSTS "host.c $(pkg-config --cflags lua5.4) && "
                      "link='cc -fsanitize=address -pthread host.o' && lua=$(pkg-config --libs "
                      "lua5.4) && $link -o host $lua && $link -o opinionated defaults.c $lua");
    static const char *const commands[] = {
        PROFILED " --exec ./host",
        PROFILED " --exec ./opinionated",
        "ASAN_OPTIONS=detect_leaks=1 " PROFILED " --exec ./host",
        PROFILED " --exec env ASAN_OPTIONS=detect_leaks=1 ./host",
        "LD_PRELOAD=$(cc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 " PROFILED
        " --exec ./host",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        output_of("rm -f run.luatop; %s open " CALL_F " close", commands[i]);
        ck_assert_uint_eq(row(saved_profile(), "f")->metrics[METRIC_CALLS], 100);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_caller_gets_its_own_lua_and_both_are_profiled, 0, 4);
    tcase_add_test(tests, a_second_copy_of_5_4_shares_the_rows);
    tcase_add_loop_test(tests, a_wrappers_preloads_are_kept, 0, ARRAY_LENGTH(preloads));
    tcase_add_test(tests, a_host_with_address_sanitizer_is_profiled);
}
