/* The sampler's reader of PUC Lua meets damaged and patched states. */
#include <fcntl.h>
#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"
#include "sample/fuzzing.h"
#include "support/sampled.h"
#include "support/suite.h"
#include "vm/identify.h"
#include "vm/states.h"

enum {
    SEEDS = 4
};

static const char script[] =
    "local fuzz = ...\n"
    "local t = {}\n"
    "function t:leaf(...) fuzz() end\n"
    "local function down(n) if n == 0 then t:leaf(1.5, 'x') else down(n - 1) end end\n"
    "local function inner() for _ in down, 2 do end end\n"
    "local function outer() local step = coroutine.wrap(inner) step() end\n"
    "assert(coroutine.resume(coroutine.create(pcall), outer))";
static const char true_path[] =
    "<main>;coroutine.resume;pcall;outer;coroutine.wrap closure;inner;down;down;down;t:leaf;fuzz";

static int fuzz(lua_State *L)
{
    (void)L;
    fuzzing_run(true_path, NULL);
    return 0;
}

START_TEST(corrupt_images_do_no_harm)
{
    fuzzing_seed((uint64_t)_i);
    lua_State *L = lua_newstate(fuzzing_allocate, NULL);
    luaL_openlibs(L);
    ck_assert_int_eq(luaL_loadstring(L, script), LUA_OK);
    lua_pushcfunction(L, fuzz);
    ck_assert_int_eq(lua_pcall(L, 1, 0, 0), LUA_OK);
}
END_TEST

static const struct vm_layout *layout(void)
{
    return vm_stock_layout(VM_LUA_5_4);
}

static enum vm_kind kind_at(const void *address, struct vm_layout *found)
{
    static struct memory_cache cache;
    cache.tid = getpid();
    memory_cache_forget(&cache);
    return vm_identify(&cache, (uintptr_t)address, found);
}

static int hang_with_broken_frames(lua_State *L)
{
    const uintptr_t caller = vm_word(vm_pointer(L, layout()->thread.frame), VM_FRAME_PREVIOUS);
    *(void **)(caller + VM_FRAME_PREVIOUS) = NULL;
    close(creat("broken", S_IRUSR));
    pause();
    return 0;
}

START_TEST(many_discarded_samples_are_reported)
{
    const pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        lua_State *L = luaL_newstate();
        luaL_loadstring(L, "(...)()");
        lua_pushcfunction(L, hang_with_broken_frames);
        _exit(lua_pcall(L, 1, 0, 0));
    }
    struct sampler *sampler = start_sampling(pid);
    WAIT_UNTIL(await_samples(sampler, "*", 0)->notices == NOTICE_MANY_DISCARDED);

    WAIT_UNTIL(exists("broken"));
    const pid_t luatop = start_command("exec $LUATOP -b -o p.txt -p %d", pid);
    WAIT_UNTIL(!strstr(read_file(text_of("/proc/%d/status", luatop)), "Threads:\t1\n"));
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && exists("p.txt") &&
               strstr(read_file("p.txt"), "over a tenth"));
    kill(luatop, SIGINT);
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, EXIT_LUATOP_FAILED);
    assert_contains(outcome.err, "a version or build that luatop cannot read");
}
END_TEST

static char **metamethod_names(lua_State *L)
{
    return (char **)(vm_word(L, layout()->thread.global) + layout()->global.metamethod_names);
}

/* A field added to Lua's strings, as in skynet, moves their characters by a word. */
START_TEST(field_added_to_strings_is_found)
{
    const size_t header = 16, rest = 24;
    lua_State *L = lua_newstate(fuzzing_allocate, NULL);
    char **names = metamethod_names(L);
    for (int i = 0; i < 2; i++) {
        char *patched = fuzzing_allocate(NULL, NULL, 0, header + sizeof(void *) + rest);
        memcpy(patched, names[i], header);
        memcpy(patched + header + sizeof(void *), names[i] + header, rest);
        names[i] = patched;
    }
    struct vm_layout found;
    ck_assert_int_eq(kind_at(L, &found), VM_KIND_SUPPORTED);
    ck_assert_int_eq(found.version, VM_LUA_5_4);
    char text[16];
    vm_read_string((struct vm){ &found, NULL }, (uintptr_t)names[1], text, sizeof text);
    ck_assert_str_eq(text, "__newindex");
}
END_TEST

static int look_with_moved_names(lua_State *L)
{
    struct vm_layout found;
    char **names = metamethod_names(L), *saved[4];
    ck_assert_int_eq(kind_at(L, &found), VM_KIND_SUPPORTED);
    memcpy(saved, names, sizeof saved);
    memcpy(names, (char *[]){ NULL, NULL, saved[0], saved[1] }, sizeof saved);
    lua_pushinteger(L, kind_at(L, &found));
    memcpy(names, saved, sizeof saved);
    return 1;
}

START_TEST(lua_with_another_global_state_is_refused)
{
    lua_State *L = lua_newstate(fuzzing_allocate, NULL);
    lua_pushcfunction(L, look_with_moved_names);
    lua_call(L, 0, 1);
    ck_assert_int_eq(lua_tointeger(L, -1), VM_KIND_OTHER);
}
END_TEST

/* Its bytes say "thread", and it points to a real global state, as a string's may by chance. */
START_TEST(object_that_resembles_a_thread_is_no_other_lua)
{
    uintptr_t *object = fuzzing_allocate(NULL, NULL, 0, VM_LARGEST_THREAD);
    const lua_State *thread = lua_newstate(fuzzing_allocate, NULL);
    object[1] = VM_THREAD;
    object[4] = vm_word(thread, layout()->thread.global);
    struct vm_layout found;
    ck_assert_int_eq(kind_at(object, &found), VM_KIND_NONE);
    ck_assert_int_eq(kind_at(thread, &found), VM_KIND_SUPPORTED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, corrupt_images_do_no_harm, 0, SEEDS);
    tcase_add_test(tests, many_discarded_samples_are_reported);
    tcase_add_test(tests, field_added_to_strings_is_found);
    tcase_add_test(tests, lua_with_another_global_state_is_refused);
    tcase_add_test(tests, object_that_resembles_a_thread_is_no_other_lua);
}
