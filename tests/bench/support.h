/* support.h - times commands for the benchmarks. Any failure ends the program with a message. */
#ifndef LUATOP_BENCH_SUPPORT_H
#define LUATOP_BENCH_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>

#define BENCH_DIR SOURCE_DIR "/tests/bench"
#define BENCH_LUATOP "'" BUILD_DIR "/luatop'"

enum {
    BENCH_WORKLOADS = 8
};

/* Each is BENCH_DIR/workloads/NAME.lua. */
extern const char *const bench_workloads[BENCH_WORKLOADS];

/* In a command, after bench_choose_lua: the interpreter, and luatop with that interpreter. */
#define BENCH_LUA "\"$LUA\""
#define BENCH_LUATOP_ON_LUA BENCH_LUATOP " --lua " BENCH_LUA

/* Finds the version of Lua that $BENCH_LUA names, such as 5.1, or else 5.4. Returns the version. */
const char *bench_choose_lua(void);

/* Whether the libraries that a script needs exist for that version, by the script's bare name. */
bool bench_can_run(const char *script);

enum bench_flag {
    BENCH_ONE_CORE = 1 << 0,
    /* On a terminal. The time ends when the command writes to descriptor 3; then it is sent q. */
    BENCH_SCREEN = 1 << 1,
};

/* Runs a shell command to its end, without its standard output, and returns wall seconds. */
double bench_time(unsigned flags, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Runs a shell command and returns its standard output, to be freed by the caller. */
char *bench_output(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void bench_fail(const char *what);

struct bench_part {
    const char *name;
    void (*measure)(void);
};

/* Runs the parts that are named in a list that ends with NULL; all if it is empty. */
void bench_run_parts(const struct bench_part parts[], size_t count, char *const names[]);

/* It sorts the values. */
double bench_median(double values[], size_t count);

/* Between these two, a loop keeps each processor busy. */
void bench_start_load(void);
void bench_stop_load(void);

/* A phase's time, from what a program like phases.lua prints; from a CSV profile of it. */
double bench_true_seconds(const char *output, const char *phase);
double bench_profiled_seconds(const char *csv, const char *phase);

/* The phases of phases.lua. */
enum {
    BENCH_PHASES = 5
};

struct bench_shares {
    double percent[BENCH_PHASES];
};

extern const char *const bench_phases[BENCH_PHASES];

/* From what phases.lua prints. */
struct bench_shares bench_true_shares(const char *output);

/* From the inclusive costs in a CSV profile. */
struct bench_shares bench_profiled_shares(const char *csv);

/* The largest gap, in percentage points. */
double bench_share_error(struct bench_shares a, struct bench_shares b);

#endif
