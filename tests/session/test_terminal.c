/* The real program on real scripts in a real terminal. */
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "support/suite.h"
#include "support/watched.h"

static void start_script(const char *script)
{
    watch(script, "$LUATOP -d 0.05 s.lua");
}

static bool is_stopped(enum process process)
{
    return process_state(pid_of(process)) == 'T';
}

START_TEST(short_script_leaves_its_table_and_then_its_output)
{
    start_script("local function add(a) return a end\n"
                 "for i = 1, 123 do add(i) end print('out') io.stderr:write('err\\n') os.exit(7)");
    tmux_expect("exited with status 7(.*\n)*out\nerr$");
    tmux_press("c");
    tmux_expect("s.lua:6 +add +123 ");
    tmux_press("q");
    tmux_expect("^out\nerr\nstatus 7");
    expect_status(7);
}
END_TEST

static const struct {
    const char *script, *shown;
    int status;
} endings[] = {
    { "io.write('half a line'):flush() error('cannot open main.lua: gone')",
      "^ s.lua:6: cannot open main.lua: gone$", 1 },
    { "x = = 1", "^ s.lua:6: unexpected symbol", 1 },
    { "os.execute('kill -9 $PPID')", "killed by signal 9", 137 },
};

START_TEST(screen_says_how_the_script_ended)
{
    start_script(endings[_i].script);
    tmux_expect(endings[_i].shown);
    tmux_press("q");
    expect_status(endings[_i].status);
}
END_TEST

START_TEST(redirected_streams_pass_through)
{
    watch("io.write(io.read('a'):upper()) io.stderr:write('seen\\n')",
          "printf 'q\\033q\\r\\n' | $LUATOP s.lua > out");
    tmux_expect("exited with status 0(.*\n)*seen$");
    tmux_press("q");
    expect_status(0);
    ck_assert_str_eq(read_file("out"), "Q\033Q\r\n");
}
END_TEST

START_TEST(typing_reaches_a_prompting_script)
{
    start_script("io.write('name? ') print('hello ' .. io.read()) print(io.read() or 'end')");
    tmux_expect("Now <main> › io.read");
    tmux_press("6 Enter q é x BSpace Enter");
    tmux_expect("^name\\? qé\nhello qé$");
    tmux_press("C-d");
    tmux_expect("exited with status 0(.*\n)*end$");
}
END_TEST

START_TEST(second_q_stops_the_script)
{
    watch("wait()", _i ? "(trap '' TERM; $LUATOP -o p.csv s.lua)" : "$LUATOP -o p.csv s.lua");
    tmux_expect(" spin ");
    tmux_press("q");
    tmux_expect("The script is running");
    tmux_press("q");
    expect_status(128 + (_i ? SIGKILL : SIGTERM));
    assert_contains(read_file("p.csv"), "spin,s.lua,1,");
}
END_TEST

START_TEST(d_lets_the_script_finish_on_the_terminal)
{
    watch("print('early') print('got ' .. io.read())", "$LUATOP -n 2 s.lua");
    tmux_expect("^early");
    tmux_press("q d");
    tmux_expect_no("Functions");
    WAIT_UNTIL(
        strstr(run_command("stty -a < %s", tmux_ask("display -p '#{pane_tty}'")).out, "-isig"));
    tmux_enter("late");
    tmux_expect("^early\nlate\ngot late\nluatop profile of");
    expect_status(0);
}
END_TEST

#define SETS_MODES                                                                          \
    "io.write "                                                                             \
    "'\\27[?1049h\\27[?25l\\27[?1000h\\27[?1h\\27=\\27[4h\\27[?7l\\27[2;9r\\27[6n\\27[c'\n" \
    "print '\\27[31mred' "

static const char *terminal_modes(void)
{
    return tmux_ask("display -p '#{alternate_on}#{cursor_flag}#{mouse_any_flag}#{keypad_flag}"
                    "#{keypad_cursor_flag}#{insert_flag}#{wrap_flag} #{scroll_region_lower}'");
}

