/* worker.h - threads that leave signals to the others. */
#ifndef LUATOP_CLI_WORKER_H
#define LUATOP_CLI_WORKER_H

#include <pthread.h>
#include <stdbool.h>

/* The thread blocks every signal but those of a crash, whose handler restores the terminal. */
bool worker_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
