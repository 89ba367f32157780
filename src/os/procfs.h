/* procfs.h - what the kernel tells about a process and its threads. */
#ifndef LUATOP_OS_PROCFS_H
#define LUATOP_OS_PROCFS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <unistd.h>

/* The addresses from `low` up to, but not including, `high`. */
struct range {
    uintptr_t low, high;
};

static inline bool range_holds(struct range range, uintptr_t address)
{
    return address >= range.low && address < range.high;
}

enum {
    PROCFS_SELF = 0 /* in place of a thread's id: the calling process */
};

/* Opens a thread's file in /proc; -1, with errno, on failure. Reads fail once the thread ends. */
int procfs_open(pid_t tid, const char *name);

/* The same, but only if the thread is one of this process's. */
int procfs_open_thread(pid_t pid, pid_t tid, const char *name);

/* Reads a short file, with a terminator, and returns its length: 0 on failure. */
size_t procfs_read(pid_t tid, const char *name, char *out, size_t size);

/* Whether an error number means that the thread is gone or hidden, not that resources ran out. */
bool procfs_is_gone(int reason);

/* The path by which luatop reaches what a thread calls `name`. Returns the length before `name`. */
size_t procfs_file_path(pid_t tid, const char *name, char path[PATH_MAX]);

/* The path of the program that a process runs. */
void procfs_program_path(pid_t pid, char path[PATH_MAX]);

/* A process's command line as clean text (text_clean), quoted as for a shell; "" if unknown. */
void procfs_command(pid_t pid, char *out, size_t size);

bool procfs_has_other_owner(pid_t pid);

/* The setting of kernel.yama.ptrace_scope; 0 without Yama. */
int procfs_yama_scope(void);

/* Whether /proc is there, and numbers processes as this one's pid namespace does. */
static inline bool procfs_is_own(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

/* The path by which other processes reach a process's descriptor. */
void procfs_descriptor_path(pid_t pid, int fd, char path[PATH_MAX]);

/* Whether the kernel itself keeps time by the processor's counter, and LUATOP_CLOCK allows it. */
bool procfs_has_steady_tsc(void);

enum task_state {
    TASK_RUNNABLE,
    TASK_ASLEEP,
    TASK_STOPPED, /* by job control or a debugger */
    TASK_GONE,
};

struct task_status {
    enum task_state state;
    int cpu; /* where it runs, waits or last ran */
    pid_t parent;
    unsigned thread_count; /* of the process, with a first thread that has ended */
    bool is_real_time;
    bool has_executed;     /* it has called exec since it was forked */
    uint64_t started_ns;   /* since the machine started */
    uintptr_t stack_start; /* of the process's first thread; 0 without permission */
};

/* `fd` is the thread's "stat". */
struct task_status procfs_status(int fd);
struct task_status procfs_status_of(pid_t tid);

/* When a process began by the real-time clock, or a little before; `otherwise` if unknown. */
uint64_t procfs_started_ns(pid_t pid, uint64_t otherwise);

/* The scheduler's account of a thread since it began. All are 0 if they are unknown. */
struct task_account {
    uint64_t cpu_ns;   /* while the thread runs, this lags by up to one tick of the kernel's */
    uint64_t delay_ns; /* spent ready but not running; a delay is added when it ends */
    uint64_t turns;    /* how often it has been given a processor */
};

/* `fd` is the thread's "schedstat". */
struct task_account procfs_account(int fd);

/* How often a thread has left a processor. Both are 0 if they are unknown. */
struct task_switches {
    uint64_t sleeps, preemptions;
};

/* `fd` is the thread's "status", which takes several times as long to read as its "schedstat". */
struct task_switches procfs_switches(int fd);

/* It leaves out shared memory, and so luatop's rings. 0 if it is unknown. */
uint64_t procfs_resident_bytes(pid_t pid);

struct signal_status {
    bool is_caught, is_blocked, is_pending;
};
struct signal_status procfs_signal_status(pid_t pid, int signal_number);

/* Whether the process has a handler for the signal, and the signal is not pending. */
bool procfs_awaits_signal(pid_t pid, int signal_number);

/* Whether the modes of a file let the process read it, as its owner, in its group or as anyone. */
bool procfs_may_read(pid_t tid, const struct stat *file);

enum mapping_kind {
    MAPPING_DATA, /* writable and private */
    MAPPING_CODE,
};

struct mapping {
    struct range range;
    uint64_t origin; /* the same for the same part of a file, in whichever process */
};

/* In order of address, and to be freed by the caller. False, with errno, on failure. */
bool procfs_mappings(pid_t tid, enum mapping_kind kind, struct mapping **mappings, size_t *count);

#endif
