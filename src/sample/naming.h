/* naming.h - names a remote function by what the process's memory says of it. */
#ifndef LUATOP_SAMPLE_NAMING_H
#define LUATOP_SAMPLE_NAMING_H

#include "sample/walk.h"
#include "vm/definitions.h"

/* Each leaves "" if it finds no name. Names are raw bytes. */

/* By its place in package.loaded, such as string.rep. */
void naming_by_library(struct memory_cache *cache, const struct walk_frame *frame,
                       char name[VM_NAME_SIZE]);

/* By the variable or field through which `caller` is calling. */
void naming_by_call_site(struct memory_cache *cache, const struct walk_frame *caller,
                         char name[VM_NAME_SIZE]);

#endif
