/* svg_page.h - the flame graph's style sheet and script, and the measures they share with svg.c. */
#ifndef LUATOP_EXPORT_SVG_PAGE_H
#define LUATOP_EXPORT_SVG_PAGE_H

/* Macros, so that they can be spelled into the script. Lengths are pixels. */
#define SVG_MARGIN 10
#define SVG_GRAPH_WIDTH 1180
#define SVG_CONTROLS_WIDTH 400
#define SVG_PADDING 3           /* between a frame's edge and its text */
#define SVG_CELL_HUNDREDTHS 725 /* the width of a character */
#define SVG_FEWEST_CELLS 3      /* a narrower frame has no text */

/* Neither holds anything from the profile. */
extern const char svg_style[];
extern const char svg_script[];

#endif
