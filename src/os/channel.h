/*
 * channel.h - requests from the processes of a command to luatop, which may answer with a file.
 *
 * A client needs only the address, and holds no descriptor between calls. The server listens under
 * an abstract name, which every mount namespace shares, and at a path, which every network
 * namespace shares. Anyone can see those, so the address also has two random keys: a request must
 * carry the first, and a reply the second.
 *
 * A client that cannot use sockets, or reaches neither name, may still open the file through /proc.
 */
#ifndef LUATOP_OS_CHANNEL_H
#define LUATOP_OS_CHANNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    CHANNEL_KEY_LENGTH = 24,
    CHANNEL_ADDRESS_SIZE = 160,
    CHANNEL_TEXT_SIZE = 512,
    CHANNEL_FILE_MODE = 0666, /* open to every user, since a command may change its own */
};

/* A thread, by the numbers that it has in the server's pid namespace. The kernel supplies them. */
struct channel_client {
    pid_t pid, tid;
};

/* The server's side. */

struct channel {
    char address[CHANNEL_ADDRESS_SIZE]; /* the two keys, facts about the server, then the path */
    int sockets[2];                     /* the abstract one and the one at the path; -1 for none */
};

struct channel_request {
    struct channel_client client;
    uid_t user;
    int kind; /* above 0 */
    char text[CHANNEL_TEXT_SIZE];
    int reply_socket;
};

/* Fills a string with CHANNEL_KEY_LENGTH random letters. False, with errno, on failure. */
bool channel_make_key(char key[CHANNEL_KEY_LENGTH + 1]);

/*
 * `file` is the one for channel_open_file, or -1, and `purpose` is for channel_purpose. The caller
 * removes the path afterwards. False, with errno, on failure; that there can be no socket is none.
 */
bool channel_open(struct channel *channel, const char *path, int file, unsigned purpose);

/* Waits for a request, which must then get a reply. False after channel_shut_down. */
bool channel_receive(const struct channel *channel, struct channel_request *request);

/* `file` is a descriptor to send along, or -1. It never blocks. False if the client has left. */
bool channel_reply(const struct channel *channel, const struct channel_request *request, int file);

/* Later calls fail at once. Any thread may do this. */
void channel_shut_down(const struct channel *channel);
void channel_close(const struct channel *channel);

/* The client's side. */

/* A number from the server that is part of the address, and so needs no request. 0 without one. */
unsigned channel_purpose(const char *address);

/* Returns the reply's descriptor, which is close-on-exec; -1 without one, or without a reply. */
int channel_call(const char *address, int kind, const char *text);

/* The same, and says whether there was a reply. */
int channel_ask(const char *address, int kind, const char *text, bool *is_answered);

/*
 * Opens the server's file without asking it, as only a process with the server's rights can; or
 * returns -1. A client for which procfs_is_own holds is then in the server's pid namespace.
 */
int channel_open_file(const char *address);

/* The same for another of the server's descriptors, if that is of an unnamed file with this inode.
 */
int channel_open_descriptor(const char *address, int fd, uint64_t inode);

/*
 * The calling thread as it is known to the server that last gave this process a descriptor, or to
 * itself if none did. Not thread-safe, either with itself or with a call that gets a descriptor.
 */
struct channel_client channel_identity(void);

#endif
