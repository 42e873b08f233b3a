/* Executes a task's lineage. Each operator reads its input with step_read, which calls the
 * parent's operator, or reads the parent's block if it is persisted. So the calls go from the
 * last node to the source, and batches are pushed back through all the narrow steps without
 * being stored. */
#include "executor/blocks/blocks.h"
#include "executor/blocks/resume_files.h"
#include "executor/task/cursor.h"
#include "executor/task/globals.h"
#include "runtime/base/clock.h"
#include "runtime/launch/crash.h"

/* Past this depth a lineage continues on a fresh stack, so its length has no limit. */
enum { STEPS_PER_STACK = 48 };

#define OPERATOR_ENTRY(constant, function, label) [constant] = (function),
static operator_function *const OPERATOR_FUNCTIONS[OP_KINDS] = {OPERATORS(OPERATOR_ENTRY)};

void task_fail_from_other_thread(struct task *task, char *message) {
    char *none = NULL;
    if (!atomic_compare_exchange_strong(&task->other_thread_failure, &none, message)) free(message);
}

static bool has_failed(struct task *task) {
    const char *message = atomic_load_explicit(&task->other_thread_failure, memory_order_acquire);
    if (message && task->end.outcome == TASK_SUCCEEDED) {
        task->end.outcome = TASK_REFUSED;
        error_set(&task->error, "%s", message);
    }
    return task->end.outcome != TASK_SUCCEEDED;
}

bool task_fail(struct task *task, enum task_outcome outcome, const char *format, ...) {
    if (has_failed(task)) return false;
    task->end.outcome = outcome;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&task->error, format, arguments);
    va_end(arguments);
    return false;
}

bool task_stopped(struct task *task) {
    if (atomic_load_explicit(&task->cancelled, memory_order_relaxed))
        task_fail(task, TASK_CANCELLED, "the task was cancelled");
    return has_failed(task);
}

/* The version that must be held while the step runs, or 0 if any will do. */
static uint32_t needed_globals(const struct step *step) {
    return step->node && node_has_function(step->node) ? step->globals : 0;
}

/* Runs `produce` holding that version of the globals, and then takes up the former one again. */
static bool run_holding(uint32_t version, operator_function *produce, const struct step *step,
                        struct sink *sink) {
    uint32_t former = step->task->held_globals;
    bool complete = task_hold_globals(step->task, version) && produce(step, sink);
    return task_hold_globals(step->task, former) && complete;
}

bool step_compute(const struct step *step, struct sink *sink) {
    bool complete;
    if (step->node->resume.key && resume_file_load(step, sink, &complete))
        return complete && !task_stopped(step->task);
    uint32_t version = needed_globals(step) ? step->globals : step->task->held_globals;
    return run_holding(version, OPERATOR_FUNCTIONS[step->node->op], step, sink) &&
           !task_stopped(step->task);
}

/* Sits between each producer and its consumer. It stops the flow when the task stops, records
 * which node is running in case of a crash, gives each its version of the globals, and measures
 * the producer's time without the consumer's. */
struct meter {
    struct sink sink;
    struct sink *consumer;
    struct task *task;
    struct schema schema;
    uint32_t consumer_node;
    uint32_t consumer_globals; /* 0 if any will do */
    uint32_t batches;
    bool measuring;
    uint64_t resumed;
    struct node_metrics metrics;
};

static bool push_with_globals(struct meter *meter, const rdd_batch *batch) {
    if (!meter->consumer_globals) return meter->consumer->push(meter->consumer, batch);
    uint32_t former = meter->task->held_globals;
    bool wanted = task_hold_globals(meter->task, meter->consumer_globals) &&
                  meter->consumer->push(meter->consumer, batch);
    /* With the check at its end, even a job of one task shows a variable that keeps changing. */
    if (++meter->batches == 1) task_check_global_writes(meter->task);
    return task_hold_globals(meter->task, former) && wanted;
}

/* The producer may leave out columns that the consumer does not want. Persisting would keep them,
 * so those of a fixed width are counted all the same. */
static size_t full_size(const struct meter *meter, const rdd_batch *batch) {
    size_t size = batch_bytes(batch);
    for (uint32_t i = 0; meter->sink.wanted && i < meter->schema.count; i++)
        if (type_is_fixed(&meter->schema.types[i]) && !batch->columns[i].width)
            size += (size_t)batch->count * meter->schema.types[i].size;
    return size;
}

