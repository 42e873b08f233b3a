/* The operator behind rdd_try_map, which runs a function in a worker process (worker.h).
 *
 * A task forks its worker at its first record, and again after each record that ends one. So a
 * worker starts from the executor's memory as it is during this step, with the globals, environment
 * and broadcasts, and no static state carries over from another task.
 *
 * The input is the source's columns, then the record's position. Each output record is that
 * position, the function's columns, the source's columns, and a reason. For a result the last two
 * are empty, and for a failure the function's columns are. */
#include "executor/blocks/blocks.h"
#include "executor/workers/subprocess.h"
#include "executor/workers/worker.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/launch/process.h"
#include "runtime/plan/parameters.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define LOOK_INTERVAL (100 * MILLISECOND)
#define LONGEST_GAP (2 * LOOK_INTERVAL)

struct trial {
    struct sink sink;
    const struct step *step;
    uint64_t time_limit; /* nanoseconds; 0 for none */
    struct invocation invocation;
    struct worker_start start;
    struct subprocess worker;
    struct builder output;
    struct buffer outgoing;
    struct buffer entries; /* copied from the shared memory, and not yet whole */
    struct batch_view view;

    bool awaiting_hook;     /* the next entry is a hook's */
    const rdd_batch *batch; /* the records that the worker has been given */
    uint32_t row;           /* the first of them with no outcome yet */
    bool retrying;          /* that record has already been killed once, by a signal from outside */
};

enum turn { TURN_CAME, WORKER_ENDED, TIME_PASSED, WORKER_CORRUPT, TASK_STOPPED };

static bool add_results(struct trial *trial, const rdd_batch *results) {
    uint32_t sources = trial->batch->column_count - 1;
    uint32_t rows[BATCH_ROWS];
    for (uint32_t i = 0; i < results->count; i++) rows[i] = trial->row;
    struct pick picks[] = {{&trial->batch->columns[sources], 1, rows, 0},
                           {results->columns, results->column_count, NULL, 0},
                           {NULL, sources + 1, NULL, 0}};
    return builder_add_picks(&trial->output, picks, COUNT_OF(picks), results->count);
}

/* `reason` has PADDING after it. */
static bool add_failure(struct trial *trial, rdd_bytes reason) {
    uint32_t sources = trial->batch->column_count - 1;
    rdd_column text = {.data = reason.data, .width = (uint32_t)reason.size};
    struct pick picks[] = {{&trial->batch->columns[sources], 1, NULL, trial->row},
                           {NULL, trial->start.output.count, NULL, 0},
                           {trial->batch->columns, sources, NULL, trial->row},
                           {&text, 1, NULL, 0}};
    return builder_add_picks(&trial->output, picks, COUNT_OF(picks), 1);
}

static void next_row(struct trial *trial) {
    trial->row++;
    trial->retrying = false;
}

/* The function may have overwritten any of the worker's memory, so nothing from it is trusted. */
static bool is_sound(struct trial *trial, const struct worker_entry *entry) {
    if (!trial->awaiting_hook && (!trial->batch || trial->row == trial->batch->count)) return false;
    uint64_t size = entry->size;
    if (size % 16 || MAX(entry->batch_bytes, MAX(entry->update_count, entry->reason_size)) > size ||
        sizeof *entry + entry->batch_bytes + entry->reason_size +
                entry->update_count * sizeof(struct accumulator_update) >
            size)
        return false;
    for (rdd_bytes rest = {(const char *)(entry + 1), entry->batch_bytes}; rest.size;)
        if (!batch_unpack(&rest, &trial->view) ||
            !batch_is_sound(&trial->view.batch, &trial->start.output))
            return false;
    return true;
}

static bool accept_entry(struct trial *trial, const struct worker_entry *entry) {
    rdd_bytes batches = {(const char *)(entry + 1), entry->batch_bytes};
    const struct accumulator_update *updates = (const void *)(batches.data + batches.size);
    rdd_bytes reason = {(const char *)(updates + entry->update_count), entry->reason_size};
    for (size_t i = 0; i < entry->update_count; i++) {
        rdd_accumulator accumulator = {(uint32_t)updates[i].accumulator};
        rdd_add_i64(&trial->invocation.handle, accumulator, updates[i].integer);
        rdd_add_f64(&trial->invocation.handle, accumulator, updates[i].real);
    }
    if (trial->awaiting_hook) {
        trial->awaiting_hook = false;
        return !reason.size ||
               task_fail(trial->step->task, TASK_FAILED, "%.*s", (int)reason.size, reason.data);
    }
    bool wanted = !reason.size || add_failure(trial, reason);
    while (wanted && batch_unpack(&batches, &trial->view))
        wanted = add_results(trial, &trial->view.batch);
    next_row(trial);
    return wanted;
}

