/* How the report words sizes, times and RDDs. Results live in the arena. */
#ifndef DRIVER_REPORT_WORDING_H
#define DRIVER_REPORT_WORDING_H

#include "driver/report/history.h"
#include "runtime/base/arena.h"

const char *wording_bytes(struct arena *arena, uint64_t bytes);
const char *wording_seconds(struct arena *arena, double seconds);
/* "1 task", "1,200 tasks"; the bare number if `noun` is NULL. */
const char *wording_count(struct arena *arena, uint64_t count, const char *noun);
/* How many characters UTF-8 text has. */
size_t wording_width(const char *text);
/* A copy of at most `width` characters, the last an ellipsis if some were cut. */
char *wording_shorten(struct arena *arena, const char *text, size_t width);
const char *wording_file_name(const char *path);

/* The user's name for it, or else the call and function that made it. */
const char *wording_rdd_name(struct arena *arena, const struct logged_rdd *rdd);
/* The name, number and source line. One that the library made for itself stands for the result of
 * the call that made it or, in an action, for the action's input. `rdd` may be NULL. */
const char *wording_rdd(struct arena *arena, const struct logged_rdd *rdd);
/* One line on the whole run, without the program's name. */
const char *wording_overview(struct arena *arena, const struct history *history);

#endif
