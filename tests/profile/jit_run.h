/* jit_run.h - a real profile that is given the samples and the aborts of a made-up LuaJIT run. */
#ifndef LUATOP_TESTS_PROFILE_JIT_RUN_H
#define LUATOP_TESTS_PROFILE_JIT_RUN_H

#include "profile/profile.h"

#define MS UINT64_C(1000000)

enum game_function {
    GAME_MAIN = FUNCTION_GC + 1,
    GAME_STEP,
    GAME_SPAWN,
    GAME_SLEEP,
};

/*
 * A sampled profile with the functions of game.lua, a track, and no samples yet. It writes that
 * file into the working directory, and lives until the process ends.
 */
struct profile *game_begin(void);

/*
 * Adds a second to the current track, in milliseconds:
 *
 *     <main>, interpreted at line 13                                10
 *         line 14: step, compiled at line 3                        500   as `step_code`
 *                  step, interpreted at line 2                      20
 *                      (jit compiler)                               30
 *         line 15: spawn, interpreted at lines 8 and 9         200 + 100
 *                      (garbage collector)                          40
 *         line 16: sleep, a C function that waits                  100
 */
void game_play(struct profile *profile, enum frame_code step_code);

/* The same after game_begin, with two reasons for aborts at line 8 and one in another file. */
struct profile *game_run(enum frame_code step_code);

void note_abort(struct profile *profile, const char *chunk, uint32_t function_line, uint32_t line,
                const char *reason, uint64_t count);

/* A verified snapshot, which lives until the process ends. */
struct snapshot *snapshot_of(struct profile *profile);

/* The same for one that was made otherwise. */
struct snapshot *kept(struct snapshot *snapshot);

#endif
