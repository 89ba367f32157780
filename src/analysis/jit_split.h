/* jit_split.h - divides the time of a profile with CONTENT_JIT by what LuaJIT was doing. */
#ifndef LUATOP_ANALYSIS_JIT_SPLIT_H
#define LUATOP_ANALYSIS_JIT_SPLIT_H

#include "profile/snapshot.h"

enum jit_part {
    JIT_PART_COMPILED,
    JIT_PART_INTERPRETED,
    JIT_PART_COMPILER,
    JIT_PART_GC,    /* without finalizers, which are code like any other */
    JIT_PART_OTHER, /* C functions, the host, waiting and other Luas */
    JIT_PART_COUNT,
};

extern const char *const jit_part_titles[JIT_PART_COUNT];

/* The parts add up to total_ns. */
struct jit_split {
    uint64_t ns[JIT_PART_COUNT];
};

struct jit_split jit_split_find(const struct snapshot *snapshot);

#endif
