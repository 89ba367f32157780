/* Names, lines and source text, for files as users save them and treat them. */
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/hosts.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

#define BOM "\xEF\xBB\xBF"

/* Only the text tells a method from a function whose first parameter is self. */
static const char *module_text(const char *line_end)
{
    return text_of("M = {} function M.plain(self) end%s"
                   "--[[ \xE9 ]]%s"
                   "\tfunction M:method() end%s"
                   "function M.last(self) end",
                   line_end, line_end, line_end);
}

#define CALL_ALL " for _, f in pairs(M) do pcall(f) end"

static void assert_defined(const struct snapshot *profile, const char *name, const char *file,
                           uint32_t line)
{
    const struct function *function = row(profile, name);
    ck_assert_str_eq(function->source->file, file);
    ck_assert_uint_eq(function->line, line);
    ck_assert_uint_eq(function->metrics[METRIC_CALLS], 1);
}

static void assert_module(const char *file, uint32_t first_line)
{
    const struct snapshot *profile = saved_profile();
    assert_defined(profile, "M.plain", file, first_line);
    assert_defined(profile, "M:method", file, first_line + 2);
    assert_defined(profile, "M.last", file, first_line + 3);
}

static const struct {
    const char *start, *line_end;
    uint32_t first_line;
} savings[] = {
    { "", "\n", 1 },
    { "", "\r\n", 1 },
    { "", "\r", 1 },
    { "", "\n\r", 1 },
    { BOM, "\r\n", 1 },
    { "#!/usr/bin/env lua\n", "\n", 2 },
    { BOM "#!/usr/bin/env lua\r\n", "\r\n", 2 },
    { "\n\n", " \t\n", 3 },
};

START_TEST(file_gives_the_same_names_however_it_was_saved)
{
    const char *text =
        text_of("%s%s" CALL_ALL, savings[_i].start, module_text(savings[_i].line_end));
    write_file("m.lua", text);
    run_like_plain_lua("", "m.lua");
    assert_module("m.lua", savings[_i].first_line);
    const struct source *source = row(saved_profile(), "M.last")->source;
    ck_assert_uint_eq(source->length, strlen(text));
    ck_assert_mem_eq(source->text, text, source->length);
}
END_TEST

static const char *const odd_paths[] = {
    "my scripts/d\xC3\xA9j\xC3\xA0 vu.lua",
    "a\"b,c/%s%n\\.lua",
    "=x/@y;$z",
};

START_TEST(odd_path_is_shown_as_it_is)
{
    const char *path = odd_paths[_i];
    output_of("mkdir \"$(dirname '%s')\"", path);
    write_file(path, text_of("%s" CALL_ALL, module_text("\n")));
    run_like_plain_lua("", text_of("'%s'", path));
    assert_module(path, 1);
}
END_TEST

START_TEST(luatop_runs_from_an_odd_folder)
{
    write_file("m.lua", text_of("%s" CALL_ALL, module_text("\n")));
    output_of("to='a \"b\\ \xC3\xA9]]\n1'; mkdir \"$to\" && cp $LUATOP $LUATOP-*.so \"$to\" &&"
              "\"$to/luatop\" -b -o run.luatop m.lua");
    assert_module("m.lua", 1);
}
END_TEST

/* What the script does after running m.lua, and before calling its functions. */
static const char *const upheavals[] = {
    "assert(require 'probe'.chdir 'elsewhere')",
    "assert(os.remove 'm.lua')",
    "assert(os.rename('elsewhere/m.lua', 'm.lua'))",
    "io.open('m.lua', 'w'):write(io.open('elsewhere/m.lua'):read 'a'):close()",
};