/* Empties the shared memory, while the worker waits or after it has ended. */
static enum turn take_entries(struct trial *trial) {
    struct worker_memory *memory = trial->start.memory;
    struct buffer *entries = &trial->entries;
    size_t filled = atomic_exchange(&memory->filled, 0);
    if (filled > sizeof memory->entries) return WORKER_CORRUPT;
    buffer_append(entries, memory->entries, filled);
    size_t used = 0;
    while (entries->size - used >= sizeof(struct worker_entry)) {
        const struct worker_entry *entry = (const void *)(entries->data + used);
        if (entry->size > 2 * MAX_RECORD_BYTES) return WORKER_CORRUPT;
        if (entry->size > entries->size - used) break;
        if (!is_sound(trial, entry)) return WORKER_CORRUPT;
        if (!accept_entry(trial, entry)) return TASK_STOPPED;
        used += entry->size;
    }
    entries->size -= used;
    if (used) memmove(entries->data, entries->data + used, entries->size);
    return TURN_CAME;
}

/* A record's time is added up between looks at the worker. A look that comes very late means that
 * the job was suspended, as batch systems do, and that pause is not held against the record. */
static enum turn await_turn(struct trial *trial) {
    _Atomic uint64_t *record_started = &trial->start.memory->record_started;
    struct pollfd waits[] = {{.fd = trial->worker.socket, .events = POLLIN},
                             {.fd = trial->worker.lifeline, .events = POLLIN}};
    uint64_t limit = trial->time_limit ? trial->time_limit : UINT64_MAX;
    uint64_t watched = BETWEEN_RECORDS, looked_at = 0, ran = 0;
    while (!task_stopped(trial->step->task)) {
        uint64_t started = *record_started;
        uint64_t now = clock_now();
        if (started != watched) ran = 0;
        if (started != BETWEEN_RECORDS) ran += MIN(now - MAX(started, looked_at), LONGEST_GAP);
        watched = started;
        looked_at = now;
        if (ran >= limit &&
            atomic_compare_exchange_strong(record_started, &started, RECORD_TIMED_OUT))
            return TIME_PASSED;
        if (poll_until(waits, COUNT_OF(waits), now + MIN(limit - MIN(ran, limit), LOOK_INTERVAL)))
            return !waits[1].revents && receive_exactly(waits[0].fd, &(char){0}, 1) ? TURN_CAME
                                                                                    : WORKER_ENDED;
    }
    return TASK_STOPPED;
}

/* Takes turns with the worker until it has done all that it was given, or something stops that. */
static enum turn await_outcomes(struct trial *trial) {
    for (;;) {
        enum turn turn = await_turn(trial);
        if (turn == TURN_CAME) turn = take_entries(trial);
        bool done = !trial->awaiting_hook && (!trial->batch || trial->row == trial->batch->count);
        if (turn != TURN_CAME || done) return turn;
        send_exactly(trial->worker.socket, &(uint64_t){WORKER_CONTINUE}, sizeof(uint64_t));
    }
}

/* The signals that the out-of-memory killer, a batch system or a user sends. */
static bool may_be_from_outside(int status) {
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGHUP;
}

/* Following one of the driver's pointers is the program's fault and not the record's, so it fails
 * the task. Returns false then. */
static bool check_for_stray_pointer(struct trial *trial) {
    struct worker_crash crash = {trial->step->node->id, trial->start.memory->unmapped_address};
    if (!crash.address) return true;
    struct task *task = trial->step->task;
    struct message *reply =
        call_driver(task, (struct message){.kind = MSG_EXPLAIN_CRASH, .worker_crash = crash});
    if (!reply) return false;
    bool ok = !reply->payload.size ||
              task_fail(task, TASK_REFUSED, "%.*s", (int)reply->payload.size, reply->payload.data);
    message_free(reply);
    return ok;
}

/* Ends the worker, keeps what it had finished, and gives the record that it was running its reason.
 * A record that was killed from outside may be innocent, so it gets a second run. */
