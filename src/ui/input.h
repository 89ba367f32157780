/* input.h - keys and clicks, apart from curses. */
#ifndef LUATOP_UI_INPUT_H
#define LUATOP_UI_INPUT_H

#define CONTROL(letter) ((letter)&0x1F)

/* Codes below INPUT_UP are bytes as the terminal sent them. */
enum {
    INPUT_TAB = '\t',
    INPUT_ENTER = '\r',
    INPUT_ESCAPE = 0x1B,
    INPUT_BACKSPACE = 0x7F,
    INPUT_UP = 0x100,
    INPUT_DOWN,
    INPUT_LEFT,
    INPUT_RIGHT,
    INPUT_PAGE_UP,
    INPUT_PAGE_DOWN,
    INPUT_HOME,
    INPUT_END,
    INPUT_BACK_TAB,
    INPUT_F1,
    INPUT_WHEEL_UP,
    INPUT_WHEEL_DOWN,
    INPUT_CLICK,
};

struct input {
    int key;
    int x, y; /* of a click */
};

#endif
