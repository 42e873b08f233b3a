/* Sources that need no files: the driver's own records, and ranges of numbers. */
#include "executor/blocks/blocks.h"
#include "runtime/plan/parameters.h"

bool run_parallelize(const struct step *step, struct sink *sink) {
    struct batch_view view = {0};
    bool wanted = true;
    for (uint32_t index = 0, last = 0; wanted && !last; index++) {
        struct read_input request = {.block = {step->node->id, step->partition}, .batch = index};
        struct message *reply = call_driver(
            step->task, (struct message){.kind = MSG_READ_INPUT, .read_input = request});
        if (!reply) break;
        last = reply->input_batch.is_last;
        if (reply->status != REPLY_OK)
            wanted = task_fail(step->task, TASK_FAILED, "the driver no longer holds the input");
        for (rdd_bytes rest = reply->payload; wanted && batch_unpack(&rest, &view);)
            wanted = sink->push(sink, &view.batch);
        message_free(reply);
    }
    batch_view_fini(&view);
    return wanted && !task_stopped(step->task);
}

bool run_range(const struct step *step, struct sink *sink) {
    const struct range_parameters *range = PARAMETERS(step->node, struct range_parameters);
    uint64_t at = share_boundary(range->count, step->partition, step->node->partitions);
    uint64_t end = share_boundary(range->count, step->partition + 1, step->node->partitions);
    uint64_t numbers[BATCH_ROWS + PADDING / sizeof(uint64_t)];
    uint64_t stride = (uint64_t)range->step;
    rdd_column column = {.data = (const char *)numbers, .width = sizeof *numbers};
    rdd_batch batch = {.column_count = 1, .columns = &column};
    for (; at < end; at += batch.count) {
        batch.count = (uint32_t)MIN(end - at, BATCH_ROWS);
        uint64_t number = (uint64_t)range->start + at * stride;
        for (uint32_t i = 0; i < batch.count; i++, number += stride) numbers[i] = number;
        if (!sink->push(sink, &batch)) return false;
    }
    return true;
}

/* A local checkpoint is only ever read from its blocks, so this runs when no copy could be read.
 * The task is tried again, since a copy may be out of reach only from here. */
bool run_local_checkpoint(const struct step *step, struct sink *sink) {
    (void)sink;
    return task_fail(
        step->task, TASK_FAILED,
        "every copy of partition %u of %s is lost, and rdd_local_checkpoint has cut its "
        "lineage; use more copies, or rdd_checkpoint",
        step->partition, node_describe(step->node).text);
}
