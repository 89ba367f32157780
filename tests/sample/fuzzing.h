/*
 * fuzzing.h - has the sampler read this very process, from inside a Lua call, while the state's
 * memory is damaged in seeded ways. It must end, stay within its own memory and keep the profile
 * sound.
 */
#ifndef LUATOP_TESTS_FUZZING_H
#define LUATOP_TESTS_FUZZING_H

#include "sample/stack_reader.h"

void fuzzing_seed(uint64_t seed);

/* The allocator for the state. What it gives out is what is damaged. */
void *fuzzing_allocate(void *context, void *block, size_t old_size, size_t size);

/* A further reading of a damaged image, after the usual one. */
typedef void fuzzing_extra(struct stack_reader *reader, struct function_ids *ids, uint64_t *random);

/* `true_path` is the stack that calls this. `extra` may be NULL. */
void fuzzing_run(const char *true_path, fuzzing_extra *extra);

#endif
