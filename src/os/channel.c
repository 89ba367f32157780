/*
 * A request is one datagram, so no client can keep the server waiting. It carries one end of a
 * socket pair for the reply, which closes by itself if the server dies.
 */
#include "os/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/seccomp.h"

enum {
    FACTS_OFFSET = 2 * CHANNEL_KEY_LENGTH, /* in an address */
    KIND_IDENTIFY = 0,
    TIMEOUT_SECONDS = 10,
};

/* The numbers in an address, in their order there. */
enum server_fact {
    FACT_FILTERS, /* the count of its seccomp filters; INT_MIN if they forbid sockets */
    FACT_PID,
    FACT_DESCRIPTOR, /* of its file */
    FACT_INODE,
    FACT_PURPOSE,
};

struct datagram {
    char key[CHANNEL_KEY_LENGTH];
    int kind;                     /* of a request */
    char text[CHANNEL_TEXT_SIZE]; /* of a request */
    struct channel_client client; /* in a reply */
};

/*
 * For channel_identity: the server's address, and the thread that last called it, by its ids in its
 * own pid namespace and in the server's.
 */
static char known_address[CHANNEL_ADDRESS_SIZE];
static struct channel_client known_inside, known_outside;

static bool send_datagram(int from, struct sockaddr_un *to, struct datagram *datagram, int file,
                          int flags)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = { 0 };
    const struct msghdr message = {
        .msg_name = to,
        .msg_namelen = to ? sizeof *to : 0,
        .msg_iov = &(struct iovec){ datagram, sizeof *datagram },
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = file < 0 ? 0 : sizeof control,
    };
    struct cmsghdr *part = (struct cmsghdr *)control;
    part->cmsg_len = CMSG_LEN(sizeof file);
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(part), &file, sizeof file);
    while (sendmsg(from, &message, MSG_NOSIGNAL | flags) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

/* False, with `file` -1, unless a whole datagram with this key arrives. */
static bool receive_datagram(int from, const char *key, struct datagram *datagram, int *file,
                             struct ucred *sender)
{
    /* The kernel drops any descriptor that does not fit after the credentials. */
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *sender) + CMSG_LEN(sizeof *file)];
    struct msghdr message = {
        .msg_iov = &(struct iovec){ datagram, sizeof *datagram },
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sender ? sizeof control : CMSG_LEN(sizeof *file),
    };
    *file = -1;
    ssize_t size;
    while ((size = recvmsg(from, &message, MSG_CMSG_CLOEXEC)) < 0)
        if (errno != EINTR)
            return false;
    for (size_t at = 0; at < message.msg_controllen;) {
        const struct cmsghdr *part = (const struct cmsghdr *)(control + at);
        if (part->cmsg_type == SCM_RIGHTS)
            memcpy(file, CMSG_DATA(part), sizeof *file);
        if (part->cmsg_type == SCM_CREDENTIALS && sender)
            memcpy(sender, CMSG_DATA(part), sizeof *sender);
        at += CMSG_ALIGN(part->cmsg_len);
    }
    int difference = size != sizeof *datagram;
    for (size_t i = 0; size == sizeof *datagram && i < CHANNEL_KEY_LENGTH; i++)
        difference |= datagram->key[i] ^ key[i]; /* in a time that tells nothing about the key */
    if (difference && *file >= 0) {
        close(*file);
        *file = -1;
    }
    return !difference;
}

static struct sockaddr_un socket_name(const char *address, bool is_abstract)
{
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    snprintf(name.sun_path + is_abstract, sizeof name.sun_path - 1, "%s", strchr(address, '/'));
    return name;
}

static bool is_address(const char *text)
{
    return strlen(text) > FACTS_OFFSET && strchr(text + FACTS_OFFSET, '/');
}

static long long fact_of(const char *address, enum server_fact fact)
{
    char *next = (char *)address + FACTS_OFFSET;
    long long value = 0;
    for (int i = 0; i <= (int)fact; i++)
        value = strtoll(next + (*next == ','), &next, 10);
    return value;
}

bool channel_make_key(char key[CHANNEL_KEY_LENGTH + 1])
{
    if (getrandom(key, CHANNEL_KEY_LENGTH, 0) != CHANNEL_KEY_LENGTH)
        return false;
    for (size_t i = 0; i < CHANNEL_KEY_LENGTH; i++)
        key[i] = (char)('a' + (unsigned char)key[i] % 26);
    key[CHANNEL_KEY_LENGTH] = '\0';
    return true;
}

static int open_socket(struct sockaddr_un name)
{
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0 &&
                   bind(fd, (const struct sockaddr *)&name, sizeof name) == 0))
        return fd;
    close(fd);
    return -1;
}

