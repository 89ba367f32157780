#include "analysis/merge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/sum.h"
#include "base/text.h"
#include "profile/verify.h"

enum {
    LONGEST_COMMANDS = 200, /* no further command is appended to a list this long */
};

struct merge {
    struct sum sum;
    uint32_t run_count, runs_before; /* the second, before the profile that is being added */
    bool has_run;                    /* anything, in any profile */
    struct map commands;
    char command[SNAPSHOT_FILE_SIZE];
};

static void number_track(void *context, struct track_summary *track)
{
    struct merge *merge = context;
    track->id = (uint32_t)merge->sum.snapshot->track_count + 1;
    track->run = merge->runs_before + MAX(track->run, 1);
    merge->run_count = MAX(merge->run_count, track->run);
}

/* Lists the different commands with " + " between them, as far as that stays readable. */
static bool add_command(struct merge *merge, const char *command)
{
    static const char more[] = " + ...";
    const size_t count = merge->commands.count, used = strlen(merge->command);
    uint32_t number;
    if (!map_number(&merge->commands, hash_text(command), &number))
        return false;
    const char *end = merge->command + used - MIN(used, strlen(more));
    if (number < count || strcmp(end, more) == 0)
        return true;
    char joined[sizeof merge->command + LONGEST_COMMANDS];
    const bool has_room = !used || used + strlen(command) < LONGEST_COMMANDS;
    snprintf(joined, sizeof joined, "%s%s%s", merge->command,
             !has_room ? more
             : used    ? " + "
                       : "",
             has_room ? command : "");
    text_clean(merge->command, sizeof merge->command, joined, strlen(joined));
    return true;
}

struct merge *merge_new(void)
{
    struct merge *merge = calloc(1, sizeof *merge);
    if (!merge || !sum_init(&merge->sum)) {
        merge_free(merge);
        return NULL;
    }
    merge->sum.snapshot->command = merge->command;
    return merge;
}

bool merge_add(struct merge *merge, const struct snapshot *profile, struct error *error)
{
    struct sum *sum = &merge->sum;
    const bool has_run = profile->total_ns || profile->calls;
    if (!merge->has_run)
        sum->contents = (struct sum_contents){ 0 };
    if (!merge->has_run || has_run)
        sum_note_contents(&sum->contents, profile->contents);
    merge->has_run |= has_run;
    merge->runs_before = merge->run_count++;
    sum->snapshot->elapsed_ns += MIN(profile->elapsed_ns, UINT64_MAX - sum->snapshot->elapsed_ns);
    struct sum_part part = { 0 };
    const bool added =
        sum_add(sum, &part, profile, number_track, merge) && add_command(merge, profile->command);
    sum_part_free(&part);
    return added || error_no_memory(error);
}

struct snapshot *merge_finish(struct merge *merge, struct error *error)
{
    struct snapshot *all = merge->sum.snapshot;
    all->notices &= merge->has_run ? ~(unsigned)NOTICE_NO_LUA : ~0U;
    const char *fault = NULL;
    if (!sum_finish(&merge->sum, all) || !snapshot_verify(all, &fault) || fault) {
        error_describe(error, EXIT_LUATOP_FAILED, "cannot add up the profiles: %s",
                       fault ? fault : "out of memory");
        return NULL;
    }
    merge->sum.snapshot = NULL;
    return all;
}

void merge_free(struct merge *merge)
{
    if (!merge)
        return;
    sum_free(&merge->sum);
    map_free(&merge->commands);
    free(merge);
}
