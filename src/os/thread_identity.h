/* thread_identity.h - tells the living threads of a process apart, in one instruction. */
#ifndef LUATOP_OS_THREAD_IDENTITY_H
#define LUATOP_OS_THREAD_IDENTITY_H

#include <pthread.h>
#include <stdint.h>

/* Never 0. A later thread may get the number of one that has ended. */
static inline uintptr_t thread_identity(void)
{
#if defined __x86_64__
    uintptr_t pointer;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#elif defined __aarch64__
    return (uintptr_t)__builtin_thread_pointer();
#else
    return (uintptr_t)pthread_self();
#endif
}

#endif
