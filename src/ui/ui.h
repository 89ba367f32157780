/*
 * ui.h - the interactive screen as a state machine: snapshots and keys go in, a canvas comes out.
 *
 * It knows no terminal, clock or process. What a key asks of those comes back as a request.
 */
#ifndef LUATOP_UI_UI_H
#define LUATOP_UI_UI_H

#include "export/export.h"
#include "ui/canvas.h"
#include "ui/input.h"
#include "ui/run.h"
#include "ui/scrollback.h"
#include "ui/track_set.h"

struct ui;

/* It takes over the snapshot, whatever the result. NULL when memory runs out. */
struct ui *ui_new(struct snapshot *snapshot, const struct column *sort, uint64_t delay_ns);
void ui_free(struct ui *ui);

/*
 * Adds the view of what changed from `base` to `now`, of which the ui has a copy, and opens it.
 * Both must outlive the ui. False when memory runs out.
 */
bool ui_compare(struct ui *ui, const struct snapshot *base, const struct snapshot *now);

/* If a profile lacks that clock, the screen says so and stays as it is. */
void ui_set_clock(struct ui *ui, enum profile_clock clock);

/* Takes over the snapshot of the next refresh; NULL says that memory ran out. */
void ui_update(struct ui *ui, struct snapshot *snapshot);

void ui_set_run(struct ui *ui, const struct run *run);
struct scrollback *ui_scrollback(struct ui *ui);

/* Shows a line until the next key; NULL takes it away unless it is an error. */
void ui_tell(struct ui *ui, bool is_error, const char *text);

void ui_draw(struct ui *ui, struct canvas *canvas);

/* Keys act on what was drawn last, so draw after every change and before the next key. */
enum request ui_input(struct ui *ui, struct input input);

bool ui_is_frozen(const struct ui *ui);
uint64_t ui_delay_ns(const struct ui *ui);

/* Those that the screen is narrowed to, or all. */
const struct track_set *ui_tracks(const struct ui *ui);

/*
 * All rows of what is on screen, in its order; valid until the next update or key. If the last key
 * asked for a saved profile, it has all tracks even while the screen is narrowed.
 */
struct report ui_report(const struct ui *ui);
const char *ui_path(const struct ui *ui);

#endif
