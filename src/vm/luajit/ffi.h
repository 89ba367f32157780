/* ffi.h - finds the C function that LuaJIT's interpreter is calling through the FFI. */
#ifndef LUATOP_VM_LUAJIT_FFI_H
#define LUATOP_VM_LUAJIT_FFI_H

#include "vm/luajit/frames.h"

/*
 * 0 if the frame is no such call. `dispatcher` starts as 0, and keeps the built-in that makes those
 * calls once that has been looked up.
 */
uintptr_t luajit_foreign_function(struct vm vm, uintptr_t global, const struct luajit_frame *frame,
                                  uintptr_t *dispatcher);

#endif