static bool meter_push(struct sink *sink, const rdd_batch *batch) {
    struct meter *meter = (struct meter *)sink;
    if (task_stopped(meter->task)) return false;
    if (meter->measuring) {
        meter->metrics.records += batch->count;
        meter->metrics.bytes += full_size(meter, batch);
        meter->metrics.nanoseconds += clock_now() - meter->resumed;
    }
    crash_context.node = meter->consumer_node;
    bool wanted = push_with_globals(meter, batch);
    crash_context.node = meter->metrics.block.node;
    if (meter->measuring) meter->resumed = clock_now();
    return wanted;
}

bool step_produce(const struct step *consumer, struct block_id block, struct sink *sink) {
    struct task *task = consumer->task;
    const struct node *node = executor_require(task, block.node);
    if (!node) return false;
    struct meter meter = {
        .sink = {meter_push, sink->wanted},
        .consumer = sink,
        .task = task,
        .schema = node->schema,
        .consumer_node = consumer->node ? consumer->node->id : 0,
        .consumer_globals = needed_globals(consumer),
        .measuring = node_is_persisted(node) || task->executor->settings->event_log[0],
        .metrics = {.block = block, .access = RDD_COMPUTED},
    };
    struct step step = {.task = task,
                        .node = node,
                        .partition = block.partition,
                        .updates = consumer->updates,
                        .access = &meter.metrics.access,
                        .globals = node_globals(node, consumer->globals),
                        .depth = consumer->depth + 1,
                        .sketching = consumer->sketching,
                        .interleaved = consumer->interleaved};
    /* A filter has every column at hand, so it costs little to see the size of them all. */
    if (meter.measuring && node->op == OP_FILTER && node->level == RDD_NONE)
        meter.sink.wanted = NULL;
    if (meter.measuring) meter.resumed = clock_now();
    crash_context.node = node->id;
    /* Reading a block may wait for the task that computes it, which may need another version. */
    bool complete = node->level != RDD_NONE ? run_holding(0, persisted_read, &step, &meter.sink)
                                            : step_compute(&step, &meter.sink);
    crash_context.node = meter.consumer_node;
    if (meter.measuring) {
        meter.metrics.nanoseconds += clock_now() - meter.resumed;
        meter.metrics.complete = complete;
        array_push(&task->metrics, meter.metrics);
    }
    node_release(node);
    return complete;
}

/* Whether a sparse sample of the step's input gives a representative sample of its output. */
static bool allows_sketching(const struct step *step) {
    enum op op = step->node->op;
    if (op == OP_SKETCH) return true;
    return step->sketching &&
           (op == OP_MAP || op == OP_FILTER || op == OP_SELECT || op == OP_CONCAT);
}

/* Whether the node's operator reads its inputs in turns, and not one after the other. */
static bool interleaves_inputs(const struct node *node) {
    return node->parent_count > 1 && (node->op == OP_ZIP || node->op == OP_STREAM);
}

static bool read_on_fresh_stack(const struct step *step, uint32_t index, struct sink *sink) {
    struct cursor *cursor = cursor_new(step, index);
    const rdd_batch *batch = cursor_next(cursor);
    while (batch && sink->push(sink, batch)) batch = cursor_next(cursor);
    cursor_free(cursor);
    return !batch && !task_stopped(step->task);
}

bool step_read(const struct step *step, uint32_t index, struct sink *sink) {
    if (step->depth >= STEPS_PER_STACK) return read_on_fresh_stack(step, index, sink);
    struct step consumer = *step;
    consumer.sketching = allows_sketching(step);
    consumer.interleaved |= interleaves_inputs(step->node);
    return step_produce(&consumer, node_input(step->node, step->partition, index), sink);
}

const struct node *step_parent(const struct step *step, uint32_t index) {
    return executor_require(step->task, step->node->parents[index].id);
}

bool step_finish(const struct step *step, struct builder *output, bool complete) {
    complete = complete && (output->sink ? builder_flush(output) : !output->stopped);
    if (output->too_large)
        task_fail(step->task, TASK_REFUSED, "%s made a record larger than the limit of 1 GiB",
                  node_describe(step->node).text);
    builder_fini(output);
    return complete && !task_stopped(step->task);
}
