/* saved_tracks.h - the sections of a saved profile that hold its tracks and their figures. */
#ifndef LUATOP_EXPORT_SAVED_TRACKS_H
#define LUATOP_EXPORT_SAVED_TRACKS_H

#include "export/saved_coder.h"

void saved_tracks_code(struct coder *coder);
void saved_tracks_code_resident(struct coder *coder);
void saved_tracks_code_figures(struct coder *coder);

#endif
