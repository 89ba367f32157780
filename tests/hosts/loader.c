/* loader PLUGIN CODE... - for each CODE, loads plugin.c privately, runs the code and unloads it. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        void *state = plugin ? ((void *(*)(void))(uintptr_t)dlsym(plugin, "plugin_open"))() : NULL;
        if (!state ||
            ((int (*)(void *, const char *))(uintptr_t)dlsym(plugin, "plugin_run"))(state, argv[i]))
            return EXIT_FAILURE;
        dlclose(plugin);
    }
    return EXIT_SUCCESS;
}
