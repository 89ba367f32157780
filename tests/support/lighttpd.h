/* lighttpd.h - a web server on loopback that runs Lua in two workers. */
#ifndef LUATOP_TESTS_LIGHTTPD_H
#define LUATOP_TESTS_LIGHTTPD_H

#include "readers.h"

/* The start of its command line. */
#define LIGHTTPD READERS "/server/lighttpd -m " READERS "/server"

/*
 * Writes lighttpd.conf, in which /cheap runs cheap.lua and /dear runs dear.lua, and returns the
 * port. It skips the test without lighttpd, or without LuaSocket for a client.
 */
int configure_lighttpd(void);

#endif
