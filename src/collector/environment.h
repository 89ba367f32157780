/* environment.h - takes luatop's variables out of a process again. It uses nothing of Lua's. */
#ifndef LUATOP_COLLECTOR_ENVIRONMENT_H
#define LUATOP_COLLECTOR_ENVIRONMENT_H

/* A copy, for the caller to free, of a variable as environment_restore would leave it; or NULL. */
char *environment_users_value(const char *name);

/* Undoes injection_apply, but keeps any changes that a wrapper script has made since. */
void environment_restore(void);

#endif
