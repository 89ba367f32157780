/* svg.c - a flame graph in one file, with the root at the top and the costliest callee leftmost. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "export/pruned_tree.h"
#include "export/writers.h"
#include "profile/cpu_clock.h"

/* svg_style.css and svg_script.js, which the build embeds. */
extern const unsigned char svg_style[], svg_script[];

/* Lengths are pixels. */
enum {
    MARGIN = 10,
    GRAPH_WIDTH = 1180,
    CONTROLS_WIDTH = 400,
    PADDING = 3,           /* between a frame's edge and its text */
    CELL_HUNDREDTHS = 725, /* the width of a character */
    FEWEST_CELLS = 3,      /* a narrower frame has no text */
    MOST_FRAMES = 20000,   /* more would make a browser slow to zoom */
    FINEST_SHARE = 100000, /* a narrower frame would take two zooms to show */
    LINE_HEIGHT = 18,
    HUNDREDTHS = 100, /* positions are printed to a hundredth of a pixel */
};

struct picture {
    FILE *out;
    struct pruned_tree tree;
    const struct column *weight; /* what widths stand for */
    uint64_t lightest;           /* the least weight that is drawn */
    uint32_t depth;
    uint64_t unseen; /* the weight of the frames that are gathered or too narrow to draw */
};

static void choose_frames(struct picture *picture)
{
    const struct tree_node *nodes = picture->tree.nodes;
    for (picture->lightest = nodes[TREE_ROOT].total / FINEST_SHARE + 1;; picture->lightest *= 2) {
        size_t count = 0;
        picture->depth = 0;
        picture->unseen = 0;
        for (const struct tree_node *node = nodes + 1; node < nodes + picture->tree.count; node++) {
            const bool is_drawn = node->total >= picture->lightest;
            if (is_drawn ? node->function == FUNCTION_OTHER_PATHS
                         : nodes[node->parent].total >= picture->lightest)
                picture->unseen += node->total;
            count += is_drawn;
            if (is_drawn && node->depth > picture->depth)
                picture->depth = node->depth;
        }
        if (count <= MOST_FRAMES)
            return;
    }
}

static void write_escaped(FILE *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("&<>\"'", text[i]))
            fprintf(out, "&#%d;", text[i]);
        else
            putc(text[i], out);
    }
}

/* As much of the text as fits in `cells`, cut between characters. */
static void write_fitted(FILE *out, const char *text, size_t cells)
{
    const size_t length = strlen(text);
    if (text_width(text) <= cells) {
        write_escaped(out, text, length);
        return;
    }
    if (cells < FEWEST_CELLS)
        return;
    write_escaped(out, text, text_fitting(text, (int)cells - 1));
    fputs("\u2026", out);
}

static size_t cells_in(unsigned hundredths)
{
    const unsigned padding = 2 * PADDING * HUNDREDTHS;
    return hundredths > padding ? (hundredths - padding) / CELL_HUNDREDTHS : 0;
}

static void write_length(FILE *out, const char *attribute, unsigned hundredths)
{
    fprintf(out, " %s=\"%u.%02u\"", attribute, hundredths / HUNDREDTHS, hundredths % HUNDREDTHS);
}

/* Warm for Lua, blue for C and grey for markers; the shade follows the name. */
static void write_fill(FILE *out, const struct function *function)
{
    static const struct {
        unsigned char from[3], range[3];
    } palettes[] = {
        [FUNCTION_LUA] = { { 240, 145, 80 }, { 15, 80, 45 } },
        [FUNCTION_C] = { { 130, 185, 225 }, { 45, 30, 25 } },
        [FUNCTION_MARKER] = { { 208, 208, 208 }, { 1, 1, 1 } },
    };
    uint64_t shade = hash_text(function->name) + function->line;
    fputs(" fill=\"#", out);
    for (size_t i = 0; i < 3; i++, shade >>= 16)
        fprintf(out, "%02x",
                palettes[function->kind].from[i] +
                    (unsigned)(shade % palettes[function->kind].range[i]));
    putc('"', out);
}

static unsigned scaled(uint64_t weight, uint64_t total)
{
    return (unsigned)((double)weight / (double)total * GRAPH_WIDTH * HUNDREDTHS + 0.5);
}

static void write_frame(const struct picture *picture, uint32_t index, uint64_t start, unsigned top)
{
    FILE *out = picture->out;
    const struct pruned_tree *tree = &picture->tree;
    const struct tree_node *node = &tree->nodes[index];
    const enum unit unit = column_unit(picture->weight);
    const uint64_t weight = node->total, total = tree->nodes[TREE_ROOT].total;
    const char *label = index == TREE_ROOT ? "all" : tree->labels[node->function].text;

    fprintf(out, "<g data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\"><title>", start,
            weight);
    write_escaped(out, label, strlen(label));
    fprintf(out, "\n%s (%s)", units_format(unit, weight).text,
            units_format(UNIT_SHARE, units_share(weight, total)).text);
    if (index != TREE_ROOT)
        fprintf(out, ", exclusive %s", units_format(unit, node->own).text);
    const bool sampled = contents_are_only_sampled(tree->snapshot->contents) ||
                         tree->snapshot->functions[node->function].is_sampled;
    const uint64_t count = tree->metrics[sampled ? METRIC_SAMPLES : METRIC_CALLS][index];
    if (count)
        fprintf(out, ", %s %s%s", units_format(UNIT_COUNT, count).text, sampled ? "sample" : "call",
                count == 1 ? "" : "s");
    if (tree->metrics[METRIC_WITH_INLINED] && tree->metrics[METRIC_WITH_INLINED][index])
        fputs(", with inlined calls", out);

    const unsigned x = MARGIN * HUNDREDTHS + scaled(start, total);
    const unsigned y = top + node->depth * LINE_HEIGHT;
    const unsigned width = scaled(weight, total);
    fputs("</title><rect", out);
    write_length(out, "x", x);
    write_length(out, "width", width);
    fprintf(out, " y=\"%u\" height=\"%d\"", y, LINE_HEIGHT - 1);
    write_fill(out, &tree->snapshot->functions[node->function]);
    fputs("/><text", out);
    write_length(out, "x", x + PADDING * HUNDREDTHS);
    fprintf(out, " y=\"%u\">", y + LINE_HEIGHT - 5);
    write_fitted(out, label, cells_in(width));
    fputs("</text></g>\n", out);
}

