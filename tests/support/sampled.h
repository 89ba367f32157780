/*
 * sampled.h - samples a process that the test has started, and reads what was found.
 *
 * A path is a stack's names, outermost first, joined by semicolons. Patterns are those of fnmatch,
 * or extended regular expressions if they start with ^.
 */
#ifndef LUATOP_TESTS_SAMPLED_H
#define LUATOP_TESTS_SAMPLED_H

#include "command.h"
#include "sample/sampler.h"

#define SAMPLED_HOST BUILD_DIR "/tests/sample/host"

/* Runs the code as s.lua, under the plain interpreter. */
pid_t start_script(const char *code);

/* Starts the host with these arguments, and waits until it is ready. */
pid_t start_host(const char *arguments);

struct sampler *start_sampling(pid_t pid);

/* Once there are that many samples with the path; it has passed snapshot_verify. */
const struct snapshot *await_samples(struct sampler *sampler, const char *pattern, uint64_t count);

/* Forgets all samples until the path has been seen, so that the program has got going. */
void skip_until(struct sampler *sampler, const char *pattern);

uint64_t count_samples(const struct snapshot *snapshot, const char *pattern);

/* Each path with its samples, a line each. */
const char *describe_samples(const struct snapshot *snapshot);

/* The tracks that are Lua states, and not a host in which none has run. */
size_t count_states(const struct snapshot *snapshot);

/* Each track, a line each. */
const char *describe_tracks(const struct snapshot *snapshot);

/* Asserts that the path has from `least` to `most` percent of the samples. */
void assert_share(const struct snapshot *snapshot, const char *pattern, unsigned least,
                  unsigned most);

/* A saved profile, which is valid until the next call. */
const struct snapshot *read_profile(const char *path);

/* Waits until a luatop can be sent signals. */
void await_start(pid_t luatop);

/* Asks luatop to write p.luatop until that shows such a stack. */
void await_stack(pid_t luatop, const char *pattern);

size_t rows_named(const struct snapshot *snapshot, const char *name);

/* The sum over the rows with this name. */
double seconds_in(const struct snapshot *snapshot, const char *name, enum metric metric);

#endif
