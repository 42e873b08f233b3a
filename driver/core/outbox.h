/* The commands that the current step will return, and the memory that they point to. All of it is
 * freed when the next step begins. */
#ifndef DRIVER_CORE_OUTBOX_H
#define DRIVER_CORE_OUTBOX_H

#include "driver/core/state.h"
#include "runtime/base/arena.h"

struct outbox *outbox_new(void);
void outbox_free(struct outbox *outbox);
void outbox_reset(struct outbox *outbox);
struct commands outbox_commands(const struct outbox *outbox);

void outbox_command(struct core *core, struct command command);
void outbox_send(struct core *core, struct peer to, struct message message);
/* Sends `reply` as the MSG_REPLY to `call`. Its payload must last until the next step. */
void outbox_reply(struct core *core, struct peer to, const struct message *call,
                  struct message reply);

static inline rdd_bytes peers_payload(const struct peer *peers, uint32_t count) {
    return (rdd_bytes){(const char *)peers, count * sizeof *peers};
}

/* Tells an executor to drop its copy of a block. */
void outbox_send_drop(struct core *core, struct peer to, struct block_id block);
void outbox_log(struct core *core, struct log_event event);
/* `executor` is 0 for a warning of the driver's own. */
void outbox_warn(struct core *core, uint32_t executor, const char *text);

/* Logs an event that only the event log wants. Without a log, its fields are not evaluated. */
#define LOG_EVENT(core, ...) \
    ((core)->config.logging ? outbox_log(core, (struct log_event){__VA_ARGS__}) : (void)0)

/* Memory that lasts until the next step. */
struct arena *outbox_arena(struct core *core);
#define outbox_text(core, ...) arena_format(outbox_arena(core), __VA_ARGS__)
/* A message's payload as a string. */
const char *outbox_payload_text(struct core *core, rdd_bytes payload);
/* Takes over a buffer that this step's commands point into. */
void outbox_keep(struct core *core, struct buffer payload);

#endif
