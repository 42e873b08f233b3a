#include "driver/engine/inputs.h"

#include "runtime/data/batch.h"

struct input {
    struct buffer *partitions;
    uint32_t count;
    ARRAY(rdd_bytes) batches; /* of all partitions */
    size_t *first_batch;      /* per partition, and one past the last */
};

static void input_free(struct input *input) {
    if (!input) return;
    for (uint32_t i = 0; i < input->count; i++) buffer_fini(&input->partitions[i]);
    free(input->partitions);
    array_fini(&input->batches);
    free(input->first_batch);
    free(input);
}

void inputs_hold(struct inputs *inputs, uint32_t node, struct buffer *partitions, uint32_t count) {
    struct input *input = xmalloc(sizeof *input);
    *input = (struct input){.partitions = partitions,
                            .count = count,
                            .first_batch = xcalloc((size_t)count + 1, sizeof(size_t))};
    for (uint32_t i = 0; i < count; i++) {
        for (size_t at = 0; at < partitions[i].size; at += array_last(&input->batches).size) {
            const struct packed_batch *batch = (const void *)(partitions[i].data + at);
            array_push(&input->batches, (rdd_bytes){(const char *)batch, batch->size});
        }
        input->first_batch[i + 1] = input->batches.count;
    }
    input_free(map_put(&inputs->by_node, node, input));
}

void inputs_release(struct inputs *inputs, uint32_t node) {
    input_free(map_remove(&inputs->by_node, node));
}

struct message inputs_read(const struct inputs *inputs, const struct message *call) {
    const struct read_input *request = &call->read_input;
    struct message reply = {.kind = MSG_REPLY, .call = call->call};
    const struct input *input = map_get(&inputs->by_node, request->block.node);
    if (!input || request->block.partition >= input->count) {
        reply.status = REPLY_MISSING;
        return reply;
    }
    size_t index = input->first_batch[request->block.partition] + request->batch;
    size_t end = input->first_batch[request->block.partition + 1];
    if (index < end) reply.payload = input->batches.items[index];
    reply.input_batch.is_last = index + 1 >= end;
    return reply;
}

void inputs_fini(struct inputs *inputs) {
    map_each (entry, &inputs->by_node) input_free(entry->value);
    map_fini(&inputs->by_node);
}
