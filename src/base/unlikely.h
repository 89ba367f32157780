/* unlikely.h - keeps a rare case out of a hot path's straight line. */
#ifndef LUATOP_BASE_UNLIKELY_H
#define LUATOP_BASE_UNLIKELY_H

#define unlikely(condition) __builtin_expect(!!(condition), 0)

#endif
