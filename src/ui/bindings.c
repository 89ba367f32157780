/* Handlers change the state or leave a request, and never draw. */
#include "ui/bindings.h"

#include "analysis/line_tables.h"
#include "base/array.h"
#include "ui/heap_keys.h"
#include "ui/hot_lines.h"
#include "ui/prompt.h"
#include "ui/view.h"
#include "ui/views/holders.h"

/* On a narrower screen the key bar has room only for the keys that matter to this profile. */
enum {
    ALL_LABELS_LEAST_WIDTH = 110
};

static void request(struct ui *ui, int wanted)
{
    ui->request = (enum request)wanted;
}

static void prompt(struct ui *ui, int kind)
{
    prompt_open(ui, (enum prompt)kind);
}

static void move(struct ui *ui, int motion)
{
    view_move(ui, (enum motion)motion);
}

static void enter(struct ui *ui, int unused)
{
    (void)unused;
    if (views[ui->view]->enter)
        views[ui->view]->enter(ui);
}

static void back(struct ui *ui, int unused)
{
    (void)unused;
    const enum view_id home = view_exists(ui, VIEW_CHANGES) ? VIEW_CHANGES : VIEW_FUNCTIONS;
    if (views[ui->view]->back && views[ui->view]->back(ui))
        return;
    if (ui->view != ui->tab)
        view_open(ui, ui->view == VIEW_HELP ? ui->under_help : ui->tab);
    else if (ui->model.call)
        view_open(ui, VIEW_SLOW);
    else if (*ui->model.filter)
        model_set_filter(&ui->model, "");
    else if (model_is_narrowed(&ui->model))
        model_narrow(&ui->model, &(struct track_set){ .kind = TRACK_SET_ALL });
    else if (ui->view != home)
        view_open(ui, home);
    else
        ui->model.chosen = ui->model.node = NO_FUNCTION;
}

/* The key that opened an overlay also closes it. */
static void open_view(struct ui *ui, int view)
{
    if (views[view]->is_overlay && ui->view == (enum view_id)view) {
        back(ui, 0);
    } else if (views[view]->reopen && ui->view == (enum view_id)view) {
        views[view]->reopen(ui);
    } else {
        view_open(ui, (enum view_id)view);
        if (views[view]->open)
            views[view]->open(ui);
    }
}

static void next_tab(struct ui *ui, int step)
{
    int tab = (int)ui->tab;
    do
        tab = (tab + VIEW_COUNT + step) % VIEW_COUNT;
    while (!view_has_tab(ui, (enum view_id)tab));
    view_open(ui, (enum view_id)tab);
}

/* A sort key that the open view declines sorts the table, and opens it. */
static void sort_table(struct ui *ui, const struct column *column)
{
    model_sort(&ui->model, column);
    view_open(ui, ui->tab == VIEW_CHANGES ? VIEW_CHANGES : VIEW_FUNCTIONS);
}

static void sort(struct ui *ui, int column)
{
    if (!views[ui->view]->sort || !views[ui->view]->sort(ui, &columns[column], 0))
        sort_table(ui, &columns[column]);
}

static void sort_next(struct ui *ui, int step)
{
    if (views[ui->view]->sort && views[ui->view]->sort(ui, NULL, step))
        return;
    const struct column *column = ui->model.sort;
    do
        column = &columns[(column - columns + COLUMN_COUNT + step) % COLUMN_COUNT];
    while (!state_has_column(ui, column));
    sort_table(ui, column);
}

static void toggle_recent(struct ui *ui, int unused)
{
    (void)unused;
    model_show_recent(&ui->model, !ui->model.recent);
}

static void toggle_clock(struct ui *ui, int unused)
{
    (void)unused;
    state_set_clock(ui,
                    ui->model.clock == PROFILE_CLOCK_CPU ? PROFILE_CLOCK_WALL : PROFILE_CLOCK_CPU);
}

static void toggle_freeze(struct ui *ui, int unused)
{
    (void)unused;
    ui->frozen = !ui->frozen;
}

