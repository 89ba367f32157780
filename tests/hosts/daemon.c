/*
 * daemon COMMAND... - a daemon without Lua. It writes its id to the file "pid", waits up to a
 * minute for the file "go", and then runs the command in a child. The first process exits with 3.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2 || fork() != 0)
        return 3;
    FILE *file = setsid() > 0 ? fopen("draft", "w") : NULL;
    if (!file || fprintf(file, "%d", (int)getpid()) < 0 || fclose(file) || rename("draft", "pid"))
        return EXIT_FAILURE;
    for (int waits = 0; access("go", F_OK) != 0; waits++)
        if (waits == 6000 || poll(NULL, 0, 10) < 0)
            return EXIT_FAILURE;
    if (fork() == 0)
        execvp(argv[1], argv + 1);
    return wait(NULL) < 0;
}
