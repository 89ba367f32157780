#include "ui/prompt.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "ui/input.h"
#include "ui/view.h"

void prompt_open(struct ui *ui, enum prompt prompt)
{
    ui->prompt = prompt;
    *ui->typed = '\0';
    if (prompt != PROMPT_FILTER)
        return;
    model_set_filter(&ui->model, "");
    view_open(ui, ui->tab == VIEW_OUTPUT ? VIEW_FUNCTIONS : ui->tab);
}

enum {
    HINT_SIZE = 256,
    HINT_GAP = 3, /* the cursor, and blanks before the hint */
};

static void draw_entry(const struct ui *ui, struct pen line, const char *title, const char *hint)
{
    char text[sizeof ui->typed];
    text_clean(text, sizeof text, ui->typed, strlen(ui->typed));
    pen_format(&line, STYLE_STRONG, " %s: ", title);
    const int room = pen_room(&line) - (int)text_width(text) - HINT_GAP;
    if ((int)strlen(hint) <= room) {
        pen_right(&line, STYLE_FAINT, hint);
    } else if (!*text) {
        struct pen rest = pen_part(line, line.x + HINT_GAP, room);
        pen_text(&rest, STYLE_FAINT, hint);
    }
    struct pen entry = pen_part(line, line.x, pen_room(&line) - 1);
    pen_tail(&entry, STYLE_PLAIN, text);
    line.x = entry.x;
    pen_repeat(&line, STYLE_SELECTED, ' ', 1);
}

static bool would_be_empty(const struct format *format, const struct snapshot *snapshot)
{
    return (format->write == csv_write_aborts && snapshot->abort_count == 0) ||
           (format->write == csv_write_slow && snapshot->slow_call_count == 0) ||
           (format->write == trace_events_write && snapshot->slice_count == 0);
}

/* Lists the suffixes until a name is typed, and then says which format that name picks. */
static void describe_formats(const struct ui *ui, char *hint, size_t size)
{
    if (*ui->typed) {
        snprintf(hint, size, "Enter writes %s, Esc cancels ", format_of_path(ui->typed)->name);
        return;
    }
    const struct report report = state_report(ui);
    struct error refusal;
    size_t length = 0;
    for (const struct format *format = formats; format->name && length < size; format++)
        if (export_check(format->name, format, &report, &refusal) &&
            !would_be_empty(format, report.snapshot))
            length +=
                (size_t)snprintf(hint + length, size - length, "%s ", format->patterns[0] + 1);
}

void prompt_draw(struct ui *ui, struct pen line)
{
    static const struct {
        const char *question, *answers;
    } questions[] = {
        [PROMPT_OVERWRITE] = { "That file exists.", "y replaces it, Esc keeps it" },
        [PROMPT_QUIT] = { "The script is running.",
                          "q stops it, d lets it finish off screen, Esc stays" },
        [PROMPT_TYPING] = { "Typing to the script.", "Esc returns, Ctrl-D ends its input" },
    };
    char hint[HINT_SIZE] = "";
    if (ui->prompt == PROMPT_FILTER) {
        draw_entry(ui, line, "Filter", "Enter keeps it, Esc clears it ");
    } else if (ui->prompt == PROMPT_SAVE) {
        describe_formats(ui, hint, sizeof hint);
        draw_entry(ui, line, "Save as", hint);
    } else if (ui->prompt == PROMPT_QUIT && ui->run.has_only_workers) {
        pen_text(&line, STYLE_WARNING, " Only workers are left. ");
        pen_text(&line, STYLE_PLAIN, "q ends the run, d waits off screen, Esc stays");
    } else {
        pen_format(&line, STYLE_WARNING, " %s ", questions[ui->prompt].question);
        pen_text(&line, STYLE_PLAIN, questions[ui->prompt].answers);
    }
}

/* False for a key that is not for editing. */
static bool edit(char *text, size_t size, int key)
{
    size_t length = strlen(text);
    if (key == INPUT_BACKSPACE) {
        while (length > 0 && ((unsigned char)text[--length] & 0xC0) == 0x80)
            continue;
    } else if (key == CONTROL('U')) {
        length = 0;
    } else if (key < ' ' || key >= INPUT_UP) {
        return false;
    } else if (length + 1 < size) {
        text[length++] = (char)key;
    }
    text[length] = '\0';
    return true;
}

static bool filter_input(struct ui *ui, int key)
{
    if (key == INPUT_ESCAPE)
        *ui->typed = '\0';
    if (key == INPUT_ESCAPE || key == INPUT_ENTER)
        ui->prompt = PROMPT_NONE;
    else if (!edit(ui->typed, FILTER_SIZE, key))
        return false;
    if (key != INPUT_ENTER)
        model_set_filter(&ui->model, ui->typed);
    return true;
}

static void submit_path(struct ui *ui)
{
    const char *home = strncmp(ui->typed, "~/", 2) == 0 ? getenv("HOME") : NULL;
    struct stat status;
    if (snprintf(ui->path, sizeof ui->path, "%s%s", home ? home : "", ui->typed + (home != NULL)) >=
        (int)sizeof ui->path)
        state_tell(ui, true, "that file name is too long");
    else if (stat(ui->path, &status) == 0 && S_ISREG(status.st_mode))
        ui->prompt = PROMPT_OVERWRITE;
    else
        ui->request = REQUEST_SAVE;
}

static void save_input(struct ui *ui, int key)
{
    if (key == INPUT_ESCAPE || key == INPUT_ENTER)
        ui->prompt = PROMPT_NONE;
    else
        edit(ui->typed, sizeof ui->typed, key);
    if (key == INPUT_ENTER && *ui->typed)
        submit_path(ui);
}

bool prompt_input(struct ui *ui, int key)
{
    if (ui->prompt == PROMPT_NONE || key == CONTROL('Z') || key == CONTROL('L'))
        return false;
    if (key == CONTROL('C')) {
        if (ui->prompt == PROMPT_TYPING || ui->prompt == PROMPT_QUIT)
            return false;
        key = INPUT_ESCAPE;
    }
    switch (ui->prompt) {
    case PROMPT_FILTER:
        return filter_input(ui, key);
    case PROMPT_SAVE:
        save_input(ui, key);
        break;
    case PROMPT_OVERWRITE:
        ui->request = key == 'y' ? REQUEST_SAVE : REQUEST_NONE;
        ui->prompt = PROMPT_NONE;
        break;
    case PROMPT_QUIT:
        ui->request = key == 'q' ? REQUEST_STOP : key == 'd' ? REQUEST_DETACH : REQUEST_NONE;
        ui->prompt = PROMPT_NONE;
        break;
    case PROMPT_TYPING:
        if (key == INPUT_PAGE_UP || key == INPUT_PAGE_DOWN)
            return false;
        if (key == INPUT_ESCAPE)
            ui->prompt = PROMPT_NONE;
        else
            ui->request = REQUEST_TYPE;
        view_move(ui, MOVE_END);
        break;
    case PROMPT_NONE:
        break;
    }
    return true;
}