/* Frames are siblings, in depth-first order: XML readers refuse deep nesting. */
static void write_frames(const struct picture *picture, unsigned top)
{
    const struct tree_node *nodes = picture->tree.nodes;
    uint64_t starts[PRUNED_TREE_DEEPEST + 2] = { 0 }; /* of the next frame at each depth */
    fprintf(picture->out, "<g id=\"frames\" data-unseen=\"%" PRIu64 "\">\n", picture->unseen);
    uint32_t node = TREE_ROOT;
    do {
        const uint32_t depth = nodes[node].depth;
        const bool is_drawn = nodes[node].total >= picture->lightest;
        if (is_drawn)
            write_frame(picture, node, starts[depth], top);
        starts[depth + 1] = starts[depth];
        starts[depth] += nodes[node].total;
        node = tree_next(nodes, node, is_drawn);
    } while (node != TREE_NONE);
    fputs("</g>\n", picture->out);
}

/* Leaves the right-hand side to the script's controls. */
static void write_heading(FILE *out, const char *class, unsigned *y, const char *text)
{
    *y += LINE_HEIGHT;
    fprintf(out, "<text class=\"%s\" x=\"%d\" y=\"%u\">", class, MARGIN, *y);
    write_fitted(out, text, cells_in((GRAPH_WIDTH - CONTROLS_WIDTH) * HUNDREDTHS));
    fputs("</text>\n", out);
}

static void write_summary(const struct picture *picture, unsigned *y)
{
    const struct snapshot *snapshot = picture->tree.snapshot;
    const bool sampled = snapshot->contents & CONTENT_SAMPLES;
    char summary[200], traced[64] = "";
    if (snapshot->contents & CONTENT_MIXED)
        snprintf(traced, sizeof traced, "%s traced calls and ",
                 units_format(UNIT_COUNT, snapshot->calls).text);
    const bool has_clock =
        column_unit(picture->weight) == UNIT_TIME && (snapshot->contents & CONTENT_WAITING);
    snprintf(summary, sizeof summary, "%s %s%s%s, %s%s %s. Lua is orange, C is blue.",
             units_format(column_unit(picture->weight), picture->tree.nodes[TREE_ROOT].total).text,
             metrics[picture->weight->metric].caption, has_clock ? " on the " : "",
             has_clock ? clock_titles[snapshot->clock] : "", traced,
             units_format(UNIT_COUNT, sampled ? snapshot->samples : snapshot->calls).text,
             sampled ? "samples" : "calls");
    write_heading(picture->out, "summary", y, summary);
}

static void write_picture(const struct picture *picture)
{
    FILE *out = picture->out;
    const struct snapshot *snapshot = picture->tree.snapshot;
    const unsigned width = GRAPH_WIDTH + 2 * MARGIN;
    char buffer[SNAPSHOT_NOTICE_SIZE];
    unsigned headings = 2;
    for (unsigned place = 0; snapshot_next_notice(snapshot, &place, buffer);)
        headings++;
    const unsigned top = headings * LINE_HEIGHT + 2 * MARGIN;
    const unsigned height = top + (picture->depth + 1) * LINE_HEIGHT + MARGIN;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%u\" "
            "viewBox=\"0 0 %u %u\">\n<title>",
            width, height, width, height);
    write_escaped(out, snapshot->command, strlen(snapshot->command));
    fprintf(out, "</title>\n<style>\n%s</style>\n", svg_style);
    fputs("<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", out);

    unsigned y = MARGIN / 2;
    write_heading(out, "command", &y, snapshot->command);
    write_summary(picture, &y);
    const char *notice;
    for (unsigned place = 0; (notice = snapshot_next_notice(snapshot, &place, buffer));)
        write_heading(out, "notice", &y, notice);

    write_frames(picture, top);
    fprintf(out,
            "<script><![CDATA[\n"
            "const MARGIN = %d;\nconst WIDTH = %d;\nconst CONTROLS = %d;\nconst PADDING = %d;\n"
            "const CELL = %d / 100;\nconst FEWEST_CELLS = %d;\n%s]]></script>\n</svg>\n",
            MARGIN, GRAPH_WIDTH, CONTROLS_WIDTH, PADDING, CELL_HUNDREDTHS, FEWEST_CELLS,
            svg_script);
}

bool svg_write(FILE *out, const struct report *report)
{
    struct picture picture = { .out = out,
                               .weight = column_weight(report->sort, report->snapshot->contents) };
    struct pruned_tree *tree = &picture.tree;
    bool ready = pruned_tree_build(tree, report->snapshot, picture.weight->metric, NULL);
    if (ready) {
        tree_link(tree->nodes, tree->count);
        ready = tree_sort(tree->nodes, tree->count, NULL);
    }
    if (ready) {
        choose_frames(&picture);
        write_picture(&picture);
    }
    pruned_tree_free(tree);
    return ready;
}
