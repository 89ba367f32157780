#include "profile/jit_run.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/array.h"
#include "support/digest.h"
#include "support/suite.h"

static const char game_text[] = "local function step(world)\n"
                                "  for _, body in ipairs(world) do\n"
                                "    body.x = body.x + body.speed\n"
                                "  end\n"
                                "end\n"
                                "local function spawn(world)\n"
                                "  for i = 1, 100 do\n"
                                "    local think = function() return i end\n"
                                "    world[i] = Body.new(think)\n"
                                "  end\n"
                                "end\n"
                                "local world = {}\n"
                                "while true do\n"
                                "  step(world)\n"
                                "  spawn(world)\n"
                                "  sleep(0.001)\n"
                                "end\n";

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){ text, strlen(text) };
}

static uint32_t add_game_source(struct profile *profile)
{
    struct source_description source = { .key = 1,
                                         .name = bytes_of("@game.lua"),
                                         .path = "game.lua" };
    FILE *file = fopen(source.path, "w");
    struct stat status;
    ck_assert(file && fputs(game_text, file) >= 0 && fclose(file) == 0 &&
              stat(source.path, &status) == 0);
    source.version = source_file_version(&status);
    return profile_add_source(profile, &source);
}

struct profile *game_begin(void)
{
    static struct profile profiles[4];
    static size_t count;
    ck_assert_uint_lt(count, ARRAY_LENGTH(profiles));
    struct profile *profile = &profiles[count++];
    ck_assert(profile_init(profile, CONTENT_SAMPLES | CONTENT_WAITING | CONTENT_CALL_SITES));
    profile->run.command = "luajit game.lua";
    const uint32_t source = add_game_source(profile);
    const struct function_description functions[] = {
        { .key = GAME_MAIN, .source = source },
        { .key = GAME_STEP,
          .source = source,
          .extent = { .line = 1, .last_line = 5 },
          .name = bytes_of("step") },
        { .key = GAME_SPAWN,
          .source = source,
          .extent = { .line = 6, .last_line = 11 },
          .name = bytes_of("spawn") },
        { .key = GAME_SLEEP, .source = PROFILE_C_SOURCE, .name = bytes_of("sleep") },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(functions); i++)
        ck_assert_uint_eq(profile_add_function(profile, &functions[i]), functions[i].key);
    profile_switch(profile, profile_add_track(profile));
    return profile;
}

void game_play(struct profile *profile, enum frame_code step_code)
{
    const struct sample_frame compiler = { .function = profile_jit_function(profile) };
    const struct sample_frame gc = { .function = FUNCTION_GC };
    const enum frame_code interpreted = FRAME_CODE_INTERPRETED;
    const struct {
        uint32_t ms, main_line;
        struct sample_frame callee, top;
    } samples[] = {
        { .ms = 10, 13 },
        { .ms = 500, 14, { GAME_STEP, 3, step_code } },
        { .ms = 20, 14, { GAME_STEP, 2, interpreted } },
        { .ms = 30, 14, { .function = GAME_STEP }, compiler },
        { .ms = 200, 15, { GAME_SPAWN, 8, interpreted } },
        { .ms = 100, 15, { GAME_SPAWN, 9, interpreted } },
        { .ms = 40, 15, { .function = GAME_SPAWN }, gc },
        { .ms = 100, 16, { .function = GAME_SLEEP } },
    };
    profile->contents |= CONTENT_JIT;
    for (size_t i = 0; i < ARRAY_LENGTH(samples); i++) {
        const struct sample_frame stack[] = { { GAME_MAIN, samples[i].main_line, interpreted },
                                              samples[i].callee,
                                              samples[i].top };
        const size_t depth = stack[2].function ? 3 : stack[1].function ? 2 : 1;
        const uint64_t ns = samples[i].ms * MS;
        const struct duration time = { ns, stack[1].function == GAME_SLEEP ? ns : 0 };
        profile_add_sample(profile, stack, depth, time, samples[i].ms / 2);
    }
    profile->run.elapsed_ns += 1000 * MS;
    profile->run.cpu_ns += 900 * MS;
    profile->run.is_running = false;
}

void note_abort(struct profile *profile, const char *chunk, uint32_t function_line, uint32_t line,
                const char *reason, uint64_t count)
{
    profile_note_abort(profile, &(struct abort_description){ bytes_of(chunk), function_line, line,
                                                             bytes_of(reason), count });
}

struct profile *game_run(enum frame_code step_code)
{
    struct profile *profile = game_begin();
    note_abort(profile, "@lib.lua", 3, 4, "=1+1, \"quoted\" \033[2J", 50);
    note_abort(profile, "@game.lua", 6, 8, "blacklisted", 1);
    note_abort(profile, "@game.lua", 6, 8, "NYI: bytecode FNEW", 10);
    note_abort(profile, "@game.lua", 6, 8, "NYI: bytecode FNEW", 2);
    game_play(profile, step_code);
    return profile;
}

struct snapshot *kept(struct snapshot *snapshot)
{
    /* Without `volatile` the stores would go, and a leak checker would miss the snapshots. */
    static struct snapshot *volatile snapshots[32];
    static size_t count;
    assert_verified(snapshot);
    ck_assert_uint_lt(count, ARRAY_LENGTH(snapshots));
    snapshots[count++] = snapshot;
    return snapshot;
}

struct snapshot *snapshot_of(struct profile *profile)
{
    return kept(profile_snapshot(profile, false));
}
