/* thread.h - starts threads that leave signals to others. */
#ifndef LUATOP_UTIL_THREAD_H
#define LUATOP_UTIL_THREAD_H

#include <pthread.h>

/* The new thread blocks every signal but those of its own crashes. Returns 0 or an error number. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);

#endif