START_TEST(names_survive_what_happens_to_the_file)
{
    const char *text = "M = {}\nfunction M.field() end\nfunction M:method() end\n";
    output_of("mkdir elsewhere");
    write_file("m.lua", text);
    write_file("elsewhere/m.lua", "\nfunction wrong() end\nfunction M.method(self) end\n");
    write_file("s.lua", text_of("dofile 'm.lua' %s" CALL_ALL, upheavals[_i]));
    output_of(PROFILED " s.lua");
    const struct snapshot *profile = saved_profile();
    assert_defined(profile, "M.field", "m.lua", 2);
    assert_defined(profile, "M:method", "m.lua", 3);
    /* No text is better than another file's. */
    const struct source *source = row(profile, "M.field")->source;
    ck_assert(!source->text || strncmp(source->text, text, strlen(text)) == 0);
}
END_TEST

static const char loaded_text[] = "function M() local right end M()";

/* Each is as long as the file that was loaded, and has its date. */
static const char *const impostors[] = {
    "function M() local wrong end M()",
    "function N() local right end N()",
    "function M()\nlocal right end M()",
    "function M() local right end M((",
};

/* What the script does between loading lib/m.lua and running it. */
static const char *const swaps[] = {
    "assert(os.rename('other/lib/m.lua', 'lib/m.lua'))",
    "io.open('lib/m.lua', 'w'):write(io.open('other/lib/m.lua'):read 'a'):close()",
    "assert(os.rename('lib', 'old')) assert(os.rename('other/lib', 'lib'))",
    "assert(os.rename('lib', 'old')) assert(os.rename('link', 'lib'))",
    "assert(require 'probe'.chdir 'other')",
};

static bool is_long_settled(const char *path)
{
    struct stat file;
    struct timespec now;
    ck_assert_int_eq(stat(path, &file), 0);
    clock_gettime(CLOCK_REALTIME, &now);
    return clock_timespec_ns(now) > clock_timespec_ns(file.st_ctim) + 50 * NS_PER_MS;
}

/* The files are old enough that only what the script does can cast doubt on them. */
static void lay_out_files(const char *impostor)
{
    output_of("mkdir -p lib other/lib && ln -s other/lib link");
    write_file("lib/m.lua", loaded_text);
    write_file("other/lib/m.lua", impostor);
    output_of("touch -r lib/m.lua other/lib/m.lua");
    WAIT_UNTIL(is_long_settled("other/lib/m.lua"));
}

START_TEST(file_replaced_before_its_chunk_runs_lends_no_text)
{
    lay_out_files(impostors[_i % ARRAY_LENGTH(impostors)]);
    write_file("s.lua", text_of("local chunk = loadfile 'lib/m.lua' %s chunk()",
                                swaps[_i / ARRAY_LENGTH(impostors)]));
    output_of(PROFILED " s.lua");
    assert_defined(saved_profile(), "M", "lib/m.lua", 1);
    ck_assert_pstr_eq(row(saved_profile(), "M")->source->text, NULL);
}
END_TEST

/* In the last two rounds, the module sees the function and not its chunk. */
START_TEST(file_replaced_before_the_module_starts_must_be_the_same)
{
    const bool is_same = _i % 2;
    lay_out_files(is_same ? loaded_text : impostors[0]);
    write_file("s.lua",
               text_of("local luatop, chunk = require 'luatop', loadfile 'lib/m.lua' %s %s "
                       "luatop.start() %s assert(luatop.write 'run.luatop')",
                       _i / 2 ? "chunk()" : "", swaps[0], _i / 2 ? "M()" : "chunk()"));
    output_of(WITH_MODULE "$LUA s.lua");
    ck_assert_pstr_eq(row(saved_profile(), "lib/m.lua:1")->source->text,
                      is_same ? loaded_text : NULL);
}
END_TEST

START_TEST(file_written_during_the_run_has_its_text)
{
    const char *text =
        text_of("%s%s" CALL_ALL, savings[_i].start, module_text(savings[_i].line_end));
    write_file("draft", text);
    write_file("s.lua", "assert(os.rename('draft', 'm.lua')) dofile 'm.lua'");
    output_of(PROFILED " s.lua");
    ck_assert_pstr_eq(row(saved_profile(), "M.last")->source->text, text);
}
END_TEST

