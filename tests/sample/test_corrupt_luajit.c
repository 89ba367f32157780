/* The sampler's reader of LuaJIT meets damaged states, wrong registers and builds of other forms.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sample/access.h"
#include "sample/fuzzing.h"
#include "support/luas.h"
#include "support/sampled.h"
#include "support/seeded.h"
#include "support/suite.h"
#include "vm/identify.h"
#include "vm/versions/luajit.h"

enum {
    SEEDS = 3,
    READINGS_WITH_REGISTERS = 4, /* of each image */
};

/* With the JIT on, the last call is made from a trace in which `leaf` is inlined. */
static const char script[] =
    "local ffi = require 'ffi' ffi.cdef 'void fuzz_luajit(int);'\n"
    "local t = setmetatable({}, { __index = function(_, i) ffi.C.fuzz_luajit(i) end })\n"
    "local function leaf(i, ...) return 1 + (t[i] or 0) end\n"
    "local function loop() for i = 1, 300 do leaf(i, 'x') end end\n"
    "local function down(n) if n == 0 then loop() else down(n - 1) end end\n"
    "local function outer() local step = coroutine.wrap(down) step(2) end\n"
    "assert(coroutine.resume(coroutine.create(pcall), outer))";

#define CALLERS "<main>;coroutine.resume;pcall;outer;coroutine.wrap closure;down;down;down;loop;"

static const char *true_path;

/* A value that some register might have held: a place in either stack, in code, or anything. */
static uintptr_t draw_register(const struct walk *walk, uint64_t *random)
{
    const struct walk_frame *frame = walk->depth > 0
                                         ? &walk->frames[random_below(random, walk->depth)]
                                         : &(struct walk_frame){ 0 };
    const struct luajit_traces *traces = &walk->luajit.traces;
    const uintptr_t near[] = { frame->base,
                               frame->next_instruction,
                               walk->innermost.handler,
                               walk->innermost.address,
                               traces->count > 0 ? traces->items[0].code.low + 64 : 0,
                               *random };
    const uintptr_t value = near[random_below(random, sizeof near / sizeof *near)];
    return random_below(random, 2) ? value : value + 4 * (uintptr_t)random_below(random, 32) - 64;
}

/* A process cannot stop itself, so the walk is given its registers here. */
static void read_with_registers(struct stack_reader *reader, struct function_ids *ids,
                                uint64_t *random)
{
    struct walk *walk = &reader->walk;
    struct lua_thread running[MOST_HINTED];
    const size_t count = find_states_by_hints(&reader->hints, &reader->cache, running);
    for (int i = 0; i < READINGS_WITH_REGISTERS; i++) {
        const struct registers registers = {
            draw_register(walk, random), draw_register(walk, random), draw_register(walk, random),
            draw_register(walk, random), draw_register(walk, random)
        };
        int32_t *state =
            count > 0 && running[0].global == reader->hints.main_threads[0] + LUAJIT_THREAD_SIZE
                ? (int32_t *)(running[0].global + LUAJIT_STATE)
                : NULL;
        if (state && i == READINGS_WITH_REGISTERS / 2 && *state == LUAJIT_IN_C)
            *state = LUAJIT_IN_INTERPRETER;
        memory_cache_forget(&reader->cache);
        walk->luajit.registers = &registers;
        enum walk_result result =
            walk_stack(walk, &reader->cache, reader->hints.stack, running, count);
        walk->luajit.registers = NULL;
        if (result == WALK_WHOLE)
            result = stack_reader_identify(reader, ids);
        ck_assert_int_ne(result, WALK_NO_MEMORY);
    }
}

void fuzz_luajit(int round);

void fuzz_luajit(int round)
{
    if (round == 300)
        fuzzing_run(true_path, read_with_registers);
}

static void *function_of(void *library, const char *name)
{
    void *function = dlsym(library, name);
    ck_assert_ptr_nonnull(function);
    return function;
}

START_TEST(corrupt_images_do_no_harm)
{
    luas_use(LUA_JIT);
    const char *libs = luas_libs(LUA_JIT);
    void *library = dlopen(text_of("%.*s", (int)strcspn(libs, " \n"), libs), RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    void *(*new_state)(__typeof__(fuzzing_allocate) *, void *);
    void (*open_libraries)(void *);
    int (*load)(void *, const char *), (*call)(void *, int, int, int);
    *(void **)&new_state = function_of(library, "lua_newstate");
    *(void **)&open_libraries = function_of(library, "luaL_openlibs");
    *(void **)&load = function_of(library, "luaL_loadstring");
    *(void **)&call = function_of(library, "lua_pcall");

    const bool is_compiled = _i % 2;
    true_path =
        is_compiled
            ? "<main>;coroutine.resume;pcall;outer;coroutine.wrap closure;down;down;down;loop"
            : CALLERS "leaf;__index;fuzz_luajit";
    fuzzing_seed((uint64_t)_i);
    void *state = new_state(fuzzing_allocate, NULL);
    open_libraries(state);
    ck_assert_int_eq(load(state, text_of("jit.%s() %s", is_compiled ? "on" : "off", script)), 0);
    ck_assert_int_eq(call(state, 0, 0, 0), 0);
}
END_TEST

/* Without GC64 every reference has 32 bits, and the global state follows the main thread. */
START_TEST(build_without_gc64_is_named)
{
#ifdef MAP_32BIT
    uint32_t *words =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    ck_assert_ptr_ne(words, MAP_FAILED);
    static struct memory_cache cache;
    struct vm_layout layout;
    cache.tid = getpid();
    words[1] = LUAJIT_THREAD << 8;
    words[2] = (uint32_t)(uintptr_t)&words[16];
    memory_cache_forget(&cache);
    ck_assert_int_eq(vm_identify(&cache, (uintptr_t)words, &layout), VM_KIND_NONE);
    words[100] = (uint32_t)(uintptr_t)&words[800];
    memcpy(&words[805], "__newindex", sizeof "__newindex");
    memory_cache_forget(&cache);
    const enum vm_kind kind = vm_identify(&cache, (uintptr_t)words, &layout);
    ck_assert(vm_is_unreadable(kind));
    struct error error;
    access_refuse_lua("tarantool", kind, &error);
    ck_assert_str_eq(error.text, "cannot profile the Lua in tarantool: it is a LuaJIT built "
                                 "without GC64, which luatop cannot read");
#else
    skip_unless(false, "needs memory with 32-bit addresses");
#endif
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, corrupt_images_do_no_harm, 0, 2 * SEEDS);
    tcase_add_test(tests, build_without_gc64_is_named);
}