/* A reply that reached the shell would spoil the command that expect_status types. */
START_TEST(replay_leaves_no_mode_and_asks_nothing)
{
    start_script(SETS_MODES "wait()");
    tmux_expect("^red");
    if (_i)
        kill(pid_of(VIEWER), SIGTERM);
    else
        tmux_press("q q");
    expect_status(128 + SIGTERM);
    ck_assert_str_eq(terminal_modes(), "0100001 23\n");
    assert_contains(tmux_ask("capture-pane -e -p"), "\033[31mred\n\033[39m");
}
END_TEST

START_TEST(script_that_runs_on_keeps_its_modes)
{
    start_script(SETS_MODES "note('typed', io.read())");
    tmux_expect("^red");
    tmux_press("q d");
    WAIT_UNTIL(strcmp(terminal_modes(), "1011110 8\n") == 0);
    tmux_enter("only this");
    WAIT_UNTIL(exists("typed"));
    ck_assert_str_eq(read_file("typed"), "only this");
}
END_TEST

START_TEST(script_that_waits_for_a_reply_gets_it_after_d)
{
    start_script("os.execute 'stty -icanon -echo' io.write 'asking\\n\\27[5n':flush()\n"
                 "note('reply', io.read(4))");
    tmux_expect("^asking");
    tmux_press("q d");
    expect_status(0);
    ck_assert_str_eq(read_file("reply"), "\033[0n");
}
END_TEST

START_TEST(ctrl_c_interrupts_as_lua_would)
{
    start_script("wait()");
    tmux_expect(" spin ");
    tmux_press("C-c");
    tmux_expect("status 1.*\n(.*\n){1,2} .*interrupted!");
    tmux_press("C-c");
    expect_status(1);
}
END_TEST

START_TEST(ctrl_z_suspends_both)
{
    watch("wait() print('done')", "sh -c '$LUATOP -d 0.05 s.lua; exit $?'");
    tmux_expect(" spin ");
    tmux_press("C-z");
    expect_status(128 + SIGTSTP);
    WAIT_UNTIL(is_stopped(SCRIPT) && is_stopped(VIEWER));
    if (_i) {
        tmux_enter("bg");
        WAIT_UNTIL(!is_stopped(SCRIPT) && !is_stopped(VIEWER));
    }
    tmux_enter("fg; echo \"status $?.\"");
    tmux_expect("luatop .* running");
    write_file("go", "");
    tmux_expect("exited with status 0");
    tmux_press("q");
    expect_status(0);
}
END_TEST

static const int ending_signals[] = { SIGTERM, SIGHUP, SIGABRT };

START_TEST(signal_closes_the_screen_and_writes_outputs)
{
    watch("print('early') wait()", "ulimit -c 0; $LUATOP -o p.csv s.lua");
    tmux_expect(" spin ");
    kill(pid_of(VIEWER), ending_signals[_i]);
    expect_status(128 + ending_signals[_i]);
    assert_contains(tmux_screen(), "\nearly\n");
    assert_contains(read_file("p.csv"), "spin,s.lua,1,");
}
END_TEST

/* A signal to one thread is taken for a real fault. */
START_TEST(crash_restores_the_terminal)
{
    watch("wait()", "ulimit -c 0; $LUATOP s.lua");
    tmux_expect(" spin ");
    syscall(SYS_tgkill, pid_of(VIEWER), pid_of(VIEWER), SIGILL);
    expect_status(128 + SIGILL);
}
END_TEST

START_TEST(stray_signal_leaves_the_screen_and_the_script)
{
    watch("print('early') wait()", "$LUATOP s.lua");
    tmux_expect(" spin ");
    kill(pid_of(VIEWER), SIGUSR2);
    kill(pid_of(VIEWER), SIGALRM);
    tmux_press("2");
    tmux_expect("▾ <main>");
    write_file("go", "");
    tmux_expect("exited with status 0");
    tmux_press("q");
    tmux_expect("^early\nstatus 0");
}
END_TEST

