#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"

enum {
    STATUS_SIZE = 8192,
    COMMAND_SIZE = 2048,
    FORKED_WITHOUT_EXEC = 0x40, /* among the flags in "stat" */
};

/* Numbered as in proc(5). */
enum stat_field {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_STACK_START = 28,
    FIELD_PROCESSOR = 39,
    FIELD_POLICY = 41,
};

int procfs_open_thread(pid_t pid, pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int procfs_open(pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/%s", name);
    return tid == PROCFS_SELF ? open(path, O_RDONLY | O_CLOEXEC)
                              : procfs_open_thread(tid, tid, name);
}

static size_t read_text(int fd, char *out, size_t size)
{
    const ssize_t got = pread(fd, out, size - 1, 0);
    const size_t length = got > 0 ? (size_t)got : 0;
    out[length] = '\0';
    return length;
}

size_t procfs_read(pid_t tid, const char *name, char *out, size_t size)
{
    const int fd = procfs_open(tid, name);
    const size_t length = read_text(fd, out, size);
    if (fd >= 0)
        close(fd);
    return length;
}

bool procfs_is_gone(int reason)
{
    return reason != EMFILE && reason != ENFILE && reason != ENOMEM && reason != EAGAIN;
}

size_t procfs_file_path(pid_t tid, const char *name, char path[PATH_MAX])
{
    const int length = sprintf(path, "/proc/%d/%s", tid, *name == '/' ? "root" : "cwd/");
    snprintf(path + length, PATH_MAX - (size_t)length, "%s", name);
    return (size_t)length;
}

void procfs_program_path(pid_t pid, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "/proc/%d/exe", pid);
}

void procfs_command(pid_t pid, char *out, size_t size)
{
    char words[COMMAND_SIZE], line[3 * COMMAND_SIZE];
    size_t end = procfs_read(pid, "cmdline", words, sizeof words), length = 0;
    /* A program that sets its own title pads it with empty words. */
    while (end > 0 && !words[end - 1])
        end--;
    for (const char *word = words; word < words + end; word += strlen(word) + 1) {
        const char *quote = *word && !strchr(word, ' ') ? "" : "'";
        length += (size_t)sprintf(line + length, "%s%s%s%s", word == words ? "" : " ", quote, word,
                                  quote);
    }
    text_clean(out, size, length ? line : "", length);
}

bool procfs_has_other_owner(pid_t pid)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return stat(path, &status) == 0 && status.st_uid != geteuid();
}

void procfs_descriptor_path(pid_t pid, int fd, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "/proc/%d/fd/%d", pid, fd);
}

int procfs_yama_scope(void)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    const int digit = file ? getc(file) : '0';
    if (file)
        fclose(file);
    return digit - '0';
}

bool procfs_has_steady_tsc(void)
{
    const char *choice = getenv("LUATOP_CLOCK");
    if (choice && strcmp(choice, "monotonic") == 0)
        return false;
    /* The kernel lists the counter only while it finds it steady and equal on all cores. */
    FILE *in = fopen("/sys/devices/system/clocksource/clocksource0/available_clocksource", "re");
    if (!in)
        return false;
    char name[32];
    bool listed = false;
    while (!listed && fscanf(in, "%31s", name) == 1)
        listed = strcmp(name, "tsc") == 0;
    fclose(in);
    return listed;
}

static enum task_state state_of(char letter)
{
    if (letter == 'R')
        return TASK_RUNNABLE;
    if (letter == 'T' || letter == 't')
        return TASK_STOPPED;
    return letter == 'Z' || letter == 'X' ? TASK_GONE : TASK_ASLEEP;
}

static struct task_status parse_status(const char *text)
{
    const char *fields[FIELD_POLICY + 1];
    const char *at = strrchr(text, ')'); /* the name before it may hold anything */
    for (int field = FIELD_STATE; field <= FIELD_POLICY; field++) {
        at = at ? strchr(at, ' ') : NULL;
        if (!at)
            return (struct task_status){ .state = TASK_GONE };
        fields[field] = ++at;
    }
    const long policy = strtol(fields[FIELD_POLICY], NULL, 10);
    return (struct task_status){
        .state = state_of(*fields[FIELD_STATE]),
        .cpu = (int)strtol(fields[FIELD_PROCESSOR], NULL, 10),
        .parent = (pid_t)strtol(fields[FIELD_PARENT], NULL, 10),
        .thread_count = (unsigned)strtoul(fields[FIELD_THREADS], NULL, 10),
        .is_real_time = policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE,
        .has_executed = !(strtoul(fields[FIELD_FLAGS], NULL, 10) & FORKED_WITHOUT_EXEC),
        .started_ns = strtoull(fields[FIELD_START_TIME], NULL, 10) *
                      (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)),
        .stack_start = strtoull(fields[FIELD_STACK_START], NULL, 10),
    };
}

