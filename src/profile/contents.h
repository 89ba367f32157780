/* contents.h - keeps a derived snapshot's figures in step with what it says that it holds. */
#ifndef LUATOP_PROFILE_CONTENTS_H
#define LUATOP_PROFILE_CONTENTS_H

#include "profile/snapshot.h"

/* Sets the snapshot's contents, and takes out the figures and marks that those do not cover. */
void contents_keep(struct snapshot *snapshot, unsigned contents);

/*
 * For a part of a mixed profile: clears `is_sampled` for the functions that none of the part's
 * samples is within. False when memory runs out.
 */
bool contents_review_sampled(struct snapshot *snapshot);

#endif
