#include "lighttpd.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "command.h"
#include "suite.h"

static int free_port(void)
{
    struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(fd, (struct sockaddr *)&address, size) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    close(fd);
    return ntohs(address.sin_port);
}

int configure_lighttpd(void)
{
    test_needs("lua-socket", "$LUA -l socket -e ''");
    const int port = free_port();
    write_file("lighttpd.conf",
               text_of("server.modules = (\"mod_magnet\")\n"
                       "server.document-root = var.CWD\n"
                       "server.bind = \"127.0.0.1\"\nserver.port = %d\nserver.max-worker = 2\n"
                       "$HTTP[\"url\"] == \"/cheap\" {\n"
                       "  magnet.attract-raw-url-to = (var.CWD + \"/cheap.lua\") }\n"
                       "$HTTP[\"url\"] == \"/dear\" {\n"
                       "  magnet.attract-raw-url-to = (var.CWD + \"/dear.lua\") }\n",
                       port));
    test_needs("lighttpd (.ci/readers)", LIGHTTPD " -tt -f lighttpd.conf");
    return port;
}
