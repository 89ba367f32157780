#include "ui/heap_keys.h"

#include <string.h>

static bool has_only_luajit(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->track_count; i++)
        if (strncmp(snapshot->tracks[i].lua, "LuaJIT", strlen("LuaJIT")) != 0)
            return false;
    return snapshot->track_count > 0;
}

const char *heap_keys_obstacle(const struct ui *ui)
{
    const struct snapshot *snapshot = ui->model.shown;
    if (snapshot->contents & CONTENT_MEMORY)
        return NULL;
    if (ui->run.state == RUN_SAVED)
        return "that key needs a profile made with --memory";
    if (has_only_luajit(snapshot))
        return "that key needs --memory, which does not work on LuaJIT";
    if (contents_are_only_sampled(snapshot->contents))
        return "that key needs --memory, which does not work with sampling";
    return "that key needs --memory";
}

void heap_keys_ask(struct ui *ui, int request)
{
    const char *obstacle = heap_keys_obstacle(ui);
    if (ui->run.state == RUN_SAVED)
        state_tell(ui, false, "this is a saved profile: there is no program to ask");
    else if (obstacle)
        state_tell(ui, false, "%s", obstacle);
    else if (!state_script_is_alive(ui))
        state_tell(ui, false, "the script has ended");
    else
        ui->request = (enum request)request;
    ui->frozen = ui->frozen && ui->request != REQUEST_WALK;
}

void heap_keys_draw_progress(const struct ui *ui, struct area *area)
{
    const struct heap_status *status = &ui->run.heap;
    if (!state_script_is_alive(ui) || !heap_status_is_busy(status))
        return;
    struct pen line = area_pen(area_take_bottom(area, 1), 0);
    const size_t collecting = status->waiting[HEAP_REQUEST_COLLECTION];
    const size_t states = collecting ? collecting : status->waiting[HEAP_REQUEST_WALK];
    char text[64];
    if (status->stage != WALK_STAGE_NONE) {
        heap_status_describe_stage(status, text, sizeof text);
        pen_format(&line, STYLE_WARNING, " %s", text);
        return;
    }
    pen_format(&line, STYLE_WARNING, " waiting for %s to %s",
               track_count_name(states, "state", "states").text,
               collecting ? "collect garbage" : "be walked");
    pen_text(&line, STYLE_FAINT, "; a blocked one answers when it wakes");
}
