/* The keys G and 9, from real runs on a real terminal. */
#include <signal.h>
#include <string.h>

#include "support/luas.h"
#include "support/suite.h"
#include "support/watched.h"

#define WITH_MEMORY "$LUATOP -d 0.05 --memory "

#define ON_COLLECTION                                            \
    "local function on_collection(f)\n"                          \
    "  if newproxy then getmetatable(newproxy(true)).__gc = f\n" \
    "  else setmetatable({}, { __gc = f }) end\n"                \
    "end\n"

/* Only a collection can end the loop, and the script would see a second one. */
START_TEST(collection_reaches_a_loop_and_leaves_the_gc_stopped)
{
    const char *lua = luas_use((enum lua_version)_i);
    watch(ON_COLLECTION "local count = 0 local function tally() count = count + 1 end\n"
                        "collectgarbage 'stop' on_collection(tally) spin() print 'ready'\n"
                        "while count == 0 do end\n"
                        "on_collection(tally) for _ = 1, 1e5 do local _ = {} end\n"
                        "print('collections:', count)",
          text_of(WITH_MEMORY "--lua %s s.lua", lua));
    tmux_expect("^ready");
    tmux_press("G");
    tmux_expect("collections: +1$");
    tmux_expect("exited with status 0");
    tmux_press("G");
    tmux_expect("the script has ended");
}
END_TEST

START_TEST(collection_waits_for_a_finalizer_to_end)
{
    const char *lua = luas_use(_i ? LUA_5_3 : LUA_5_1);
    watch(ON_COLLECTION "on_collection(function()\n"
                        "  coroutine.wrap(function() print 'ready' wait() end)()\n"
                        "end)\n"
                        "collectgarbage() while true do spin() end",
          text_of(WITH_MEMORY "--lua %s s.lua", lua));
    tmux_expect("^ready");
    tmux_press("G");
    tmux_expect("waiting for 1 state to collect garbage");
    tmux_press("2");
    tmux_expect("FUNCTION.*\n.*▾(.*\n)*.*waiting for 1 state to collect garbage");
    write_file("go", "");
    tmux_expect("garbage collected");
}
END_TEST

START_TEST(blocked_script_answers_when_it_wakes)
{
    watch("local kept = ('x'):rep(1e6) print 'ready' print('got', io.read()) io.read()",
          WITH_MEMORY "s.lua");
    tmux_expect("^ready");
    tmux_expect("Now .*io.read");
    tmux_press("9");
    tmux_expect("waiting for 1 state to be walked");
    tmux_press("6 Enter x Enter Escape");
    tmux_expect("^got +x");
    tmux_expect("Enter Type");
    tmux_press("9");
    tmux_expect("HOLDER.*\n +kept +97[0-9] KiB ");
    tmux_expect_no("waiting for");
}
END_TEST

static const char leak[] = "local steady, cache = ('x'):rep(3e6), {}\n"
                           "local function remember(i)\n"
                           "  cache[i] = ('y'):rep(1000) .. i\n"
                           "end\n"
                           "remember(0) print 'ready' wait()\n"
                           "for i = 1, 1000 do remember(i) end\n"
                           "print 'grown' while os.clock() < 120 do spin() end";

START_TEST(second_look_shows_what_grew_and_its_line)
{
    watch(leak, WITH_MEMORY "s.lua");
    tmux_expect("^ready");
    tmux_press("9");
    tmux_expect("HOLDER.*\n +steady +2\\.86 MiB .* s.lua:6");
    write_file("go", "");
    tmux_expect("^grown");
    tmux_press("9");
    tmux_expect("GROWN");
    tmux_press("g");
    tmux_expect("▼GROWN.*\n ▸ cache .* \\+[0-9.]+ [KM]iB .* remember:8");
    tmux_press("Enter");
    tmux_expect(" 8 ┃ +cache\\[i\\]");
    tmux_press("H");
    tmux_expect(" from remember:8(.*\n)*.*FROM IT.*\n ▾ cache ");
    tmux_expect_no("steady");
}
END_TEST