static bool end_worker(struct trial *trial, enum turn turn) {
    int status = subprocess_stop(&trial->worker);
    if (turn == WORKER_ENDED || turn == TIME_PASSED) {
        enum turn last = take_entries(trial);
        if (last != TURN_CAME) turn = last;
    }
    if (turn == TASK_STOPPED || !check_for_stray_pointer(trial)) return false;
    struct {
        struct error cause;
        char padding[PADDING];
    } padded = {0};
    struct error *cause = &padded.cause;
    if (turn == TIME_PASSED)
        error_set(cause, "ran for more than %g s", (double)trial->time_limit / SECOND);
    else if (turn == WORKER_CORRUPT)
        error_set(cause, "overwrote memory that is not its own");
    else
        describe_end(status, cause);
    error_set(cause, "it %s", cause->message);
    if (trial->awaiting_hook)
        return task_fail(trial->step->task, TASK_FAILED,
                         "a worker of %s ended in its set-up or tear-down: %s",
                         node_describe(trial->step->node).text, cause->message);
    if (!trial->batch || trial->row == trial->batch->count) return true;
    if (turn == WORKER_ENDED && may_be_from_outside(status) && !trial->retrying) {
        trial->retrying = true;
        return true;
    }
    bool wanted = add_failure(trial, rdd_text(cause->message));
    next_row(trial);
    return wanted;
}

/* Waits for a hook's entry. The records that are still to be run are set aside meanwhile. */
static bool await_hook(struct trial *trial) {
    const rdd_batch *batch = trial->batch;
    trial->batch = NULL;
    trial->awaiting_hook = true;
    enum turn turn = await_outcomes(trial);
    bool succeeded = turn == TURN_CAME || end_worker(trial, turn);
    trial->batch = batch;
    return succeeded;
}

static bool start_worker(struct trial *trial) {
    trial->entries.size = 0;
    trial->start.memory->filled = 0;
    trial->start.memory->unmapped_address = 0;
    trial->start.memory->record_started = BETWEEN_RECORDS;
    if (subprocess_start(&trial->worker, worker_run, &trial->start)) return await_hook(trial);
    return task_fail(trial->step->task, TASK_FAILED,
                     "cannot start a worker for %s: %s; check the limits in ulimit -a",
                     node_describe(trial->step->node).text, strerror(errno));
}

/* If the sending fails, the worker has ended, which await_outcomes will see. */
static void send_remaining_rows(struct trial *trial) {
    struct buffer *packed = &trial->outgoing;
    packed->size = 0;
    batch_pack_onto(
        batch_view_slice(&trial->view, trial->batch, trial->row, trial->batch->count - trial->row),
        packed);
    if (send_exactly(trial->worker.socket, &(uint64_t){packed->size}, sizeof(uint64_t)))
        send_exactly(trial->worker.socket, packed->data, packed->size);
}

static bool try_batch(struct sink *sink, const rdd_batch *batch) {
    struct trial *trial = (struct trial *)sink;
    trial->batch = batch;
    trial->row = 0;
    bool wanted = true;
    while (wanted && trial->row < batch->count) {
        if (!trial->worker.guardian) {
            wanted = start_worker(trial);
            continue;
        }
        send_remaining_rows(trial);
        enum turn turn = await_outcomes(trial);
        wanted = turn == TURN_CAME || end_worker(trial, turn);
    }
    trial->batch = NULL;
    return wanted;
}

static bool finish_worker(struct trial *trial) {
    if (!trial->worker.guardian) return true;
    send_exactly(trial->worker.socket, &(uint64_t){WORKER_FINISH}, sizeof(uint64_t));
    return await_hook(trial);
}

bool run_try_map(const struct step *step, struct sink *sink) {
    struct trial trial = {
        .sink = {.push = try_batch}, .step = step, .time_limit = *PARAMETERS(step->node, uint64_t)};
    struct worker_memory *memory =
        mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) out_of_memory(sizeof *memory);
    uint32_t emitted = type_list_length(step->node->functions[0].code->out);
    trial.start = (struct worker_start){&trial.invocation,
                                        schema_slice(step->node->schema, 1, emitted), memory};
    builder_init(&trial.output, step->node->schema, sink);
    bool complete = invocation_prepare(&trial.invocation, step, 0) &&
                    step_read(step, 0, &trial.sink) && finish_worker(&trial);
    if (trial.worker.guardian) subprocess_stop(&trial.worker);
    invocation_fini(&trial.invocation);
    munmap(memory, sizeof *memory);
    buffer_fini(&trial.outgoing);
    buffer_fini(&trial.entries);
    batch_view_fini(&trial.view);
    return step_finish(step, &trial.output, complete);
}
