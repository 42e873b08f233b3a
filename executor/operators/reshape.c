/* Operators that rearrange, number or count batches without looking at their values. */
#include "executor/task/task.h"
#include "runtime/plan/parameters.h"

struct reshaper {
    struct sink sink;
    const struct step *step;
    struct sink *consumer;
    struct batch_view view;
    uint64_t seen;
};

static bool reshape(struct reshaper *reshaper) {
    bool complete = step_read(reshaper->step, 0, &reshaper->sink);
    batch_view_fini(&reshaper->view);
    return complete;
}

bool run_concat(const struct step *step, struct sink *sink) {
    uint32_t count = node_input_count(step->node, step->partition);
    for (uint32_t i = 0; i < count; i++)
        if (!step_read(step, i, sink)) return false;
    return true;
}

static bool select_push(struct sink *sink, const rdd_batch *batch) {
    struct reshaper *reshaper = (struct reshaper *)sink;
    const struct node *node = reshaper->step->node;
    rdd_column *columns = batch_view_reset(&reshaper->view, batch->count, node->schema.count);
    for (uint32_t i = 0; i < node->schema.count; i++)
        columns[i] = batch->columns[PARAMETERS(node, uint32_t)[i]];
    reshaper->view.batch.origin = batch->origin;
    return reshaper->consumer->push(reshaper->consumer, &reshaper->view.batch);
}

bool run_select(const struct step *step, struct sink *sink) {
    bool wanted[MAX_COLUMNS] = {0};
    for (uint32_t i = 0; i < step->node->schema.count; i++)
        wanted[PARAMETERS(step->node, uint32_t)[i]] |= !sink->wanted || sink->wanted[i];
    return reshape(&(struct reshaper){{select_push, wanted}, .step = step, .consumer = sink});
}

static bool limit_push(struct sink *sink, const rdd_batch *batch) {
    struct reshaper *reshaper = (struct reshaper *)sink;
    uint64_t left = *PARAMETERS(reshaper->step->node, uint64_t) - reshaper->seen;
    rdd_batch head = *batch;
    head.count = (uint32_t)MIN(left, batch->count);
    if (!reshaper->consumer->push(reshaper->consumer, &head)) return false;
    reshaper->seen += head.count;
    return head.count < left;
}

bool run_limit(const struct step *step, struct sink *sink) {
    uint64_t limit = *PARAMETERS(step->node, uint64_t);
    struct reshaper reshaper = {{limit_push, sink->wanted}, .step = step, .consumer = sink};
    return limit == 0 || reshape(&reshaper) || reshaper.seen == limit;
}

static bool count_push(struct sink *sink, const rdd_batch *batch) {
    ((struct reshaper *)sink)->seen += batch->count;
    return true;
}

bool run_count(const struct step *step, struct sink *sink) {
    static const bool NO_COLUMNS[MAX_COLUMNS];
    struct reshaper reshaper = {{count_push, NO_COLUMNS}, .step = step};
    if (!reshape(&reshaper)) return false;
    uint64_t padded[1 + PADDING / sizeof(uint64_t)] = {reshaper.seen};
    rdd_column column = {.data = (const char *)padded, .width = sizeof *padded};
    return sink->push(sink, &(rdd_batch){.count = 1, .column_count = 1, .columns = &column});
}

static bool index_push(struct sink *sink, const rdd_batch *batch) {
    struct reshaper *reshaper = (struct reshaper *)sink;
    uint64_t indexes[BATCH_ROWS + PADDING / sizeof(uint64_t)];
    for (uint32_t i = 0; i < batch->count; i++) indexes[i] = reshaper->seen + i;
    reshaper->seen += batch->count;
    rdd_column column = {.data = (const char *)indexes, .width = sizeof *indexes};
    rdd_batch added = {.column_count = 1, .columns = &column};
    return reshaper->consumer->push(reshaper->consumer,
                                    batch_view_join(&reshaper->view, batch, &added));
}

bool run_index(const struct step *step, struct sink *sink) {
    struct reshaper reshaper = {{.push = index_push}, .step = step, .consumer = sink};
    if (step->node->parameters.size == 0) {
        reshaper.seen = (uint64_t)step->partition << POSITION_INDEX_BITS;
        return reshape(&reshaper);
    }
    const uint64_t *first = PARAMETERS(step->node, uint64_t) + step->partition;
    reshaper.seen = *first;
    if (!reshape(&reshaper)) return false;
    return step->partition + 1 == step->node->partitions || reshaper.seen == first[1] ||
           task_fail(
               step->task, TASK_REFUSED,
               "%s: its input has changed since it was counted; call rdd_zip_with_index again",
               node_describe(step->node).text);
}