struct task_status procfs_status(int fd)
{
    char text[1024];
    read_text(fd, text, sizeof text);
    return parse_status(text);
}

struct task_status procfs_status_of(pid_t tid)
{
    char text[1024];
    procfs_read(tid, "stat", text, sizeof text);
    return parse_status(text);
}

uint64_t procfs_started_ns(pid_t pid, uint64_t otherwise)
{
    const struct task_status status = procfs_status_of(pid);
    const uint64_t now_ns = clock_system_ns(CLOCK_REALTIME);
    return status.state == TASK_GONE ? otherwise
                                     : now_ns - clock_system_ns(CLOCK_BOOTTIME) + status.started_ns;
}

struct task_account procfs_account(int fd)
{
    char text[96], *next = text;
    read_text(fd, text, sizeof text);
    struct task_account account;
    account.cpu_ns = strtoull(next, &next, 10);
    account.delay_ns = strtoull(next, &next, 10);
    account.turns = strtoull(next, &next, 10);
    return account;
}

static uint64_t number_after(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

struct task_switches procfs_switches(int fd)
{
    char status[STATUS_SIZE];
    read_text(fd, status, sizeof status);
    return (struct task_switches){ number_after(status, "\nvoluntary_ctxt_switches:"),
                                   number_after(status, "\nnonvoluntary_ctxt_switches:") };
}

uint64_t procfs_resident_bytes(pid_t pid)
{
    char status[STATUS_SIZE];
    procfs_read(pid, "status", status, sizeof status);
    return (number_after(status, "\nRssAnon:") + number_after(status, "\nRssFile:")) * 1024;
}

static bool set_has(const char *status, const char *label, int signal_number)
{
    const char *line = strstr(status, label);
    return line && strtoull(line + strlen(label), NULL, 16) >> (signal_number - 1) & 1;
}

struct signal_status procfs_signal_status(pid_t pid, int signal_number)
{
    char status[STATUS_SIZE];
    procfs_read(pid, "status", status, sizeof status);
    return (struct signal_status){ .is_caught = set_has(status, "\nSigCgt:", signal_number),
                                   .is_blocked = set_has(status, "\nSigBlk:", signal_number),
                                   .is_pending = set_has(status, "\nShdPnd:", signal_number) };
}

bool procfs_awaits_signal(pid_t pid, int signal_number)
{
    const struct signal_status status = procfs_signal_status(pid, signal_number);
    return status.is_caught && !status.is_pending;
}

/* Whether a line of numbers in a status has this one. */
static bool list_has(const char *status, const char *label, unsigned long number)
{
    const char *line = strstr(status, label);
    for (char *at = line ? (char *)line + strlen(label) : NULL, *end; at; at = end) {
        const unsigned long next = strtoul(at, &end, 10);
        if (end == at || next == number)
            return end != at;
    }
    return false;
}

bool procfs_may_read(pid_t tid, const struct stat *file)
{
    if (file->st_mode & S_IROTH)
        return true;
    char status[STATUS_SIZE];
    procfs_read(tid, "status", status, sizeof status);
    return list_has(status, "\nUid:", 0) || list_has(status, "\nUid:", file->st_uid) ||
           (file->st_mode & S_IRGRP && (list_has(status, "\nGid:", file->st_gid) ||
                                        list_has(status, "\nGroups:", file->st_gid)));
}

/* `fields` follow the addresses: permissions, offset, device, inode and any name. */
static uint64_t origin_of(const char *fields, struct range range)
{
    const char *inode = fields;
    for (int skipped = 0; skipped < 3; skipped++)
        inode += 1 + strcspn(inode + 1, " ");
    char *end;
    return strtoull(inode, &end, 10) ? hash_bytes(0, fields, (size_t)(end - fields)) : range.low;
}

bool procfs_mappings(pid_t tid, enum mapping_kind kind, struct mapping **mappings, size_t *count)
{
    *mappings = NULL;
    *count = 0;
    const int fd = procfs_open(tid, "maps");
    if (fd < 0)
        return procfs_is_gone(errno);
    FILE *maps = fdopen(fd, "r");
    if (!maps) {
        close(fd);
        return false;
    }
    char *line = NULL;
    bool complete = true;
    for (size_t size = 0, capacity = 0; complete && getline(&line, &size, maps) > 0;) {
        char *at;
        struct range range = { .low = strtoull(line, &at, 16) };
        range.high = strtoull(at + 1, &at, 16);
        if (fnmatch(kind == MAPPING_DATA ? " rw?p*" : " ??x*", at, 0) != 0)
            continue;
        complete = array_reserve(*mappings, capacity, *count + 1);
        if (complete)
            (*mappings)[(*count)++] = (struct mapping){ range, origin_of(at, range) };
    }
    free(line);
    fclose(maps);
    return complete;
}