static void change_delay(struct ui *ui, int step)
{
    static const uint64_t delays_ms[] = { 50, 100, 250, 500, 1000, 2000, 5000, 10000 };
    const size_t count = ARRAY_LENGTH(delays_ms);
    for (size_t i = 0; i < count; i++) {
        const uint64_t delay_ns = delays_ms[step > 0 ? i : count - 1 - i] * 1000000;
        if (step > 0 ? delay_ns > ui->delay_ns : delay_ns < ui->delay_ns) {
            ui->delay_ns = delay_ns;
            break;
        }
    }
    state_tell(ui, false, "refresh every %s", units_format(UNIT_TIME, ui->delay_ns).text);
}

static void quit(struct ui *ui, int unused)
{
    (void)unused;
    if (ui->view == VIEW_HELP)
        back(ui, 0);
    else if (state_script_is_alive(ui) && !ui->run.attached)
        prompt_open(ui, PROMPT_QUIT);
    else
        ui->request = REQUEST_QUIT;
}

static void interrupt(struct ui *ui, int unused)
{
    (void)unused;
    ui->request = state_script_is_alive(ui) && !ui->run.attached ? REQUEST_INTERRUPT : REQUEST_QUIT;
}

/* clang-format off */
const struct binding bindings[] = {
    { { '?', INPUT_F1 }, open_view, VIEW_HELP, .label = "Help", .help = "this help" },
    { { 'q' }, quit, .label = "Quit", .help = "quit; asks first while the script runs" },
    { { INPUT_ENTER }, enter, .help = "callers; fold; zoom; narrow; open a call; type" },
    { { INPUT_ESCAPE }, back, .help = "go back; clear the filter; widen to all states" },
    { { '/' }, prompt, PROMPT_FILTER, .label = "Filter", .help = "filter by name or file" },
    { { '>' }, sort_next, +1, .label = "Sort", .help = "sort by the next or previous column" },
    { { '<' }, sort_next, .argument = -1 },
    { { 'e' }, sort, COLUMN_EXCL, .help = "sort by exclusive, inclusive time; again to reverse" },
    { { 'i' }, sort, .argument = COLUMN_INCL },
    { { 'E' }, sort, COLUMN_AVG_EXCL, .help = "sort by average exclusive, inclusive time" },
    { { 'I' }, sort, .argument = COLUMN_AVG_INCL },
    { { 'c' }, sort, COLUMN_CALLS, .help = "sort by calls, longest call" },
    { { 'm' }, sort, .argument = COLUMN_MAX },
    { { 'T' }, sort, COLUMN_ELAPSED, .help = "sort by average, median, p99 of elapsed time" },
    { { 'M' }, sort, .argument = COLUMN_P50 },
    { { '%' }, sort, .argument = COLUMN_P99 },
    { { 'J' }, sort, COLUMN_INTERPRETED, .label = "Interp",
      .help = "sort or weigh by interpreted, compiled time" },
    { { 'K' }, sort, .argument = COLUMN_COMPILED },
    { { 'n' }, sort, COLUMN_NAME, .help = "sort by name" },
    { { 'a' }, sort, COLUMN_ALLOC, .label = "Alloc",
      .help = "sort or weigh by bytes, allocations, live bytes" },
    { { 'A' }, sort, .argument = COLUMN_ALLOCS },
    { { 'L' }, sort, COLUMN_LIVE, .label = "Live" },
    { { 'g' }, sort, COLUMN_GROWTH, .label = "Growth",
      .help = "sort or weigh by the growth of live bytes: leaks" },
    { { 'H' }, view_holders_open_focused, 0, NEED_MEMORY, "Held by",
      "the holders of what the function or line allocated" },
    { { 'G' }, heap_keys_ask, REQUEST_COLLECT_GARBAGE, NEED_MEMORY,
      .help = "run a full garbage collection in the program" },
    { { ']' }, hot_lines_step, +1, NEED_LINES, "Hot line",
      "the hottest line, then the next; the one before" },
    { { '[' }, hot_lines_step, -1, .need = NEED_LINES },
    { { BINDING_CLOCK_KEY }, toggle_clock, .label = "CPU",
      .help = "wall clock, or CPU clock: without waiting" },
    { { 't' }, toggle_recent, 0, NEED_RUN, "Recent", "totals, or the last few seconds" },
    { { 'p', ' ' }, toggle_freeze, 0, NEED_RUN, "Pause", "freeze the display; collection goes on" },
    { { 'w' }, request, REQUEST_WRITE, .label = "Write", .help = "write luatop-DATE-TIME.txt" },
    { { 'r' }, request, REQUEST_RESET, NEED_SCRIPT, "Reset", "reset the counters" },
    { { 'W' }, prompt, PROMPT_SAVE, .label = "Save as",
      .help = "save as; the suffix picks the format" },
    { { 's' }, open_view, VIEW_STACK, .label = "Stack", .help = "the whole stack as it is now" },
    { { 'P' }, request, REQUEST_TOGGLE_COLLECTION, NEED_SCRIPT, "Collect",
      "suspend or resume collection" },
    { { '0' }, open_view, VIEW_CHANGES, .help = "changes from the base profile" },
    { { '1' }, open_view, VIEW_FUNCTIONS, .help = "functions, call tree, flame graph, source" },
    { { '2' }, open_view, .argument = VIEW_TREE },
    { { '3' }, open_view, .argument = VIEW_FLAME },
    { { '4' }, open_view, .argument = VIEW_SOURCE },
    { { '5' }, open_view, VIEW_OPCODES, .help = "opcodes and their pairs" },
    { { '6' }, open_view, VIEW_OUTPUT, .help = "the script's output" },
    { { '7' }, open_view, VIEW_STATES, .help = "processes, threads and states; Enter narrows to one" },
    { { '8' }, open_view, VIEW_SLOW, .help = "the function's slowest calls; again for all functions'" },
    { { '9' }, open_view, VIEW_HOLDERS, .help = "what holds the heap; again to see what grew" },
    { { INPUT_TAB }, next_tab, +1, .help = "the next or previous view" },
    { { INPUT_BACK_TAB }, next_tab, .argument = -1 },
    { { INPUT_UP, 'k' }, move, MOVE_UP, .help = "move; so do the wheel and a click" },
    { { INPUT_DOWN, 'j' }, move, .argument = MOVE_DOWN },
    { { INPUT_LEFT, 'h' }, move, MOVE_LEFT, .help = "fold and unfold; move sideways" },
    { { INPUT_RIGHT, 'l' }, move, .argument = MOVE_RIGHT },
    { { INPUT_PAGE_UP }, move, MOVE_PAGE_UP, .help = "move by a page, or to either end" },
    { { INPUT_PAGE_DOWN }, move, .argument = MOVE_PAGE_DOWN },
    { { INPUT_HOME }, move, .argument = MOVE_HOME },
    { { INPUT_END }, move, .argument = MOVE_END },
    { { '+' }, change_delay, -1, NEED_RUN, .help = "refresh faster or slower" },
    { { '-' }, change_delay, +1, .need = NEED_RUN },
    { { CONTROL('C') }, interrupt, .help = "interrupt the script; quit once it has ended" },
    { { CONTROL('Z') }, request, REQUEST_SUSPEND, .help = "suspend luatop and the script" },
    { { CONTROL('L') }, request, REQUEST_REPAINT, .help = "repaint the screen" },
    { .run = NULL },
};
/* clang-format on */

