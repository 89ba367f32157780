#include "collector/interrupt.h"

#include <lauxlib.h>

#include "collector/hooks.h"

enum {
    EVERY_EVENT = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT
};

static struct collector *interrupted;
static void (*interpreter_handler)(int);

void interrupt_hook(lua_State *L, lua_Debug *event)
{
    (void)event;
    hooks_drop_chained(interrupted, L);
    luaL_error(L, "interrupted!");
}

static void on_interrupt(int signal_number)
{
    lua_State *L = interrupted->main_thread;
    void *running = interrupted->stacks.position.thread;
    interrupted->stacks.position.thread = NULL;
    interpreter_handler(signal_number);
    if (lua_gethookmask(L) == EVERY_EVENT && lua_gethookcount(L) == 1)
        lua_sethook(L, interrupt_hook, EVERY_EVENT, 1);
    interrupted->stacks.position.thread = running;
    if (interrupted->state != COLLECTOR_STOPPED)
        atomic_fetch_add(&interrupted->stream.ring->interrupts, 1);
}

void interrupt_watch(struct collector *collector)
{
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_flags & SA_SIGINFO ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        action.sa_handler == on_interrupt)
        return;
    interrupted = collector;
    interpreter_handler = action.sa_handler;
    action.sa_handler = on_interrupt;
    sigaction(SIGINT, &action, NULL);
}
