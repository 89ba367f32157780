#include "export/grid.h"

#include "base/text.h"

/* A longer cell is printed whole and pushes only its own row out of line. */
enum {
    WIDEST_COLUMN = 72
};

void grid_add_column(struct grid *grid, const char *title, bool is_text, size_t id)
{
    grid->columns[grid->column_count++] = (struct grid_column){ title, is_text, id };
}

/* Line 0 has the titles. */
static const char *cell(const struct grid *grid, size_t line, size_t column,
                        char buffer[SNAPSHOT_POSITION_SIZE])
{
    return line ? grid->cell(grid->context, line - 1, grid->columns[column].id, buffer)
                : grid->columns[column].title;
}

void grid_write(FILE *out, const struct grid *grid)
{
    char buffer[SNAPSHOT_POSITION_SIZE];
    size_t widths[GRID_MOST_COLUMNS] = { 0 };
    for (size_t line = 0; line <= grid->row_count; line++) {
        for (size_t i = 0; i < grid->column_count; i++) {
            const size_t width = text_width(cell(grid, line, i, buffer));
            if (width > widths[i] && width <= WIDEST_COLUMN)
                widths[i] = width;
        }
    }
    for (size_t line = 0; line <= grid->row_count; line++) {
        size_t spaces = 0; /* written only once something follows them */
        for (size_t i = 0; i < grid->column_count; i++) {
            const char *text = cell(grid, line, i, buffer);
            const size_t width = text_width(text);
            const size_t padding = width < widths[i] ? widths[i] - width : 0;
            const bool is_text = grid->columns[i].is_text;
            spaces += is_text ? 0 : padding;
            if (*text) {
                fprintf(out, "%*s%s", (int)spaces, "", text);
                spaces = 0;
            }
            spaces += 2 + (is_text ? padding : 0);
        }
        putc('\n', out);
    }
}
