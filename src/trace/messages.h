/* messages.h - checks the collector's messages, and applies them to the profile. */
#ifndef LUATOP_TRACE_MESSAGES_H
#define LUATOP_TRACE_MESSAGES_H

#include "profile/profile.h"

/* The bytes may change while they are read. Returns the notice that stops the profile, or 0. */
unsigned messages_decode(struct profile *profile, struct bytes message);

#endif
