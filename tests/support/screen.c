#include "screen.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "command.h"
#include "profile/difference.h"
#include "sketch.h"
#include "suite.h"
#include "ui/bindings.h"

struct screen screen;

struct snapshot *shop_profile(void)
{
    const uint64_t ms = 1000000;
    const struct source *shop = sketch_source("shop.lua", "local catalog = require 'catalog'\n"
                                                          "\n"
                                                          "local function price_order(order)\n"
                                                          "\treturn catalog:find(order.sku)\n"
                                                          "end\n"
                                                          "local function parse(line) end\n"
                                                          "local function walk(node) end\n");
    const struct source *catalog = sketch_source("lib/store/stock/catalog.lua", NULL);
    struct snapshot *sketch = sketch_new();
    sketch->command = "lua shop.lua";
    sketch_function(sketch, "<main>", shop, 0);
    sketch_function(sketch, "Catalog:find", catalog, 23);
    sketch_function(sketch, "price_order", shop, 3);
    sketch_function(sketch, "parse", shop, 6);
    sketch_function(sketch, "string.match", NULL, 0);
    sketch_function(sketch, "walk", shop, 7);
    sketch->functions[SHOP_PRICE].last_line = 5;

    const uint32_t top = sketch_call(sketch, TREE_ROOT, SHOP_MAIN, 1, 40 * ms);
    sketch_call(sketch, sketch_call(sketch, top, SHOP_PRICE, 1000, 100 * ms), SHOP_FIND, 3000,
                1200 * ms);
    sketch_call(sketch, sketch_call(sketch, top, SHOP_PARSE, 1000, 200 * ms), SHOP_MATCH, 5000,
                160 * ms);
    const uint32_t walk = sketch_call(sketch, top, SHOP_WALK, 1, 10 * ms);
    sketch_call(sketch, sketch_call(sketch, walk, SHOP_WALK, 2, 20 * ms), SHOP_FIND, 4, 200 * ms);
    sketch_call(sketch, walk, SHOP_FIND, 2, 70 * ms);

    static uint32_t stack[] = { SHOP_MAIN, SHOP_PRICE, SHOP_FIND };
    sketch->stack = stack;
    for (; sketch->stack_depth < sizeof stack / sizeof *stack; sketch->stack_depth++)
        sketch->functions[stack[sketch->stack_depth]].on_stack = true;
    sketch->heap_bytes = 3 << 19;
    return sketch_finish(sketch);
}

void screen_open(const struct snapshot *snapshot, int width, int height)
{
    ck_assert(setlocale(LC_CTYPE, "C.UTF-8"));
    ui_free(screen.ui);
    screen.ui = ui_new(snapshot_copy(snapshot), &columns[COLUMN_EXCL], 500000000);
    ck_assert(screen.ui && canvas_resize(&screen.canvas, width, height));
    ck_assert(scrollback_restart(ui_scrollback(screen.ui), width));
    ui_set_run(screen.ui, &(struct run){ .state = RUN_RUNNING, .collecting = true });
}

void screen_update(const struct snapshot *snapshot)
{
    ui_update(screen.ui, snapshot_copy(snapshot));
}

void screen_print(const char *output)
{
    scrollback_feed(ui_scrollback(screen.ui), output, strlen(output));
}

enum request screen_send(struct input input)
{
    ui_draw(screen.ui, &screen.canvas);
    return ui_input(screen.ui, input);
}

enum request screen_press(const char *keys)
{
    enum request request = REQUEST_NONE;
    for (size_t length; *keys; keys += length + (keys[length] == ' ')) {
        length = strcspn(keys, " ");
        const char *name = text_of("%.*s", (int)length, keys);
        int key = 1;
        while (key <= INPUT_F1 && strcmp(key_name(key).text, name) != 0)
            key++;
        ck_assert_msg(key <= INPUT_F1, "no key is called %s", name);
        request = screen_send((struct input){ .key = key });
    }
    return request;
}

enum request screen_type(const char *text)
{
    enum request request = REQUEST_NONE;
    for (; *text; text++)
        request = screen_send((struct input){ .key = (unsigned char)*text });
    return request;
}

enum request screen_click(const char *text)
{
    for (int y = 0; y < screen.canvas.height; y++) {
        const char *line = screen_lines(y, 1), *found = strstr(line, text);
        if (found) {
            const size_t x = text_width(text_of("%.*s", (int)(found - line), line));
            return screen_send((struct input){ INPUT_CLICK, (int)x, y });
        }
    }
    ck_abort_msg("nothing to click: no \"%s\" in:\n%s", text, screen_text());
}

/* STYLE_COUNT stands for any style. */
static const char *row_text(int y, enum style style)
{
    char text[8192] = "";
    size_t length = 0;
    const struct cell *cell = screen.canvas.cells + (size_t)y * (size_t)screen.canvas.width;
    for (int x = 0; x < screen.canvas.width; x++, cell++) {
        if (!cell->character || (style != STYLE_COUNT && cell->style != style))
            continue;
        length += (size_t)wctomb(text + length, (wchar_t)cell->character);
        if (cell->combining)
            length += (size_t)wctomb(text + length, (wchar_t)cell->combining);
    }
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return text_of("%.*s", (int)length, text);
}

const char *screen_lines(int first, int count)
{
    ui_draw(screen.ui, &screen.canvas);
    const char *text = "";
    for (int y = first; y < first + count; y++)
        text = text_of("%s%s\n", text, row_text(y, STYLE_COUNT));
    return text;
}

const char *screen_text(void)
{
    return screen_lines(0, screen.canvas.height);
}

const char *screen_styled(enum style style)
{
    ui_draw(screen.ui, &screen.canvas);
    const char *text = "";
    for (int y = 0; y < screen.canvas.height; y++)
        text = text_of("%s%s", text, row_text(y, style));
    return text;
}

void screen_use_at_random(struct snapshot *profile, unsigned seed)
{
    size_t binding_count = 1;
    while (bindings[binding_count].run)
        binding_count++;

    for (int step = 0; step < 4000; step++) {
        const int x = rand_r(&seed) % (step % 2 ? 170 : 12), y = rand_r(&seed) % 30;
        const char output[] = { (char)rand_r(&seed), (char)rand_r(&seed), '\0' };
        screen_print(output);
        if (step % 37 == 0)
            ck_assert(canvas_resize(&screen.canvas, x + 1, y + 1));
        if (step % 23 == 0) {
            profile->elapsed_ns += 1000000000;
            profile->resets += x % 16 == 0;
            screen_update(profile);
        }
        const int key = bindings[(size_t)rand_r(&seed) % binding_count].keys[0];
        screen_send((struct input){ step % 5 ? key : INPUT_CLICK + step % 3 - 2, x, y });
        const struct canvas *canvas = &screen.canvas;
        for (int i = 0; i < canvas->width * canvas->height; i++) {
            const uint32_t character = canvas->cells[i].character;
            if (character ? character < ' ' || character - 0x7F <= 0x20 : i % canvas->width == 0)
                ck_abort_msg("cell %d holds %#x at step %d", i, character, step);
        }
    }
}
