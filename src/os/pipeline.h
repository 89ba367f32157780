/* pipeline.h - the commands that a shell has put after this process in a pipeline. */
#ifndef LUATOP_OS_PIPELINE_H
#define LUATOP_OS_PIPELINE_H

#include <stdbool.h>
#include <sys/types.h>

/*
 * Whether stdout is a pipe whose data may end up on a terminal. False for a pipeline that is seen
 * to end in a file. It may wait briefly for the shell to start the later commands.
 */
bool pipeline_may_reach_terminal(void);

/* Whether the file is the terminal of stderr, or a pipe to commands that are seen to write there.
 */
bool pipeline_leads_to_terminal(const char *path);

/* The later command, such as a pager, that writes to the terminal of stderr; 0 if there is none. */
pid_t pipeline_find_terminal_writer(void);

/* Closes stdout and any other descriptor for its pipe, so that the reader sees the end. */
void pipeline_close_output(void);

#endif
