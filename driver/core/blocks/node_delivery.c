#include "driver/core/blocks/node_delivery.h"

#include "driver/core/cluster/announcements.h"
#include "driver/core/outbox.h"

/* A released node with less data than this may stay on the executors until the next message. */
#define SMALL_NODE_BYTES (64 * KIB)

static bool was_ever_sent(const struct rdd_state *state) { return state->sent_to.count > 0; }

static uint64_t bit_of(const struct executor_state *executor) {
    return (uint64_t)1 << executor_index(executor) % 64;
}

static bool was_sent_to(const struct rdd_state *state, const struct executor_state *executor) {
    size_t word = executor_index(executor) / 64;
    return word < state->sent_to.count && state->sent_to.items[word] & bit_of(executor);
}

void node_delivery_fini(struct rdd_state *state) {
    array_fini(&state->sent_to);
    buffer_fini(&state->unsent);
}

void node_delivery_changed(struct core *core, struct rdd_state *state, struct buffer encoded) {
    buffer_fini(&state->unsent);
    if (was_ever_sent(state))
        announcements_add(core, (struct message){.kind = MSG_DEFINE}, encoded);
    else
        state->unsent = encoded;
}

void node_delivery_released(struct core *core, const struct rdd_state *state) {
    if (!was_ever_sent(state)) return;
    announcements_add(core, (struct message){.kind = MSG_RELEASE, .node = state->node->id},
                      (struct buffer){0});
    if (state->blocks || state->node->parameters.size >= SMALL_NODE_BYTES ||
        state->node->op == OP_BROADCAST)
        announcements_flush(core);
}

void node_delivery_executor_arrived(struct core *core, const struct executor_state *executor) {
    map_each (entry, lineage_all(core)) {
        struct rdd_state *state = entry->value;
        if (was_sent_to(state, executor))
            state->sent_to.items[executor_index(executor) / 64] &= ~bit_of(executor);
    }
}

/* All of a step's messages share one encoding, which is not kept beyond the step, since it would
 * double the memory of a large environment. False if the node's code has been unloaded. */
static bool encode(struct core *core, struct rdd_state *state) {
    if (state->encoded_in_step == core->steps) return true;
    struct buffer encoded = state->unsent;
    state->unsent = (struct buffer){0};
    struct error error;
    bool succeeded = encoded.size || node_encode(state->node, &encoded, &error);
    outbox_keep(core, encoded);
    if (!succeeded) {
        outbox_warn(core, 0, outbox_text(core, "%s", error.message));
        return false;
    }
    state->encoded = buffer_bytes(&encoded);
    state->encoded_in_step = core->steps;
    return true;
}

/* Announcements are flushed first, so that no older version of the node can arrive later. */
bool node_delivery_send(struct core *core, struct rdd_state *state,
                        const struct executor_state *executor) {
    if (!encode(core, state)) return false;
    announcements_flush(core);
    outbox_send(core, executor->peer,
                (struct message){.kind = MSG_DEFINE, .payload = state->encoded});
    while (state->sent_to.count <= executor_index(executor) / 64) array_push(&state->sent_to, 0);
    state->sent_to.items[executor_index(executor) / 64] |= bit_of(executor);
    return true;
}

static void send_if_new(struct core *core, uint32_t id, const struct executor_state *executor) {
    struct rdd_state *state = lineage_find(core, id);
    if (state && !was_sent_to(state, executor)) node_delivery_send(core, state, executor);
}

void node_delivery_send_stage(struct core *core, const struct stage *stage,
                              const struct executor_state *executor) {
    array_each (id, &stage->nodes) send_if_new(core, *id, executor);
}

void node_delivery_answer_fetch(struct core *core, const struct executor_state *caller,
                                const struct message *call) {
    struct rdd_state *state = lineage_find(core, call->node);
    bool sent = state && node_delivery_send(core, state, caller);
    outbox_reply(core, caller->peer, call,
                 (struct message){.status = sent ? REPLY_OK : REPLY_MISSING});
}
