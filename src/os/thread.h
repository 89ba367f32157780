/*
 * thread.h - starts threads that leave signals to others, and chooses their processors.
 *
 * In a host that has a seccomp filter, nothing here changes a thread's processors or scheduling;
 * see seccomp.h.
 */
#ifndef LUATOP_OS_THREAD_H
#define LUATOP_OS_THREAD_H

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

/* The new thread blocks every signal but those of its own crashes. Returns 0 or an error number. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* Keeps a thread to one processor. False if that is refused. */
bool thread_bind(pthread_t thread, int cpu);

/* Lets a thread use all of `cpus` except `cpu`, which may be -1 for none. False if refused. */
bool thread_avoid(pthread_t thread, const cpu_set_t *cpus, int cpu);

/* Signals one thread. Nothing is sent if `tid` is no longer a thread of process `pid`. */
bool thread_signal(pid_t pid, pid_t tid, int signal_number);

/* For a thread whose timers must fire on time, even on a busy processor. */
void thread_ask_for_prompt_wakeups(void);

/* How often the calling thread has given up its processor of its own accord; -1 if unknown. */
long thread_count_blocks(void);

/* The kernel's number for the calling thread, in its own pid namespace. */
pid_t thread_id(void);

#endif