START_TEST(ctrl_c_ends_the_wait_for_a_fifo)
{
    watch("", text_of("mkfifo stuck; $LUATOP %s -o p.csv s.lua", _i ? "" : "-o stuck"));
    tmux_expect("exited with status 0");
    if (_i) {
        tmux_press("W stuck Enter");
        tmux_expect("writing");
    }
    tmux_press("q");
    tmux_expect_no("Functions");
    WAIT_UNTIL(
        strstr(run_command("stty -a < %s", tmux_ask("display -p '#{pane_tty}'")).out, "intr = ^C"));
    tmux_press("C-c");
    tmux_expect("luatop: cannot write stuck: nothing was reading");
    expect_status(125);
    assert_contains(read_file("p.csv"), "<main>,s.lua,0,1,");
}
END_TEST

START_TEST(screen_says_that_it_saw_no_lua)
{
    watch("", "$LUATOP -o p.txt --exec true");
    ck_assert(!strstr(tmux_expect("no Lua(.*\n)*.*No function"), "nothing was profiled"));
    tmux_press("q");
    expect_status(125);
}
END_TEST

START_TEST(hung_up_terminal_ends_the_run)
{
    watch("wait()", "$LUATOP -o p.csv s.lua");
    tmux_expect(" spin ");
    tmux_ask("kill-session");
    WAIT_UNTIL(access("p.csv", F_OK) == 0);
    WAIT_UNTIL(process_state(pid_of(VIEWER)) == 'Z');
}
END_TEST

START_TEST(keys_write_files_and_report_failures)
{
    start_script("wait()");
    tmux_expect(" spin ");
    tmux_press("w w");
    tmux_expect("wrote luatop-[0-9-]+.txt");
    tmux_press("W /dev/full Enter");
    tmux_expect("cannot write /dev/full: No space left");
    const char *script = read_file("s.lua");
    tmux_press("W s.lua Enter y");
    tmux_expect("cannot write s.lua: ");
    ck_assert_str_eq(read_file("s.lua"), script);
    tmux_press("W 'a b.folded' Enter");
    tmux_expect("wrote a b.folded");
    assert_contains(read_file("a b.folded"), "spin");
    tmux_press("q q");
    expect_status(128 + SIGTERM);

    glob_t files;
    ck_assert_int_eq(glob("luatop-*.txt", 0, NULL, &files), 0);
    ck_assert_uint_eq(files.gl_pathc, 2);
    assert_contains(read_file(files.gl_pathv[1]), "spin");
    globfree(&files);
}
END_TEST

START_TEST(collection_starts_mid_stack_and_resets)
{
    watch("function first() end first() note('ready', '') wait()\n"
          "function second() end second() while not io.open('on') do spin() end",
          "$LUATOP --paused -d 0.05 s.lua");
    tmux_expect("Collection is suspended");
    WAIT_UNTIL(access("ready", F_OK) == 0);
    tmux_press("P");
    ck_assert(!strstr(tmux_expect("Now <main> › wait"), " first "));
    write_file("go", "");
    tmux_expect(" second +1 ");
    tmux_press("r");
    tmux_expect_no(" second ");
    tmux_press("P");
    tmux_expect("not collecting");
}
END_TEST

START_TEST(frozen_display_keeps_collecting)
{
    start_script("wait() function late() end late()");
    tmux_expect(" spin ");
    tmux_press("p");
    tmux_expect(" paused ");
    write_file("go", "");
    ck_assert(!strstr(tmux_expect("exited with status 0"), " late "));
    tmux_press("Space");
    tmux_expect(" late +1 ");
}
END_TEST

