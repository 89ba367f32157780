/*
 * luatop.h - the luatop module, for a C or C++ program that embeds Lua 5.1 to 5.5.
 *
 * Build with `pkg-config --cflags --libs luatop`, followed by the flags of your own Lua. The
 * module's functions are described in luatop(3).
 */
#ifndef LUATOP_H
#define LUATOP_H

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/* A lua_CFunction, for luaL_requiref or package.preload. It collects nothing until start(). */
__attribute__((visibility("default"))) int luaopen_luatop(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
