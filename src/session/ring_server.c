#include "session/ring_server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/injection_names.h"
#include "os/channel.h"
#include "os/descendants.h"
#include "os/thread.h"

enum {
    PATH_SIZE = 96,
    FOLDER_LETTERS = 10,
};

static struct {
    struct admission *admission;
    struct unreached *unreached;
    int link_fd, log_fd;
    bool is_for_one_script, has_folder, is_running;
    char folder[32], socket[PATH_SIZE], log[PATH_SIZE], link[PATH_SIZE];
    struct channel channel;
    pthread_t thread;
    bool was_reached; /* only the thread uses it while it runs */
} server;

static void remove_folder(void)
{
    if (!server.has_folder)
        return;
    server.has_folder = false;
    unlink(server.socket);
    unlink(server.log);
    unlink(server.link);
    rmdir(server.folder);
}

static void close_log(void)
{
    close(server.log_fd);
    server.log_fd = -1;
}

/* The folder is in /tmp whatever TMPDIR says, for a short path that every user can reach. */
bool ring_server_open(struct admission *admission, struct unreached *unreached, int link_fd,
                      bool is_for_one_script)
{
    char name[CHANNEL_KEY_LENGTH + 1], secret[CHANNEL_KEY_LENGTH + 1];
    if (!channel_make_key(name) || !channel_make_key(secret))
        return false;
    snprintf(server.folder, sizeof server.folder, "/tmp/luatop-%.*s", FOLDER_LETTERS, name);
    snprintf(server.socket, PATH_SIZE, "%s/socket", server.folder);
    snprintf(server.log, PATH_SIZE, "%s/%s-log", server.folder, secret);
    snprintf(server.link, PATH_SIZE, "%s/%s-" INJECTION_PRELOAD_FILE, server.folder, secret);
    const mode_t mask = umask(0);
    server.has_folder = mkdir(server.folder, S_IRWXU | S_IXGRP | S_IXOTH) == 0;
    server.log_fd = server.has_folder
                        ? open(server.log, O_RDONLY | O_CREAT | O_CLOEXEC, CHANNEL_FILE_MODE)
                        : -1;
    umask(mask);
    server.admission = admission;
    server.link_fd = link_fd;
    server.is_for_one_script = is_for_one_script;
    server.unreached = unreached;
    server.was_reached = false;
    if (channel_open(&server.channel, server.socket, link_fd))
        return true;
    const int reason = errno;
    close_log();
    remove_folder();
    errno = reason;
    return false;
}

struct ring_server_names ring_server_names(void)
{
    return (struct ring_server_names){ server.channel.address, server.log, server.link };
}

static void give_ring(const struct channel_request *request)
{
    const int fd = admission_admit(server.admission, request->client.pid, request->client.tid);
    channel_reply(&server.channel, request, fd);
    if (fd >= 0)
        close(fd);
    /* The script's threads and forks will use the abstract name. So clean up now, in case luatop is
     * killed later. */
    if (server.is_for_one_script && server.has_folder) {
        close_log();
        remove_folder();
    }
}

void ring_server_note_no_collector(const char *reason)
{
    unreached_add_interpreter(server.unreached, reason);
}

/*
 * The key alone is no proof: a worker that runs as another user shows it to that user, in its
 * environment. Where descent cannot be seen, only luatop's own user is trusted.
 */
static bool is_of_run(const struct channel_request *request)
{
    const enum descent descent = descendants_check(request->client.pid);
    return descent == DESCENT_PROVEN || (descent == DESCENT_UNKNOWN && request->user == getuid());
}

static void *serve(void *unused)
{
    for (struct channel_request request; channel_receive(&server.channel, &request);) {
        if (!is_of_run(&request)) {
            channel_reply(&server.channel, &request, -1);
        } else if (request.kind == INJECTION_CLAIM_LINK) {
            server.was_reached = true;
            channel_reply(&server.channel, &request, server.link_fd);
        } else if (request.kind == INJECTION_CLAIM_RING) {
            give_ring(&request);
        } else {
            unreached_add(server.unreached,
                          request.kind == INJECTION_UNCOVERED ? NOTICE_UNCOVERED
                                                              : NOTICE_UNSUPPORTED_LUA,
                          request.client.pid, request.text);
            channel_reply(&server.channel, &request, -1);
        }
    }
    return unused;
}

bool ring_server_start(void)
{
    errno = thread_start(&server.thread, serve, NULL);
    server.is_running = errno == 0;
    return server.is_running;
}

void ring_server_finish(void)
{
    if (!server.is_running)
        return;
    server.is_running = false;
    channel_shut_down(&server.channel);
    pthread_join(server.thread, NULL);
    channel_close(&server.channel);
    server.channel.sockets[0] = server.channel.sockets[1] = -1;

    char reason[CHANNEL_TEXT_SIZE] = "";
    if (read(server.log_fd, reason, sizeof reason - 1) <= 0)
        return;
    reason[strcspn(reason, "\n")] = '\0';
    ring_server_note_no_collector(reason);
}

bool ring_server_was_reached(void)
{
    return server.was_reached;
}

void ring_server_close(void)
{
    ring_server_finish();
    channel_close(&server.channel);
    close_log();
    remove_folder();
}
