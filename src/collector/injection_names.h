/* injection.h - the names by which luatop tells a new process where its ring and collector are. */
#ifndef LUATOP_COLLECTOR_INJECTION_NAMES_H
#define LUATOP_COLLECTOR_INJECTION_NAMES_H

#define INJECTION_COLLECTOR_FILE "luatop-collector.so"
#define INJECTION_PRELOAD_FILE "luatop-preload.so"
#define INJECTION_MODULE_FILE "luatop.so"

/* The stock interpreter runs this variable's code before any other. */
#define INJECTION_INIT "LUA_INIT_5_4"

/* For other hosts. luatop's library comes first in LD_PRELOAD, and reads these paths. */
#define INJECTION_RING "LUATOP_RING"
#define INJECTION_COLLECTOR "LUATOP_COLLECTOR"

#endif
