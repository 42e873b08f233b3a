#include "driver/engine/inputs.h"

#include "runtime/plan/parameters.h"

/* How many sources an executor is given in case its own fails, before it turns to the driver. */
enum { SPARE_SOURCES = 3 };

/* An executor that has asked for a broadcast. */
struct recipient {
    struct peer peer;
    uint64_t host;
    struct peer source;
};

struct input {
    struct buffer *partitions;
    uint32_t count;
    bool is_broadcast;
    ARRAY(rdd_bytes) batches; /* of all partitions */
    size_t *first_batch;      /* per partition, and one past the last */
    ARRAY(struct recipient) recipients;
    ARRAY(struct peer) tree; /* the first recipient of each host, in heap order */
};

static void input_free(struct input *input) {
    if (!input) return;
    for (uint32_t i = 0; i < input->count; i++) buffer_fini(&input->partitions[i]);
    free(input->partitions);
    array_fini(&input->batches);
    free(input->first_batch);
    array_fini(&input->recipients);
    array_fini(&input->tree);
    free(input);
}

static rdd_bytes part_at(const struct node *node, const struct buffer *data, size_t at) {
    if (node->op == OP_BROADCAST)
        return broadcast_piece(buffer_bytes(data), (uint32_t)(at / BROADCAST_PIECE_BYTES));
    const struct packed_batch *batch = (const void *)(data->data + at);
    return (rdd_bytes){(const char *)batch, batch->size};
}

void inputs_hold(struct inputs *inputs, const struct node *node, struct buffer *partitions) {
    uint32_t count = node->partitions;
    struct input *input = xmalloc(sizeof *input);
    *input = (struct input){.partitions = partitions,
                            .count = count,
                            .is_broadcast = node->op == OP_BROADCAST,
                            .first_batch = xcalloc((size_t)count + 1, sizeof(size_t))};
    for (uint32_t i = 0; i < count; i++) {
        for (size_t at = 0; at < partitions[i].size; at += array_last(&input->batches).size)
            array_push(&input->batches, part_at(node, &partitions[i], at));
        input->first_batch[i + 1] = input->batches.count;
    }
    input_free(map_put(&inputs->by_node, node->id, input));
}

void inputs_release(struct inputs *inputs, uint32_t node) {
    input_free(map_remove(&inputs->by_node, node));
}

void inputs_serve(const struct inputs *inputs, struct link_compression *links, struct peer caller,
                  const struct message *call) {
    const struct read_input *request = &call->read_input;
    struct message reply = {.kind = MSG_REPLY, .call = call->call, .status = REPLY_MISSING};
    const struct input *input = map_get(&inputs->by_node, request->block.node);
    if (input && request->block.partition < input->count) {
        size_t index = input->first_batch[request->block.partition] + request->batch;
        size_t end = input->first_batch[request->block.partition + 1];
        reply.status = REPLY_OK;
        if (index < end) reply.payload = input->batches.items[index];
        reply.input_batch.is_last = index + 1 >= end;
    }
    if (input && input->is_broadcast)
        link_send_piece(links, caller, request->block.node, reply);
    else
        transport_send(links->transport, caller, &reply);
}

/* Returns the executor's index among the recipients. One that asks again keeps its place. */
static size_t add_recipient(struct input *input, struct peer peer, uint64_t host) {
    struct recipient added = {peer, host, DRIVER};
    array_each (earlier, &input->recipients) {
        if (peer_equal(earlier->peer, peer)) return (size_t)(earlier - input->recipients.items);
        if (earlier->host == host) added.source = earlier->peer;
    }
    if (peer_equal(added.source, DRIVER)) {
        if (input->tree.count) added.source = input->tree.items[(input->tree.count - 1) / 2];
        array_push(&input->tree, peer);
    }
    array_push(&input->recipients, added);
    return input->recipients.count - 1;
}

struct message inputs_locate(struct inputs *inputs, struct peer caller,
                             const struct message *call) {
    struct message reply = {.kind = MSG_REPLY, .call = call->call};
    struct input *input = map_get(&inputs->by_node, call->locate_broadcast.node);
    if (!input) {
        reply.status = REPLY_MISSING;
        return reply;
    }
    size_t index = add_recipient(input, caller, call->locate_broadcast.host);
    struct peer source = input->recipients.items[index].source;
    inputs->sources.count = 0;
    if (index > 0) array_push(&inputs->sources, source);
    for (size_t i = index; i-- > 0 && inputs->sources.count <= SPARE_SOURCES;)
        if (!peer_equal(input->recipients.items[i].peer, source))
            array_push(&inputs->sources, input->recipients.items[i].peer);
    array_push(&inputs->sources, DRIVER);
    reply.payload = (rdd_bytes){(const char *)inputs->sources.items,
                                inputs->sources.count * sizeof(struct peer)};
    return reply;
}

rdd_bytes inputs_broadcast_value(const struct inputs *inputs, const struct node *node) {
    const struct input *input = map_get(&inputs->by_node, node->id);
    if (input) return buffer_bytes(input->partitions);
    size_t head = sizeof(struct broadcast_parameters);
    return (rdd_bytes){node->parameters.data + head, node->parameters.size - head};
}

void inputs_fini(struct inputs *inputs) {
    array_fini(&inputs->sources);
    map_each (entry, &inputs->by_node) input_free(entry->value);
    map_fini(&inputs->by_node);
}
