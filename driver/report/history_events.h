/* How each event of the log changes a history. history.c calls this as it reads. Main thread. */
#ifndef DRIVER_REPORT_HISTORY_EVENTS_H
#define DRIVER_REPORT_HISTORY_EVENTS_H

#include "driver/report/history.h"

#include <jansson.h>

/* Takes the title from the log's first line. Fails unless that starts a log of a known version.
 * `event` is NULL if the line is not JSON. */
bool history_apply_first(struct history *history, const json_t *event, struct error *error);
/* Applies any later event. One of an unknown kind only advances the time. */
void history_apply(struct history *history, const json_t *event);
/* Forgets the cache's blocks, and frees their lists of copies. */
void history_clear_blocks(struct logged_cache *cache);

#endif
