/* Writes the core's log events as the JSON lines of docs/events.md. Under the engine's lock. */
#ifndef DRIVER_ENGINE_EVENT_LOG_H
#define DRIVER_ENGINE_EVENT_LOG_H

#include "driver/core/log_event.h"
#include "runtime/launch/launch.h"

/* Replaces the file that the settings name. */
struct event_log *event_log_new(const struct launch *launch, uint64_t now, struct error *error);
void event_log_add(struct event_log *log, const struct log_event *event, uint64_t now);
/* Writes what was added. False the first time that fails; the log then ends there. */
bool event_log_flush(struct event_log *log, struct error *error);
void event_log_free(struct event_log *log, uint64_t now);

#endif