struct key_name key_name(int key)
{
    static const char *const names[INPUT_CLICK + 1] = {
        [' '] = "Space",          [INPUT_TAB] = "Tab",        [INPUT_BACK_TAB] = "Shift-Tab",
        [INPUT_ENTER] = "Enter",  [INPUT_ESCAPE] = "Esc",     [INPUT_UP] = "Up",
        [INPUT_DOWN] = "Down",    [INPUT_LEFT] = "Left",      [INPUT_RIGHT] = "Right",
        [INPUT_PAGE_UP] = "PgUp", [INPUT_PAGE_DOWN] = "PgDn", [INPUT_HOME] = "Home",
        [INPUT_END] = "End",      [INPUT_F1] = "F1",
    };
    struct key_name name = { { (char)key } };
    if (names[key])
        snprintf(name.text, sizeof name.text, "%s", names[key]);
    else if (key < ' ')
        snprintf(name.text, sizeof name.text, "Ctrl-%c", key + '@');
    return name;
}

static unsigned content_needed(const struct binding *binding)
{
    if (binding->run == open_view)
        return views[binding->argument]->needs;
    if (binding->run == sort)
        return column_needs(&columns[binding->argument]);
    if (binding->need == NEED_MEMORY)
        return CONTENT_MEMORY;
    return binding->need == NEED_LINES ? CONTENT_LINES : 0;
}

