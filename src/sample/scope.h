/* scope.h - which processes of a run are sampled. */
#ifndef LUATOP_SAMPLE_SCOPE_H
#define LUATOP_SAMPLE_SCOPE_H

/* With the last two, a process that runs no Lua is never in the profile. */
enum sampler_scope {
    SAMPLER_ALL,
    SAMPLER_UNTRACED,   /* those that run Lua without the collector */
    SAMPLER_ONLY_COUNT, /* none, but those are counted as missed */
};

#endif
