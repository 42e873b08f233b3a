#include "driver/core/outbox.h"

struct outbox {
    ARRAY(struct command) commands;
    ARRAY(struct buffer) payloads;
    struct arena arena;
};

struct outbox *outbox_new(void) { return xcalloc(1, sizeof(struct outbox)); }

void outbox_reset(struct outbox *outbox) {
    outbox->commands.count = 0;
    while (outbox->payloads.count) buffer_fini(&array_pop(&outbox->payloads));
    arena_fini(&outbox->arena);
}

void outbox_free(struct outbox *outbox) {
    outbox_reset(outbox);
    array_fini(&outbox->payloads);
    array_fini(&outbox->commands);
    free(outbox);
}

struct commands outbox_commands(const struct outbox *outbox) {
    return (struct commands){outbox->commands.items, outbox->commands.count};
}

void outbox_command(struct core *core, struct command command) {
    array_push(&core->outbox->commands, command);
}

void outbox_send(struct core *core, struct peer to, struct message message) {
    outbox_command(core, (struct command){.kind = COMMAND_SEND, .peer = to, .message = message});
}

void outbox_reply(struct core *core, struct peer to, const struct message *call,
                  struct message reply) {
    reply.kind = MSG_REPLY;
    reply.call = call->call;
    outbox_send(core, to, reply);
}

void outbox_send_drop(struct core *core, struct peer to, struct block_id block) {
    outbox_send(core, to, (struct message){.kind = MSG_DROP, .block_id = block});
}

void outbox_log(struct core *core, struct log_event event) {
    outbox_command(core, (struct command){.kind = COMMAND_LOG, .logged = event});
}

void outbox_warn(struct core *core, uint32_t executor, const char *text) {
    outbox_log(core, (struct log_event){
                         .kind = LOG_USER_WARNING, .peer.executor = executor, .text = text});
}

struct arena *outbox_arena(struct core *core) { return &core->outbox->arena; }

const char *outbox_payload_text(struct core *core, rdd_bytes payload) {
    return payload.size ? arena_copy(outbox_arena(core), payload.data, payload.size) : "";
}

void outbox_keep(struct core *core, struct buffer payload) {
    array_push(&core->outbox->payloads, payload);
}
