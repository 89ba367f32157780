/* registers.h - those registers of a stopped thread that show where LuaJIT is. */
#ifndef LUATOP_OS_REGISTERS_H
#define LUATOP_OS_REGISTERS_H

#include <stdint.h>

#ifdef __x86_64__
#define REGISTERS_ARE_KNOWN 1
#else
#define REGISTERS_ARE_KNOWN 0
#endif

struct registers {
    uintptr_t rip, rsp, rbp, rbx, rdx;
};

#endif
