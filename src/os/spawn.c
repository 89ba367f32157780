#include "os/spawn.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    STACK_BYTES = 1 << 20
};

pid_t spawn_sibling(int (*run)(void *), void *context)
{
    static alignas(max_align_t) char stack[STACK_BYTES];
    return clone(run, stack + sizeof stack, CLONE_PARENT | SIGCHLD, context);
}

bool spawn_die_with_parent(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return getppid() == parent;
}

void spawn_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* The kernel lays out the arguments, the variables and the program's name one after another. */
void spawn_restore_environment(char *last_argument)
{
    const uintptr_t end = getauxval(AT_EXECFN);
    if (!getauxval(AT_SECURE) || getuid() != geteuid() || getgid() != getegid() ||
        (uintptr_t)last_argument < (uintptr_t)program_invocation_name)
        return;
    for (char *entry = strchr(last_argument, '\0') + 1; (uintptr_t)entry < end;
         entry = strchr(entry, '\0') + 1)
        if (strchr(entry, '='))
            putenv(entry);
}
