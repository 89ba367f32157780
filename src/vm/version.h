/* version.h - the versions of Lua that luatop knows. */
#ifndef LUATOP_VM_VERSION_H
#define LUATOP_VM_VERSION_H

enum vm_version {
    VM_LUA_5_1,
    VM_LUA_5_2,
    VM_LUA_5_3,
    VM_LUA_5_4,
    VM_LUA_5_5,
    VM_LUAJIT,
    VM_VERSION_COUNT,
};

#endif
