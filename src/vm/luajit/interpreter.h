/* interpreter.h - finds the frame and the instruction that LuaJIT's interpreter is at. */
#ifndef LUATOP_VM_LUAJIT_INTERPRETER_H
#define LUATOP_VM_LUAJIT_INTERPRETER_H

#include "os/registers.h"
#include "vm/luajit/frames.h"

/* The place that the thread stored when it last called C code that might look at it. */
struct luajit_place luajit_stored_place(struct memory_cache *memory,
                                        const struct lua_thread *thread);

/* The place in the interpreter's own two registers; false, with `place` unchanged, if they hold
 * none. */
bool luajit_place_in_registers(struct vm vm, const struct lua_thread *thread,
                               const struct registers *registers, struct luajit_place *place);

/* False if the registers were caught in a change that cannot be told. */
bool luajit_interpreter_place(struct vm vm, const struct lua_thread *thread,
                              const struct registers *registers, struct luajit_place *place);

#endif
