/*
 * profile.h - folds records into a profile, and takes snapshots of it.
 *
 * Records are untrusted. At the first that makes no sense, or when memory runs out, the profile
 * stops growing, keeps what it had, and says so in a notice. Not thread-safe.
 */
#ifndef LUATOP_PROFILE_PROFILE_H
#define LUATOP_PROFILE_PROFILE_H

#include "profile/catalog.h"
#include "profile/heap.h"
#include "trace/id_map.h"
#include "trace/time_attribution.h"

struct profile {
    struct time_attribution attribution;
    struct catalog catalog;
    struct id_map functions, sources;
    bool takes_code; /* the latest function is new, not one that an earlier state had */
    struct heap heap;
    unsigned contents; /* enum content */
    unsigned notices;
    uint32_t resets;
    uint64_t reset_at; /* a clock reading; 0 before the first */
    struct accumulator accumulator;
};

/* Its clock steps are nanoseconds until time attribution.rate is set. NULL when memory runs out. */
struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

/* Says what the records will hold besides calls. Call it before the first of them. */
void profile_set_contents(struct profile *profile, unsigned contents);

static inline bool profile_has_stopped(const struct profile *profile)
{
    return profile->notices & (NOTICE_DAMAGED | NOTICE_NO_MEMORY);
}

/*
 * Folds whole records from `count` words, until at least `enough` words are used. Returns how many
 * were: all of them once the profile has stopped.
 */
size_t decode_records(struct profile *profile, const uint32_t *words, size_t count, size_t enough);

/* The script was at the last record folded when the clock read `now`. */
void profile_tick(struct profile *profile, uint64_t now, enum activity activity);

void profile_reset(struct profile *profile);

/*
 * Valid for as long as the profile lives. The caller fills in the command, the start, the elapsed
 * time and the heap. NULL when memory runs out.
 */
struct snapshot *profile_snapshot(struct profile *profile, bool begin_lap);

#endif
