#include "executor/workers/worker.h"

#include "runtime/base/clock.h"
#include "runtime/base/random.h"
#include "runtime/base/system.h"
#include "runtime/launch/crash.h"
#include "runtime/plan/parameters.h"

#include <unistd.h>

struct worker_state {
    struct sink sink;
    int socket;
    struct worker_memory *memory;
    struct step step;
    struct invocation invocation;
    struct accumulator_updates updates;
    struct builder output;
    struct buffer entry; /* being made */
    uint64_t seed;
};

/* Gives the task its turn, and returns its answer. */
static uint64_t yield_to_task(const struct worker_state *worker) {
    uint64_t answer;
    if (!send_exactly(worker->socket, "", 1) ||
        !receive_exactly(worker->socket, &answer, sizeof answer))
        _exit(1);
    return answer;
}

static void share(const struct worker_state *worker, rdd_bytes bytes) {
    struct worker_memory *memory = worker->memory;
    while (bytes.size) {
        if (memory->filled == sizeof memory->entries) yield_to_task(worker);
        size_t filled = memory->filled;
        size_t size = MIN(bytes.size, sizeof memory->entries - filled);
        memcpy(memory->entries + filled, bytes.data, size);
        atomic_store_explicit(&memory->filled, filled + size, memory_order_release);
        bytes = (rdd_bytes){bytes.data + size, bytes.size - size};
    }
}

static bool add_to_entry(struct sink *sink, const rdd_batch *batch) {
    struct worker_state *worker = (struct worker_state *)sink;
    batch_pack_onto(batch, &worker->entry);
    return worker->entry.size <= MAX_RECORD_BYTES;
}

static void open_output(struct worker_state *worker, struct schema schema) {
    builder_init(&worker->output, schema, &worker->sink);
    worker->output.stop = &worker->invocation.handle.stopped;
}

/* Takes the failure out of this process's copy of the task, so that the next record starts afresh.
 */
static void add_reason(struct worker_state *worker) {
    struct task *task = worker->step.task;
    const char *reason = *task->error.message ? task->error.message : "it called rdd_fail";
    buffer_append(&worker->entry, reason, strlen(reason));
    task->end.outcome = TASK_SUCCEEDED;
    free(atomic_exchange(&task->other_thread_failure, NULL));
    worker->invocation.handle.stopped = false;
    struct schema schema = worker->output.schema;
    builder_fini(&worker->output);
    open_output(worker, schema);
}

/* Completes the entry for what has just run, shares it, and begins the next. */
static void end_entry(struct worker_state *worker) {
    struct buffer *bytes = &worker->entry;
    struct worker_entry entry = {0};
    if (!builder_flush(&worker->output))
        task_fail(worker->step.task, TASK_FAILED, "it emitted more than the limit of 1 GiB");
    if (task_stopped(worker->step.task)) {
        bytes->size = sizeof entry;
        add_reason(worker);
        entry.reason_size = bytes->size - sizeof entry;
    } else {
        entry.batch_bytes = bytes->size - sizeof entry;
        entry.update_count = worker->updates.list.count;
        buffer_append(bytes, worker->updates.list.items,
                      entry.update_count * sizeof(struct accumulator_update));
    }
    size_t padding = -bytes->size % 16;
    memset(buffer_extend(bytes, padding), 0, padding);
    entry.size = bytes->size;
    memcpy(bytes->data, &entry, sizeof entry);
    share(worker, buffer_bytes(bytes));
    bytes->size = sizeof entry;
    worker->updates.list.count = 0;
}

static void run_record(struct worker_state *worker, const rdd_batch *record) {
    struct invocation *invocation = &worker->invocation;
    uint32_t last = record->column_count - 1;
    uint64_t position = RDD_AT(record, u64, last, 0);
    rdd_batch argument = batch_columns(record, 0, last);
    /* A record's random numbers must not depend on which others its worker has run. */
    invocation->random = random_stream(worker->seed, position);
    worker->step.partition = position_partition(position);
    worker->memory->record_started = clock_now();
    CODE_OF(invocation, rdd_map_code)(&argument, &worker->output.out, &invocation->handle);
    if (atomic_exchange(&worker->memory->record_started, BETWEEN_RECORDS) == RECORD_TIMED_OUT)
        _exit(1);
    end_entry(worker);
}

/* Its memory is never freed, since the process ends when this returns. */
void worker_run(void *start, int socket) {
    const struct worker_start *given = start;
    struct worker_state worker = {.sink = {.push = add_to_entry},
                                  .socket = socket,
                                  .memory = given->memory,
                                  .step = *given->invocation->step,
                                  .invocation = *given->invocation};
    crash_watch_fork(&worker.memory->unmapped_address);
    worker.step.updates = &worker.updates;
    worker.invocation.step = &worker.step;
    worker.seed = step_seed(&worker.step);
    open_output(&worker, given->output);
    buffer_extend(&worker.entry, sizeof(struct worker_entry));
    invocation_set_up(&worker.invocation);
    end_entry(&worker);

    struct buffer packed = {0};
    struct batch_view batch = {0}, record = {0};
    for (uint64_t size; (size = yield_to_task(&worker)) != WORKER_FINISH;) {
        if (!receive_exactly(socket, buffer_reset(&packed, size), size)) _exit(1);
        batch_unpack(&(rdd_bytes){packed.data, packed.size}, &batch);
        for (uint32_t row = 0; row < batch.batch.count; row++)
            run_record(&worker, batch_view_slice(&record, &batch.batch, row, 1));
    }
    invocation_tear_down(&worker.invocation);
    end_entry(&worker);
}
