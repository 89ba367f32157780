/*
 * ready_flag.h - a flag that one thread raises and another waits for with poll.
 *
 * It is a descriptor, readable while the flag is raised; close it with close.
 */
#ifndef LUATOP_OS_READY_FLAG_H
#define LUATOP_OS_READY_FLAG_H

/* -1, with errno, on failure. */
int ready_flag_open(void);

void ready_flag_raise(int fd);
void ready_flag_lower(int fd);

#endif
