/*
 * The sampler reads this very process, from inside a Lua call, while the state's memory is damaged
 * in seeded ways. It must end, stay within its own memory and keep the profile sound.
 */
#include <fcntl.h>
#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"
#include "profile/verify.h"
#include "sample/stack_reader.h"
#include "support/sampled.h"
#include "support/seeded.h"
#include "support/suite.h"
#include "vm/identify.h"

enum {
    ARENA_BYTES = 1 << 18,
    SEEDS = 4,
    IMAGES = 1500,
    IMAGES_PER_PROFILE = 3, /* a new one must name every function again */
    MOST_BLOWS = 24,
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

static alignas(MEMORY_CACHE_BLOCK_BYTES) unsigned char arena[ARENA_BYTES];
static unsigned char intact[ARENA_BYTES];
static size_t arena_used;
static uint64_t random_state;

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    (void)context;
    if (size == 0 || arena_used + size > ARENA_BYTES)
        return NULL;
    void *fresh = arena + arena_used;
    arena_used += (size + 7) & ~(size_t)7;
    return block ? memcpy(fresh, block, old_size < size ? old_size : size) : fresh;
}

static uint64_t *random_word(void)
{
    return (uint64_t *)arena + random_below(&random_state, arena_used / sizeof(uint64_t));
}

static void strike(void)
{
    static const uint64_t extremes[] = { 0,          1,         INT32_MAX,
                                         UINT32_MAX, INT64_MAX, UINT64_MAX - 7,
                                         UINT64_MAX };
    /* The frames and threads were made last. */
    uint64_t *word = random_word(), *other = random_word();
    word = word > other ? word : other;
    switch (random_below(&random_state, 6)) {
    case 0:
        *word ^= UINT64_C(1) << random_below(&random_state, 64);
        break;
    case 1:
        *word = extremes[random_below(&random_state, sizeof extremes / sizeof *extremes)];
        break;
    case 2:
        *word = (uintptr_t)random_word();
        break;
    case 3:
        *word = (uintptr_t)(word - random_below(&random_state, 4)); /* often a cycle */
        break;
    case 4:
        *word = *random_word();
        break;
    default:
        ((unsigned char *)word)[random_below(&random_state, sizeof *word)] =
            (unsigned char)random_below(&random_state, 256);
    }
}

struct reader {
    struct stack_reader *reader;
    struct profile *profile;
    struct function_ids ids;
};

static void open_reader(struct reader *reader, const struct task *task)
{
    reader->reader = stack_reader_create(task);
    reader->profile = calloc(1, sizeof *reader->profile);
    ck_assert(reader->reader && reader->profile && profile_init(reader->profile, CONTENT_SAMPLES) &&
              function_ids_init(&reader->ids, reader->profile, false));
    profile_switch(reader->profile, profile_add_track(reader->profile));
    function_ids_begin_process(&reader->ids, getpid());
}

static bool take_sample(struct reader *reader)
{
    const bool is_split = random_below(&random_state, 2);
    enum walk_result result = stack_reader_read(reader->reader, false, is_split);
    if (result == WALK_WHOLE)
        result = stack_reader_identify(reader->reader, &reader->ids);
    ck_assert_int_ne(result, WALK_NO_MEMORY);
    if (result == WALK_TORN || stack_reader_finish_search(reader->reader))
        return false;
    profile_add_sample(reader->profile, reader->reader->stack, reader->reader->depth,
                       (struct duration){ 1000, 0 }, 1);
    return true;
}

/* Returns how many of its samples found the true stack. */
static uint64_t close_reader(struct reader *reader)
{
    struct snapshot *snapshot = profile_snapshot(reader->profile, false);
    const char *fault;
    ck_assert(snapshot && snapshot_verify(snapshot, &fault));
    ck_assert_msg(!fault, "%s", fault);
    ck_assert_uint_eq(snapshot->notices, 0);
    const uint64_t right = count_samples(snapshot, true_path);
    snapshot_free(snapshot);
    function_ids_free(&reader->ids);
    profile_free(reader->profile);
    free(reader->profile);
    stack_reader_destroy(reader->reader);
    return right;
}

static unsigned images_torn, images_right;

static int fuzz(lua_State *L)
{
    (void)L;
    struct tasks tasks = { 0 };
    ck_assert(tasks_update(&tasks, getpid()));
    struct task task = *tasks_find(&tasks, getpid());
    tasks_free(&tasks);
    task.stack.low =
        (uintptr_t)__builtin_frame_address(0); /* the reader's own frames hold copies */

    struct reader reader;
    open_reader(&reader, &task);
    ck_assert(take_sample(&reader));
    ck_assert_uint_eq(close_reader(&reader), 1);

    memcpy(intact, arena, arena_used);
    for (int image = 0; image < IMAGES; image += IMAGES_PER_PROFILE) {
        open_reader(&reader, &task);
        for (int i = 0; i < IMAGES_PER_PROFILE; i++) {
            for (uint32_t blows = 1 + random_below(&random_state, MOST_BLOWS) *
                                          random_below(&random_state, MOST_BLOWS);
                 blows > 0; blows--)
                strike();
            images_torn += !take_sample(&reader);
            memcpy(arena, intact, arena_used);
        }
        images_right += (unsigned)close_reader(&reader);
    }
    return 0;
}

START_TEST(corrupt_images_do_no_harm)
{
    random_state = (uint64_t)_i;
    lua_State *L = lua_newstate(allocate, NULL);
    luaL_openlibs(L);
    ck_assert_int_eq(luaL_loadstring(L, script), LUA_OK);
    lua_pushcfunction(L, fuzz);
    ck_assert_int_eq(lua_pcall(L, 1, 0, 0), LUA_OK);
    /* The damage must be neither too light nor too heavy to test anything. */
    ck_assert_uint_gt(images_torn, IMAGES / 20);
    ck_assert_uint_gt(images_right, IMAGES / 20);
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
    lua_State *L = lua_newstate(allocate, NULL);
    char **names = metamethod_names(L);
    for (int i = 0; i < 2; i++) {
        char *patched = allocate(NULL, NULL, 0, header + sizeof(void *) + rest);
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
    lua_State *L = lua_newstate(allocate, NULL);
    lua_pushcfunction(L, look_with_moved_names);
    lua_call(L, 0, 1);
    ck_assert_int_eq(lua_tointeger(L, -1), VM_KIND_OTHER);
}
END_TEST

/* Its bytes say "thread", and it points to a real global state, as a string's may by chance. */
START_TEST(object_that_resembles_a_thread_is_no_other_lua)
{
    uintptr_t *object = allocate(NULL, NULL, 0, VM_LARGEST_THREAD);
    const lua_State *thread = lua_newstate(allocate, NULL);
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