/* The route of the walk-through. Most bytes are garbage or steady, and `make` has two callers. */
START_TEST(growth_leads_to_the_line_and_its_holder)
{
    watch(
        "local steady, Bus = ('x'):rep(3e6), { listeners = {} }\n"
        "local function make() return { 1, 2, 3, 4, 5, 6, 7, 8 } end\n"
        "local function churn() for _ = 1, 50 do make() end end\n"
        "local function leak() table.insert(Bus.listeners, (make())) end\n"
        "while os.clock() < 120 do for _ = 1, 20 do churn() leak() end spin() collectgarbage() end",
        WITH_MEMORY "s.lua");
    tmux_expect("Heap [0-9.]+ MiB .*RSS [0-9.]+ MiB");
    tmux_press("g");
    tmux_expect("▼GROWTH.*TREND\n.s.lua:7 +make .* (▁|▂|▃|▄|▅|▆|▇)+█+$");
    tmux_press("Enter");
    tmux_expect("CALLERS.*\n leak .* [KM]iB .*(100\\.0|99\\.[0-9])%\n churn ");
    tmux_press("Escape");
    tmux_expect("▼GROWTH");
    tmux_press("]");
    tmux_expect("ALLOC +LIVE +GROWTH(.*\n)*.*iB +[0-9.]+ [KM]iB +[0-9.]+ [KM]?i?B +7 ┃ local "
                "function make");
    tmux_press("H");
    tmux_expect(" from make:7(.*\n)*.*Bus.listeners\\[\\*\\] ");
}
END_TEST

START_TEST(saving_and_stopping_walk_first)
{
    watch(leak, "$LUATOP -d 0.05 -o end.holders.csv s.lua");
    tmux_expect("^ready");
    tmux_press("W now.holders.csv Enter");
    tmux_expect("wrote now.holders.csv");
    assert_contains(read_file("now.holders.csv"), "bytes\r\nsteady,1,30000");
    write_file("go", "");
    tmux_expect("^grown");
    tmux_press("q q");
    expect_status(128 + SIGTERM);
    assert_contains(read_file("end.holders.csv"), "\ncache,1002,");
}
END_TEST

/* Each worker ends once it has been through a collection. */
START_TEST(narrowed_screen_asks_only_its_states)
{
    write_file("job.lua", "local worker = ...\n"
                          "if not probe then\n"
                          "  collectgarbage 'stop'\n"
                          "  probe = setmetatable({ {} }, { __mode = 'v' })\n"
                          "  _G['only' .. worker] = ('x'):rep(1e6)\n"
                          "end\n"
                          "for _ = 1, 2e5 do end\n"
                          "return (not probe[1] or os.clock() > 120) and 'stop'");
    watch("", WITH_MEMORY "--exec '" BUILD_DIR "/tests/hosts/pool' 2 1 job.lua");
    tmux_expect(" 2 processes, 2 states ");
    tmux_press("7");
    tmux_expect("COMMAND.*\n.*job.lua.*\n.*job.lua");
    tmux_press("Home Enter");
    tmux_expect("Only process [0-9]+ ");
    tmux_press("9");
    tmux_expect("HOLDER.*\n +only[12] ");
    tmux_press("Escape");
    tmux_expect_no("Only process");
    tmux_expect_no("only[12] .*\n +only[12] ");
    tmux_press("9");
    tmux_expect("only[12] .*\n +only[12] ");
    tmux_press("7 Home Enter");
    tmux_expect("Only process [0-9]+ ");
    tmux_press("G");
    tmux_expect(" 1 state, 1 finished ");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, collection_reaches_a_loop_and_leaves_the_gc_stopped, 0,
                        LUA_VERSIONS);
    tcase_add_loop_test(tests, collection_waits_for_a_finalizer_to_end, 0, 2);
    tcase_add_test(tests, blocked_script_answers_when_it_wakes);
    tcase_add_test(tests, second_look_shows_what_grew_and_its_line);
    tcase_add_test(tests, growth_leads_to_the_line_and_its_holder);
    tcase_add_test(tests, saving_and_stopping_walk_first);
    tcase_add_test(tests, narrowed_screen_asks_only_its_states);
}
