/*
 * deputy.h - a thread that does one short job on a chosen processor, whenever it is asked.
 *
 * Whatever ran there is preempted for just that long. The deputy sets no timer and wakes nobody,
 * since in a virtual machine each of those costs the processor more than the job does.
 */
#ifndef LUATOP_SAMPLER_DEPUTY_H
#define LUATOP_SAMPLER_DEPUTY_H

#include <stdint.h>

struct deputy;

/* Its thread blocks all signals. NULL on failure. */
struct deputy *deputy_start(void (*job)(void *), void *context);

/*
 * Returns when the job is done, with the processor time that the deputy has used since the last.
 * If `cpu` is refused, the job is done elsewhere.
 */
uint64_t deputy_send(struct deputy *deputy, int cpu);

/* Ends and frees it. NULL is ignored. */
void deputy_finish(struct deputy *deputy);

#endif
