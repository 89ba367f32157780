#include "collector/interrupt.h"

#include "collector/final_walk.h"
#include "collector/hooks.h"

enum {
    EVERY_EVENT = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT
};

typedef void signal_handler(int);

static struct collector *volatile watcher;
static signal_handler *interpreter_handler;

void interrupt_hook(lua_State *L, lua_Debug *event)
{
    (void)event;
    hooks_drop_chained(*collector_slot(L), L);
    final_walk_note_interrupt(*collector_slot(L), L);
    /* Each interpreter puts another function's position in front. */
    luaL_where(L, vm_runs_luajit() ? 0 : 1);
    lua_pushstring(L, "interrupted!");
    lua_concat(L, 2);
    lua_error(L);
}

static void on_interrupt(int signal_number)
{
    struct collector *collector = watcher;
    if (!collector) {
        interpreter_handler(signal_number);
        return;
    }
    lua_State *L = collector->main_thread;
    void *running = stacks_hide_thread(&collector->stacks);
    interpreter_handler(signal_number);
    const struct hook_setting set = hooks_chained(L);
    if ((set.mask | LUA_MASKLINE) == EVERY_EVENT && set.count == 1)
        vm_facts.set_hook(L, interrupt_hook, EVERY_EVENT, 1);
    stacks_show_thread(&collector->stacks, running);
    if (collector->ring)
        atomic_fetch_add(&collector->ring->interrupts, 1);
}

/* The first handler that is seen counts as the interpreter's. Any other is the script's own. */
void interrupt_watch(struct collector *collector)
{
    struct sigaction action;
    if (!collector->floor || sigaction(SIGINT, NULL, &action) != 0 ||
        action.sa_flags & SA_SIGINFO || action.sa_handler == SIG_DFL ||
        action.sa_handler == SIG_IGN)
        return;
    watcher = collector;
    if (!interpreter_handler)
        interpreter_handler = action.sa_handler;
    if (action.sa_handler == interpreter_handler) {
        action.sa_handler = on_interrupt;
        sigaction(SIGINT, &action, NULL);
    }
}

void interrupt_unwatch(const struct collector *collector)
{
    if (watcher == collector)
        watcher = NULL;
}