START_TEST(screen_and_script_follow_the_size)
{
    start_script("wait() os.execute('stty size')");
    tmux_expect(" spin ");
    tmux_ask("resize-window -x 1 -y 1");
    tmux_press("2 3 4 6 '?' 1");
    tmux_ask("resize-window -x 130 -y 40");
    tmux_expect("TREND");
    write_file("go", "");
    tmux_expect("^40 130$");
}
END_TEST

START_TEST(mouse_clicks_arrive)
{
    start_script("");
    tmux_expect("exited with status 0");
    tmux_press("-l \"$(printf '\\033[M 1$\\033[M#1$')\"");
    tmux_expect("▾ <main>");
    tmux_press("-l \"$(printf '\\033[<0;24;4M\\033[<0;24;4m')\"");
    tmux_expect("This path");
}
END_TEST

static const struct {
    const char *start, *rest, *shown;
} sequences[] = {
    { "\\033O", "P", "› Help" },           /* F1 */
    { "\\033[<0;1", "7;5M", "▾ <main>" },  /* a click on the second tab */
    { "\\033[M ", "1%", "▾ <main>" },      /* the same, in the old form */
    { "\\033Or\\033O", "q2", "▾ <main>" }, /* the keypad's 2 and 1, and then a key */
};

/* The script's answer is shown only after luatop has stopped waiting for the rest. */
START_TEST(sequence_that_arrives_in_parts_presses_no_other_key)
{
    start_script("function early() end early() wait() print('seen') io.read()");
    tmux_expect(" spin ");
    tmux_press(text_of("-l \"$(printf '%s')\"", sequences[_i].start));
    write_file("go", "");
    tmux_expect("Now <main> › io.read(.*\n)*seen$");
    tmux_press(text_of("-l '%s'", sequences[_i].rest));
    tmux_expect(sequences[_i].shown);
    tmux_press("1 / early Enter");
    tmux_expect(" running *\n(.*\n)*.*/early(.*\n)*.* early +1 ");
}
END_TEST

static const char *const spools[] = { "", "TMPDIR=.", "TMPDIR=/nowhere" };

/* The terminal is stopped with Ctrl-S meanwhile, and the spool file may be full or missing. */
START_TEST(flood_is_neither_blocked_nor_cut_short)
{
    const char *flood = "for i = 1, 30000 do io.write(i, (' '):rep(60), '\\n') end";
    watch(text_of("wait() %s io.flush() note('done', '')", flood),
          text_of("%s $LUATOP -d 0.05 s.lua", spools[_i]));
    tmux_expect(" spin ");
    ck_assert_str_eq(run_command("ls -A").out, "modes\npids\ns.lua\n");
    if (_i == 1)
        ck_assert(prlimit(pid_of(VIEWER), RLIMIT_FSIZE, &(struct rlimit){ 99999, 99999 }, NULL) ==
                  0);
    tmux_press("C-s");
    write_file("go", "");
    WAIT_UNTIL(access("done", F_OK) == 0);
    tmux_press("C-q");
    tmux_expect("exited with status 0(.*\n)*30000$");
    tmux_ask("pipe-pane \"cat > $PWD/seen\"");
    tmux_press("q");
    expect_status(0);
    WAIT_UNTIL(strstr(read_file("seen"), "status 0."));
    write_file("flood.lua", flood);
    const struct outcome seen = run_command("tr -d '\\r' < seen");
    ck_assert(strstr(seen.out, run_command("$LUA flood.lua").out));
}
END_TEST

static const struct {
    const char *environment, *title;
    const char *has, *lacks; /* among the attributes */
} terminals[] = {
    { "", "▼EXCL", "[48;5;", "[42m" },
    { "TERM=screen", "▼EXCL", "[42m", "[48;5;" },
    { "NO_COLOR=1", "▼EXCL", "7m", "[4[0-8][m;]" },
    { "TERM=vt100 LC_ALL=C", "vEXCL", "7m", "[4[0-8][m;]" },
};