/* Versions that follow so fast may have one size and one date. */
START_TEST(file_rewritten_at_once_never_lends_another_versions_text)
{
    write_file("s.lua", "for version = 100, 299 do\n"
                        "  io.open('m.lua', 'w'):write('function v', version, '() end'):close()\n"
                        "  dofile 'm.lua' _G['v' .. version]()\n"
                        "end\n");
    output_of(PROFILED " s.lua");
    const struct snapshot *profile = saved_profile();
    for (int version = 100; version <= 299; version++) {
        const char *text = row(profile, text_of("v%d", version))->source->text;
        if (text || version == 299)
            ck_assert_pstr_eq(text, text_of("function v%d() end", version));
    }
}
END_TEST

/* As compilers of other languages do. */
START_TEST(chunk_named_after_an_untouched_file_has_its_text)
{
    lay_out_files("(fn M [])");
    write_file("s.lua", "load('function M() end M()', '@other/lib/m.lua')()");
    output_of(PROFILED " s.lua");
    ck_assert_pstr_eq(row(saved_profile(), "M")->source->text, "(fn M [])");
}
END_TEST

START_TEST(relative_path_is_read_where_the_script_now_is)
{
    output_of("mkdir elsewhere");
    write_file("m.lua", "function M:plain() end");
    write_file("elsewhere/m.lua", module_text("\n"));
    write_file("s.lua", "require 'probe'.chdir 'elsewhere' dofile 'm.lua'" CALL_ALL);
    output_of("$LUATOP -b -o run.luatop s.lua");
    assert_module("m.lua", 1);
}
END_TEST

START_TEST(reloaded_file_has_new_rows_only_for_what_changed)
{
    write_file("s.lua", "for version = 1, 2 do\n"
                        "  io.open('m.lua', 'w'):write('function same() end\\n',\n"
                        "    'function edition', version, '() end'):close()\n"
                        "  dofile 'm.lua' same() _G['edition' .. version]()\n"
                        "end\n");
    output_of(PROFILED " s.lua");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "same")->metrics[METRIC_CALLS], 2);
    assert_defined(profile, "edition1", "m.lua", 2);
    assert_defined(profile, "edition2", "m.lua", 2);
}
END_TEST

START_TEST(precompiled_script_has_names_without_its_source)
{
    write_file("m.lua", "M = {}\nfunction M:method() end\n" CALL_ALL);
    output_of("$LUA -e \"io.write(string.dump(loadfile 'm.lua'))\" >m.luac && mv m.luac m.lua");
    run_like_plain_lua("", "m.lua");
    assert_defined(saved_profile(), "M:method", "m.lua", 2);
    ck_assert(!row(saved_profile(), "M:method")->source->text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, file_gives_the_same_names_however_it_was_saved, 0,
                        ARRAY_LENGTH(savings));
    tcase_add_loop_test(tests, odd_path_is_shown_as_it_is, 0, ARRAY_LENGTH(odd_paths));
    tcase_add_test(tests, luatop_runs_from_an_odd_folder);
    tcase_add_loop_test(tests, names_survive_what_happens_to_the_file, 0, ARRAY_LENGTH(upheavals));
    tcase_add_loop_test(tests, file_replaced_before_its_chunk_runs_lends_no_text, 0,
                        ARRAY_LENGTH(swaps) * ARRAY_LENGTH(impostors));
    tcase_add_loop_test(tests, file_replaced_before_the_module_starts_must_be_the_same, 0, 4);
    tcase_add_loop_test(tests, file_written_during_the_run_has_its_text, 0, ARRAY_LENGTH(savings));
    tcase_add_test(tests, file_rewritten_at_once_never_lends_another_versions_text);
    tcase_add_test(tests, chunk_named_after_an_untouched_file_has_its_text);
    tcase_add_test(tests, relative_path_is_read_where_the_script_now_is);
    tcase_add_test(tests, reloaded_file_has_new_rows_only_for_what_changed);
    tcase_add_test(tests, precompiled_script_has_names_without_its_source);
}
