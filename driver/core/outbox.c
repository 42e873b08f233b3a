/* The commands of the current step, and the memory they point to. */
#include "driver/core/parts.h"

void outbox_reset(struct core *core) {
    core->out.commands.count = 0;
    while (core->out.spent.count) buffer_fini(&array_pop(&core->out.spent));
    arena_fini(&core->out.arena);
}

void outbox_fini(struct core *core) {
    outbox_reset(core);
    array_each (notice, &core->out.notices) buffer_fini(&notice->payload);
    array_fini(&core->out.notices);
    array_fini(&core->out.spent);
    array_fini(&core->out.commands);
}

void outbox_command(struct core *core, struct command command) {
    array_push(&core->out.commands, command);
}

void outbox_send(struct core *core, struct peer to, struct message message) {
    outbox_command(core, (struct command){.kind = COMMAND_SEND, .peer = to, .message = message});
}

void outbox_reply(struct core *core, struct peer to, const struct message *call, struct reply reply,
                  const struct peer *peers) {
    reply.call = call->request.call;
    rdd_bytes payload = {(const char *)peers, reply.count * sizeof *peers};
    outbox_send(core, to, (struct message){.kind = MSG_REPLY, .reply = reply, .payload = payload});
}

void outbox_send_drop(struct core *core, struct peer to, struct block_id block) {
    outbox_send(core, to, (struct message){.kind = MSG_DROP, .request.block = block});
}

void outbox_tell_supervisor(struct core *core, const struct member *member,
                            struct message message) {
    if (member->supervised) outbox_send(core, (struct peer){member->peer.executor, 0}, message);
}

void outbox_notice(struct core *core, struct message message, struct buffer payload) {
    message.payload = buffer_bytes(&payload);
    array_push(&core->out.notices, (struct notice){message, payload});
}

void outbox_flush_notices(struct core *core) {
    array_each (notice, &core->out.notices) {
        members_each (member, core)
            if (member->state == MEMBER_UP) outbox_send(core, member->peer, notice->message);
        array_push(&core->out.spent, notice->payload);
    }
    core->out.notices.count = 0;
}

uint64_t outbox_barrier(struct core *core, const struct member *only) {
    struct message barrier = {.kind = MSG_BARRIER, .request.token = ++core->out.barrier};
    if (only)
        outbox_send(core, only->peer, barrier);
    else
        outbox_notice(core, barrier, (struct buffer){0});
    outbox_flush_notices(core);
    return core->out.barrier;
}

bool outbox_barrier_passed(const struct core *core, uint64_t barrier) {
    members_each (member, core)
        if (member->state == MEMBER_UP && member->synced < barrier) return false;
    return true;
}

void outbox_note(struct core *core, struct note note) {
    outbox_command(core, (struct command){.kind = COMMAND_NOTE, .note = note});
}

const char *outbox_payload_text(struct core *core, rdd_bytes payload) {
    return payload.size ? arena_copy(&core->out.arena, payload.data, payload.size) : "";
}

void outbox_warn(struct core *core, uint32_t executor, const char *text) {
    outbox_note(core, (struct note){.kind = NOTE_WARNING, .peer.executor = executor, .text = text});
}