START_TEST(screen_suits_the_terminal)
{
    watch("load('for _ = 1, 1e6 do end', '=日本')()",
          text_of("%s $LUATOP s.lua", terminals[_i].environment));
    tmux_expect(text_of("exited with status 0(.*\n)*.*%s(.*\n)*.* %s:0 (.*\n)*.*Quit",
                        terminals[_i].title, *terminals[_i].title == 'v' ? "\\?{4}" : "日本"));
    write_file("styled", tmux_ask("capture-pane -e -p"));
    assert_contains(read_file("styled"), terminals[_i].has);
    ck_assert_int_eq(run_command("grep -q '\\%s' styled", terminals[_i].lacks).status, 1);
}
END_TEST

static const char *const no_screen[] = { "TERM=dumb $LUATOP -n 1 s.lua",
                                         "TERM=unheard-of $LUATOP -n 1 s.lua",
                                         "$LUATOP -n 1 s.lua & wait" };

START_TEST(unusable_terminal_gets_the_batch_table)
{
    watch("", no_screen[_i]);
    tmux_expect("^POSITION  FUNCTION");
    expect_status(0);
}
END_TEST

START_TEST(format_for_the_screen_is_refused)
{
    watch("", "$LUATOP -bo p.luatop s.lua; $LUATOP -f csv -r p.luatop");
    tmux_expect("^luatop: --format csv applies to nothing");
    expect_status(125);
}
END_TEST

START_TEST(saved_profiles_open_and_compare)
{
    watch("if arg[1] then function extra() for _ = 1, 1e7 do end end extra() end",
          "$LUATOP -bo old.luatop s.lua; $LUATOP -bo new.luatop s.lua more; "
          "$LUATOP -r new.luatop --base old.luatop");
    tmux_expect("extra +new ");
    tmux_press("W change.csv Enter");
    tmux_expect("wrote change.csv");
    tmux_press("/ extra Enter 4");
    tmux_expect("6 ┃ if arg");
    tmux_press("q");
    expect_status(0);
    assert_contains(read_file("change.csv"), "new");
}
END_TEST

static const struct {
    const char *options, *keys, *shown;
} modes[] = {
    { "-m lines", "]", "^ +1.00M .* 7 ┃ for _ = 1, 1e6" },
    { "-m opcodes", "5", "^ FORLOOP +1.00M .* FORLOOP +FORLOOP " },
    { "--memory", "L", "FUNCTION.*\n.* string.rep .* 1.00 MiB .*1.00 MiB" },
};

START_TEST(mode_shows_its_figures)
{
    watch("kept = ('x'):rep(1 << 20)\nfor _ = 1, 1e6 do end",
          text_of("$LUATOP %s s.lua", modes[_i].options));
    tmux_expect("exited with status 0");
    tmux_press(modes[_i].keys);
    tmux_expect(modes[_i].shown);
}
END_TEST

START_TEST(sampled_script_shows_no_counts)
{
    watch("wait()", "$LUATOP -m sample s.lua");
    ck_assert(!strstr(tmux_expect("Samples [1-9](.*\n)*.* spin "), "CALLS"));
    tmux_press("q q");
    expect_status(128 + SIGTERM);
}
END_TEST

/* The shell becomes luatop, which is then the target's parent and may read it on any system. */
START_TEST(attached_process_outlives_the_screen_or_leaves_its_table)
{
    watch("wait() note('done', '')",
          "sh -c '$LUA s.lua & until [ -e pids ]; do :; done; exec $LUATOP -p $!'");
    tmux_expect("attached(.*\n)*.* spin ");
    if (_i) {
        write_file("go", "");
        tmux_expect("exited(.*\n)*.* spin ");
    }
    tmux_press("q");
    expect_status(0);
    write_file("go", "");
    WAIT_UNTIL(access("done", F_OK) == 0);
}
END_TEST

