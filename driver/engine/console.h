/* What the user sees while a job runs: executors' output, warnings and, on a terminal, progress and
 * news of faults. It has a lock of its own, taken after the engine's. Any thread. */
#ifndef DRIVER_ENGINE_CONSOLE_H
#define DRIVER_ENGINE_CONSOLE_H

#include "driver/core/core.h"
#include "runtime/launch/launch.h"

enum { PROGRESS_LINES = 8 };

struct console *console_new(struct terminal terminal);
void console_free(struct console *console);

/* Whole lines for stream 1 or 2. */
void console_print(struct console *console, uint32_t stream, rdd_bytes lines);
void console_tell(struct console *console, const struct log_event *event);
/* Replaces the progress lines. Stages of jobs younger than half a second are left out. */
void console_show_progress(struct console *console, const struct stage_progress *stages,
                           size_t count, uint64_t now);

#endif
