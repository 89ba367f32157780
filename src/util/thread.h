/* thread.h - starts threads that leave signals to others. */
#ifndef LUATOP_UTIL_THREAD_H
#define LUATOP_UTIL_THREAD_H

#include <pthread.h>

/* The new thread blocks every signal but those of its own crashes. Returns 0 or an error number. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* For a thread whose timers must fire on time, even on a busy processor. */
void thread_ask_for_prompt_wakeups(void);

#endif