/* Under a filter a child tries first, since the attempt may be fatal. */
static bool may_make_sockets(int filters)
{
    if (filters <= 0)
        return true;
    const pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
        _exit(socket(AF_UNIX, SOCK_DGRAM, 0) < 0);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool channel_open(struct channel *channel, const char *path, int file, unsigned purpose)
{
    char *address = channel->address;
    struct stat status = { 0 };
    if ((file >= 0 && fstat(file, &status) != 0) || !channel_make_key(address) ||
        !channel_make_key(address + CHANNEL_KEY_LENGTH))
        return false;
    const int filters = seccomp_count_filters();
    const bool has_sockets = may_make_sockets(filters);
    snprintf(address + FACTS_OFFSET, CHANNEL_ADDRESS_SIZE - FACTS_OFFSET, "%d,%d,%d,%lld,%u%s",
             has_sockets ? filters : INT_MIN, (int)getpid(), file, (long long)status.st_ino,
             purpose, path);
    channel->sockets[0] = has_sockets ? open_socket(socket_name(address, true)) : -1;
    channel->sockets[1] = channel->sockets[0] < 0 ? -1 : open_socket(socket_name(address, false));
    if (channel->sockets[1] >= 0)
        chmod(path, CHANNEL_FILE_MODE);
    return true;
}

bool channel_reply(const struct channel *channel, const struct channel_request *request, int file)
{
    struct datagram reply = { .client = request->client };
    memcpy(reply.key, channel->address + CHANNEL_KEY_LENGTH, sizeof reply.key);
    const bool sent = send_datagram(request->reply_socket, NULL, &reply, file, MSG_DONTWAIT);
    close(request->reply_socket);
    return sent;
}

static bool take_request(const struct channel *channel, int from, struct channel_request *request)
{
    struct datagram datagram;
    struct ucred sender = { 0 };
    if (!receive_datagram(from, channel->address, &datagram, &request->reply_socket, &sender))
        return false;
    /*
     * Credentials have no thread id. So the client makes its thread the owner of the reply socket,
     * and the kernel translates that id into this pid namespace.
     */
    struct f_owner_ex thread = { 0 };
    fcntl(request->reply_socket, F_GETOWN_EX, &thread);
    request->client = (struct channel_client){ sender.pid, thread.pid };
    request->user = sender.uid;
    request->kind = datagram.kind;
    snprintf(request->text, sizeof request->text, "%.*s", CHANNEL_TEXT_SIZE - 1, datagram.text);
    if (request->kind == KIND_IDENTIFY)
        channel_reply(channel, request, -1);
    return request->kind != KIND_IDENTIFY;
}

bool channel_receive(const struct channel *channel, struct channel_request *request)
{
    while (channel->sockets[0] >= 0) {
        struct pollfd sockets[2] = { { channel->sockets[0], POLLIN | POLLRDHUP, 0 },
                                     { channel->sockets[1], POLLIN, 0 } };
        poll(sockets, 2, -1);
        if (sockets[0].revents & POLLRDHUP)
            return false;
        for (size_t i = 0; i < 2; i++)
            if (sockets[i].revents && take_request(channel, sockets[i].fd, request))
                return true;
    }
    return false;
}

void channel_shut_down(const struct channel *channel)
{
    shutdown(channel->sockets[0], SHUT_RD);
    shutdown(channel->sockets[1], SHUT_RD);
}

void channel_close(const struct channel *channel)
{
    close(channel->sockets[0]);
    close(channel->sockets[1]);
}

unsigned channel_purpose(const char *address)
{
    return is_address(address) ? (unsigned)fact_of(address, FACT_PURPOSE) : 0;
}

static struct channel_client own_identity(void)
{
    return (struct channel_client){ getpid(), gettid() };
}

static bool send_request(const char *address, struct datagram *request, int reply_socket)
{
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    const struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    fcntl(reply_socket, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, gettid() });
    struct sockaddr_un abstract = socket_name(address, true), path = socket_name(address, false);
    const bool sent = send_datagram(fd, &abstract, request, reply_socket, 0) ||
                      send_datagram(fd, &path, request, reply_socket, 0);
    close(fd);
    return sent;
}

int channel_ask(const char *address, int kind, const char *text, bool *is_answered)
{
    int pair[2], file = -1;
    *is_answered = false;
    /* A filter that the server lacks may kill this process for making a socket. */
    if (!is_address(address) || seccomp_count_filters() > fact_of(address, FACT_FILTERS) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return -1;
    const struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    struct datagram datagram = { .kind = kind };
    memcpy(datagram.key, address, sizeof datagram.key);
    snprintf(datagram.text, sizeof datagram.text, "%s", text);
    const bool sent = send_request(address, &datagram, pair[1]);
    close(pair[1]);
    *is_answered =
        sent && receive_datagram(pair[0], address + CHANNEL_KEY_LENGTH, &datagram, &file, NULL);
    if (*is_answered && (file >= 0 || kind == KIND_IDENTIFY)) {
        if (file >= 0)
            snprintf(known_address, sizeof known_address, "%s", address);
        known_inside = own_identity();
        known_outside = datagram.client;
    }
    close(pair[0]);
    return file;
}

int channel_call(const char *address, int kind, const char *text)
{
    bool is_answered;
    return channel_ask(address, kind, text, &is_answered);
}

int channel_open_descriptor(const char *address, int fd, uint64_t inode)
{
    if (!is_address(address))
        return -1;
    char path[64];
    snprintf(path, sizeof path, "/proc/%lld/fd/%d", fact_of(address, FACT_PID), fd);
    /* The server may have ended, and its pid be another process's. */
    struct stat status;
    const bool is_same = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                         status.st_nlink == 0 && status.st_ino == inode;
    return is_same ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

int channel_open_file(const char *address)
{
    return is_address(address)
               ? channel_open_descriptor(address, (int)fact_of(address, FACT_DESCRIPTOR),
                                         (uint64_t)fact_of(address, FACT_INODE))
               : -1;
}

struct channel_client channel_identity(void)
{
    const struct channel_client own = own_identity();
    if (known_inside.pid == known_outside.pid && known_inside.tid == known_outside.tid)
        return own;
    if (own.tid != known_inside.tid)
        channel_call(known_address, KIND_IDENTIFY, "");
    return known_outside;
}