bool binding_applies(const struct binding *binding, const struct ui *ui)
{
    if (binding->run == open_view)
        return view_exists(ui, (enum view_id)binding->argument);
    if (binding->run == sort)
        return state_has_column(ui, &columns[binding->argument]);
    if (binding->need == NEED_LINES)
        return ui->model.shown->contents & line_table_of_lines.needs;
    if (binding->need == NEED_MEMORY)
        return !heap_keys_obstacle(ui);
    return binding->need == NEED_NOTHING || ui->run.state != RUN_SAVED;
}

static bool is_too_late(const struct binding *binding, const struct ui *ui)
{
    return binding->need == NEED_SCRIPT && !state_script_is_alive(ui);
}

static bool is_worth_a_label(const struct binding *binding, const struct ui *ui)
{
    const struct model *model = &ui->model;
    const bool is_wide = ui->canvas->width >= ALL_LABELS_LEAST_WIDTH;
    if (binding->run == toggle_clock)
        return model->clock == PROFILE_CLOCK_CPU || model->waits_matter ||
               (is_wide && (model->shown->contents & CONTENT_WAITING));
    if (binding->run == view_holders_open_focused)
        return ui->tab != VIEW_HOLDERS;
    if (binding->need == NEED_LINES)
        return is_wide || ui->view == VIEW_SOURCE || (model->shown->contents & CONTENT_LINES);
    return true;
}

static bool widens(const struct ui *ui)
{
    return model_is_narrowed(&ui->model) && !*ui->model.filter;
}

const char *binding_label(const struct binding *binding, const struct ui *ui)
{
    if (!binding_applies(binding, ui) || is_too_late(binding, ui) || !is_worth_a_label(binding, ui))
        return NULL;
    if (binding->run == toggle_clock && ui->model.clock == PROFILE_CLOCK_CPU)
        return "Wall";
    if (binding->run == enter)
        return ui->view == VIEW_OUTPUT && !state_script_is_alive(ui) ? NULL
                                                                     : views[ui->view]->enter_label;
    if (binding->run == back)
        return ui->view != ui->tab || ui->model.call ? "Back" : widens(ui) ? "Widen" : NULL;
    if (binding->run == toggle_recent && ui->model.recent)
        return "Totals";
    if (binding->run == toggle_freeze && ui->frozen)
        return "Resume";
    return binding->label;
}

int binding_key_of_view(enum view_id view)
{
    const struct binding *binding = bindings;
    while (binding->run && (binding->run != open_view || binding->argument != (int)view))
        binding++;
    return binding->keys[0];
}

void binding_dispatch(struct ui *ui, int key)
{
    const struct binding *binding = bindings;
    while (binding->run && binding->keys[0] != key && binding->keys[1] != key)
        binding++;
    if (!binding->run)
        return;
    const bool applies = binding_applies(binding, ui);
    if (applies && is_too_late(binding, ui))
        state_tell(ui, false, "the script has ended");
    else if (applies)
        binding->run(ui, binding->argument);
    else if (binding->run == open_view && binding->argument == VIEW_CHANGES &&
             ui->model.compared.base)
        state_tell(ui, false, "changes are known only for all states together; Esc widens");
    else if (binding->run == sort && column_is_elapsed(&columns[binding->argument]) &&
             (ui->model.shown->contents & CONTENT_ELAPSED))
        state_tell(ui, false, "sampling does not see single calls; 8 has estimates");
    else if (content_needed(binding) == CONTENT_MEMORY && binding->run != sort)
        state_tell(ui, false, "%s", heap_keys_obstacle(ui));
    else if (content_needed(binding))
        state_tell(ui, false, "that key needs %s",
                   snapshot_content_option(content_needed(binding)));
}
