/* lighttpd.h - a web server on loopback that runs Lua in two workers. */
#ifndef LUATOP_TESTS_LIGHTTPD_H
#define LUATOP_TESTS_LIGHTTPD_H

/* Starts a command line that runs lighttpd. */
#define WITH_SBIN "PATH=$PATH:/usr/sbin:/usr/local/sbin; "

/*
 * Writes lighttpd.conf, in which /cheap runs cheap.lua and /dear runs dear.lua, and returns the
 * port. It skips the test without lighttpd, or without LuaSocket for a client.
 */
int configure_lighttpd(void);

#endif
