#include "session/ring_server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "collector/injection_names.h"
#include "os/channel.h"
#include "os/thread.h"
#include "trace/writer_process.h"

enum {
    PATH_SIZE = 96,
    FOLDER_LETTERS = 10,
};

static struct {
    struct ring *ring;
    int ring_fd, log_fd;
    bool serves_one_state, has_folder, is_running;
    char folder[32], socket[PATH_SIZE], log[PATH_SIZE], link[PATH_SIZE];
    struct channel channel;
    pthread_t thread;
    struct error missed; /* only the thread uses it while it runs */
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
bool ring_server_open(struct ring *ring, int ring_fd)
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
    server.ring = ring;
    server.ring_fd = ring_fd;
    server.serves_one_state = !ring->any_state;
    server.missed.text[0] = '\0';
    if (channel_open(&server.channel, server.socket, ring_fd))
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

static void answer_claim(const struct channel_request *request)
{
    const bool is_granted = ring_take(server.ring, request->client.pid);
    if (is_granted)
        writer_admit(request->client.pid);
    if (!channel_reply(&server.channel, request, is_granted ? server.ring_fd : -1) && is_granted) {
        server.ring->owner = 0;
        atomic_fetch_or(&server.ring->troubles, TROUBLE_UNCOVERED);
    }
    /* No other process will ask, so clean up now, in case luatop is killed later. */
    if (server.serves_one_state) {
        close_log();
        remove_folder();
    }
}

static void note_missed(enum ring_trouble trouble, const char *start, const char *text)
{
    atomic_fetch_or(&server.ring->troubles, trouble);
    if (!*server.missed.text)
        error_describe(&server.missed, EXIT_LUATOP_FAILED, "%s%s", start, text);
}

void ring_server_note_no_collector(const char *reason)
{
    note_missed(TROUBLE_UNSUPPORTED_LUA,
                "cannot profile an interpreter that cannot load luatop's collector (try "
                "--mode sample): ",
                reason);
}

static void *serve(void *unused)
{
    for (struct channel_request request; channel_receive(&server.channel, &request);) {
        if (request.kind == INJECTION_CLAIM_RING) {
            answer_claim(&request);
            continue;
        }
        note_missed(request.kind == INJECTION_UNCOVERED ? TROUBLE_UNCOVERED
                                                        : TROUBLE_UNSUPPORTED_LUA,
                    "", request.text);
        channel_reply(&server.channel, &request, -1);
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

const char *ring_server_missed(void)
{
    return *server.missed.text ? server.missed.text : NULL;
}

void ring_server_close(void)
{
    ring_server_finish();
    channel_close(&server.channel);
    close_log();
    remove_folder();
}
