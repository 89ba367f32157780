#include "session/heap_screen.h"

static bool is_in_set(const void *set, const struct track_summary *track)
{
    return track_set_has(set, track);
}

struct track_choice heap_screen_choice(const struct track_set *tracks)
{
    return (struct track_choice){ is_in_set, tracks };
}

const char *heap_screen_ask(struct refresh *refresh, enum request request)
{
    const enum heap_request kind =
        request == REQUEST_WALK ? HEAP_REQUEST_WALK : HEAP_REQUEST_COLLECTION;
    return session_ask(refresh->session, kind, heap_screen_choice(ui_tracks(refresh->ui)))
               ? NULL
               : "there is no Lua state alive to ask";
}

bool heap_screen_follow(struct refresh *refresh, const struct heap_status *before,
                        const struct heap_status *now, struct error *message)
{
    const bool has_collected = now->collections != before->collections;
    if (!refresh->is_final && (has_collected || now->stage == WALK_STAGE_BUILDING))
        refresh->due_ns = 0;
    if (now->failures != before->failures) {
        error_describe(message, EXIT_LUATOP_FAILED, "cannot walk the heap: %s", now->failure);
        return true;
    }
    error_describe(message, 0, "garbage collected");
    return has_collected && !now->waiting[HEAP_REQUEST_COLLECTION];
}
