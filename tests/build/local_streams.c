/*
 * For .ci/musl: Debian's static Lua expects the standard streams in its own file. These copies let
 * it be linked as a shared library.
 */
#include <dlfcn.h>

__attribute__((visibility("hidden"))) void *stdin, *stdout, *stderr;

__attribute__((constructor)) static void copy_streams(void)
{
    stdin = *(void **)dlsym(RTLD_DEFAULT, "stdin");
    stdout = *(void **)dlsym(RTLD_DEFAULT, "stdout");
    stderr = *(void **)dlsym(RTLD_DEFAULT, "stderr");
}
