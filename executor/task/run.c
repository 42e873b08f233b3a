/* Runs a task from start to end. The rows of a result are streamed to the driver as they are
 * made, and MSG_TASK_END follows with the outcome, the metrics and the accumulator updates. */
#include "executor/task/globals.h"
#include "runtime/base/clock.h"
#include "runtime/launch/crash.h"
#include "runtime/launch/output.h"

#define ROW_BYTES_PER_MESSAGE (256 * KIB)
#define MAX_BACKLOG MIB

struct result {
    struct sink sink;
    struct task *task;
    struct buffer rows;
};

static struct message rows_message(const struct result *result) {
    return (struct message){
        .kind = MSG_TASK_ROWS, .task = result->task->head, .payload = buffer_bytes(&result->rows)};
}

static bool result_push(struct sink *sink, const rdd_batch *batch) {
    struct result *result = (struct result *)sink;
    struct transport *transport = result->task->executor->transport;
    batch_pack_onto(batch, &result->rows);
    if (result->rows.size < ROW_BYTES_PER_MESSAGE) return true;
    while (transport_backlog(transport, DRIVER) > MAX_BACKLOG && !task_stopped(result->task))
        nanosleep(&(struct timespec){.tv_nsec = (long)MILLISECOND / 4}, NULL);
    struct message message = rows_message(result);
    transport_send(transport, DRIVER, &message);
    result->rows.size = 0;
    return !task_stopped(result->task);
}

static void report_end(struct task *task, const struct result *result,
                       const struct accumulator_updates *updates) {
    bool succeeded = task->end.outcome == TASK_SUCCEEDED;
    struct buffer payload = {0};
    buffer_append(&payload, task->metrics.items, task->metrics.count * sizeof(struct node_metrics));
    if (succeeded)
        buffer_append(&payload, updates->list.items,
                      updates->list.count * sizeof(struct accumulator_update));
    else
        buffer_append(&payload, task->error.message, strlen(task->error.message));
    task->end.id = task->head.id;
    task->end.metric_count = (uint32_t)task->metrics.count;
    struct message messages[] = {
        rows_message(result),
        {.kind = MSG_TASK_END, .task_end = task->end, .payload = buffer_bytes(&payload)}};
    size_t skipped = !succeeded || result->rows.size == 0;
    output_flush();
    transport_send_all(task->executor->transport, DRIVER, messages + skipped, 2 - skipped);
    buffer_fini(&payload);
}

void task_run(struct task *task) {
    uint64_t start = clock_now();
    uint64_t processor_time = clock_thread_time();
    struct accumulator_updates updates = {0};
    struct result result = {.sink = {.push = result_push}, .task = task};
    struct step root = {.task = task, .updates = &updates, .globals = task->head.globals};
    task_globals_begin(task);
    crash_context.task = task->head.id;
    if (task_stopped(task) || !step_produce(&root, task->head.block, &result.sink))
        task_fail(task, TASK_FAILED, "the task stopped before its end");
    crash_context.task = 0;
    task_globals_end(task);
    task->end.nanoseconds = clock_now() - start;
    task->end.processor_time = clock_thread_time() - processor_time;
    report_end(task, &result, &updates);
    buffer_fini(&result.rows);
    array_fini(&updates.list);
    array_fini(&task->metrics);
    free(task->other_thread_failure);
}
