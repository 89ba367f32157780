/* view_table.h - every view: its id, and the `struct view` in its file. Tabs keep this order. */
#ifndef LUATOP_UI_VIEW_TABLE_H
#define LUATOP_UI_VIEW_TABLE_H

#define VIEW_TABLE(ROW)                 \
    ROW(VIEW_CHANGES, view_changes)     \
    ROW(VIEW_FUNCTIONS, view_functions) \
    ROW(VIEW_TREE, view_tree)           \
    ROW(VIEW_FLAME, view_flame)         \
    ROW(VIEW_SOURCE, view_source)       \
    ROW(VIEW_OPCODES, view_opcodes)     \
    ROW(VIEW_OUTPUT, view_output)       \
    ROW(VIEW_STATES, view_states)       \
    ROW(VIEW_SLOW, view_slow)           \
    ROW(VIEW_HOLDERS, view_holders)     \
    ROW(VIEW_CALLERS, view_callers)     \
    ROW(VIEW_STACK, view_stack)         \
    ROW(VIEW_HELP, view_help)

#define VIEW_ID(id, name) id,
enum view_id {
    VIEW_TABLE(VIEW_ID) VIEW_COUNT
};

#endif
