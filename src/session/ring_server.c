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
    const struct settings *settings;
    struct unreached *unreached; /* NULL in a run that traces nothing */
    struct abort_table *_Atomic aborts;
    int link_fd, log_fd, aborts_fd;
    bool has_folder, is_running;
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
bool ring_server_open(const struct settings *settings, struct unreached *unreached, int link_fd)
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
    server.settings = settings;
    server.link_fd = link_fd;
    server.unreached = unreached;
    server.was_reached = false;
    const unsigned plan = (unreached ? PLAN_TRACE_PUC : 0) |
                          (settings_trace_luajit(settings) ? PLAN_TRACE_LUAJIT : 0) |
                          (settings_sample_luajit(settings) ? PLAN_SAMPLE_LUAJIT : 0);
    if (channel_open(&server.channel, server.socket, link_fd, plan))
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

/*
 * Once the one script of a run is served, its threads and forks will use the abstract name. So the
 * files go now, in case luatop is killed later.
 */
static void clean_up_early(void)
{
    if (!server.settings->exec && server.has_folder) {
        close_log();
        remove_folder();
    }
}

static void give_ring(const struct channel_request *request)
{
    const int fd =
        admission_admit(server.unreached->admission, request->client.pid, request->client.tid);
    channel_reply(&server.channel, request, fd);
    if (fd >= 0)
        close(fd);
    clean_up_early();
}

static void serve_luajit(const struct channel_request *request)
{
    const bool is_sampled = settings_sample_luajit(server.settings);
    if (server.unreached)
        unreached_add_luajit(server.unreached, request->client.pid, is_sampled);
    if (is_sampled && !server.aborts)
        server.aborts = abort_table_create(&server.aborts_fd);
    channel_reply(&server.channel, request, server.aborts ? server.aborts_fd : -1);
    clean_up_early();
}

struct abort_table *ring_server_aborts(void)
{
    return server.aborts;
}

void ring_server_note_no_collector(const char *reason)
{
    if (server.unreached)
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
        if (!is_of_run(&request) || (!server.unreached && request.kind != INJECTION_NOTE_LUAJIT)) {
            channel_reply(&server.channel, &request, -1);
        } else if (request.kind == INJECTION_NOTE_LUAJIT) {
            serve_luajit(&request);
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
    if (server.aborts) {
        abort_table_unmap(server.aborts);
        close(server.aborts_fd);
        server.aborts = NULL;
    }
}
