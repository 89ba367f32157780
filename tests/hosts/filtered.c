/*
 * filtered kill|trap|errno|sockets COMMAND... - runs a command under a seccomp filter that forbids
 * tuning and sockets. With `sockets` it kills, and only for those.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ON(value, action) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    const unsigned refuse = strcmp(argv[1], "errno") == 0  ? SECCOMP_RET_ERRNO | EPERM
                            : strcmp(argv[1], "trap") == 0 ? SECCOMP_RET_TRAP
                                                           : SECCOMP_RET_KILL_PROCESS;
    struct sock_filter rules[] = {
        LOAD(nr),
        ON(SYS_socket, refuse),
        ON(SYS_socketpair, refuse),
        BPF_JUMP(BPF_JMP | BPF_JA, strcmp(argv[1], "sockets") != 0, 0, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        ON(SYS_sched_setattr, refuse),
        ON(SYS_sched_setaffinity, refuse),
        ON(SYS_sched_getaffinity, refuse),
        ON(SYS_getpriority, refuse),
        ON(SYS_prctl, refuse),
        ON(SYS_process_vm_readv, refuse),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        /* The C library itself gives this advice, whenever a thread ends. */
        LOAD(args[2]),
        ON(MADV_DONTNEED, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, refuse),
    };
    const struct sock_fprog filter = { sizeof rules / sizeof *rules, rules };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(argv[2], argv + 2);
    return EXIT_FAILURE;
}