/* The reader refuses a profile whose figures do not add up. */
START_TEST(recent_figures_can_be_saved_and_read)
{
    watch("", "$LUATOP -m lines --memory $SOURCE/examples/orders.lua");
    tmux_expect("Time (6\\.[5-9]|[7-9]\\.|[1-9][0-9]\\.)[0-9]* s");
    tmux_press("t W recent.luatop Enter");
    tmux_expect("wrote recent.luatop");
    const struct outcome outcome = run_command("$LUATOP -b -r recent.luatop");
    ck_assert_str_eq(outcome.err, "");
    assert_contains(outcome.out, "Catalog:find");
}
END_TEST

START_TEST(example_shows_its_hot_spot)
{
    watch("", "$LUATOP $SOURCE/examples/orders.lua 0");
    tmux_expect("exited with status 0(.*\n)*.*FUNCTION.*\n.*orders.lua:23 +Catalog:find");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, short_script_leaves_its_table_and_then_its_output);
    tcase_add_loop_test(tests, screen_says_how_the_script_ended, 0, ARRAY_LENGTH(endings));
    tcase_add_test(tests, redirected_streams_pass_through);
    tcase_add_test(tests, typing_reaches_a_prompting_script);
    tcase_add_loop_test(tests, second_q_stops_the_script, 0, 2);
    tcase_add_test(tests, d_lets_the_script_finish_on_the_terminal);
    tcase_add_loop_test(tests, replay_leaves_no_mode_and_asks_nothing, 0, 2);
    tcase_add_test(tests, script_that_runs_on_keeps_its_modes);
    tcase_add_test(tests, script_that_waits_for_a_reply_gets_it_after_d);
    tcase_add_test(tests, ctrl_c_interrupts_as_lua_would);
    tcase_add_loop_test(tests, ctrl_z_suspends_both, 0, 2);
    tcase_add_loop_test(tests, signal_closes_the_screen_and_writes_outputs, 0,
                        ARRAY_LENGTH(ending_signals));
    tcase_add_test(tests, crash_restores_the_terminal);
    tcase_add_test(tests, stray_signal_leaves_the_screen_and_the_script);
    tcase_add_loop_test(tests, ctrl_c_ends_the_wait_for_a_fifo, 0, 2);
    tcase_add_test(tests, screen_says_that_it_saw_no_lua);
    tcase_add_test(tests, hung_up_terminal_ends_the_run);
    tcase_add_test(tests, keys_write_files_and_report_failures);
    tcase_add_test(tests, collection_starts_mid_stack_and_resets);
    tcase_add_test(tests, frozen_display_keeps_collecting);
    tcase_add_test(tests, screen_and_script_follow_the_size);
    tcase_add_test(tests, mouse_clicks_arrive);
    tcase_add_loop_test(tests, sequence_that_arrives_in_parts_presses_no_other_key, 0,
                        ARRAY_LENGTH(sequences));
    tcase_add_loop_test(tests, flood_is_neither_blocked_nor_cut_short, 0, ARRAY_LENGTH(spools));
    tcase_add_loop_test(tests, screen_suits_the_terminal, 0, ARRAY_LENGTH(terminals));
    tcase_add_loop_test(tests, unusable_terminal_gets_the_batch_table, 0, ARRAY_LENGTH(no_screen));
    tcase_add_test(tests, format_for_the_screen_is_refused);
    tcase_add_test(tests, saved_profiles_open_and_compare);
    tcase_add_loop_test(tests, mode_shows_its_figures, 0, ARRAY_LENGTH(modes));
    tcase_add_test(tests, sampled_script_shows_no_counts);
    tcase_add_loop_test(tests, attached_process_outlives_the_screen_or_leaves_its_table, 0, 2);
    tcase_add_test(tests, recent_figures_can_be_saved_and_read);
    tcase_add_test(tests, example_shows_its_hot_spot);
}
