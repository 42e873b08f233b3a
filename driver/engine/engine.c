/* Whichever thread has an event steps the core under the lock and carries out its commands, so a
 * job reaches the executors with no hand-over between threads. */
#include "driver/engine/engine.h"

#include "driver/engine/console.h"
#include "driver/engine/event_log.h"
#include "driver/engine/inputs.h"
#include "driver/engine/stray_pointers.h"
#include "runtime/base/array.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <pthread.h>

/* How long executors get for their tear-down hooks and last output. */
#define STOP_TIME (5 * SECOND)

/* A step's messages to one peer, which leave in one write. */
struct outgoing {
    struct peer to;
    ARRAY(struct message) messages;
};

struct engine {
    struct receiver receiver;
    struct launch *launch;
    struct console *console;
    struct globals *globals;
    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t changed;
    unsigned step_waiters; /* threads that wait for something other than a job's end */
    bool should_wake;
    struct core *core;
    struct event_log *log; /* NULL if there is none */
    struct resume *resume; /* NULL if there is none, and until the executors have arrived */
    struct inputs inputs;
    struct link_compression compression;
    ARRAY(struct outgoing) outgoing; /* by executor */
    ARRAY(uint32_t) unsent;          /* the executors with messages there */
};

static void lock(struct engine *engine) { pthread_mutex_lock(&engine->lock); }

/* Waking after unlocking spares the woken thread a second wait, for the lock. */
static void unlock(struct engine *engine) {
    bool wake = engine->should_wake;
    engine->should_wake = false;
    pthread_mutex_unlock(&engine->lock);
    if (wake) pthread_cond_broadcast(&engine->changed);
}

/* False once the deadline has passed. UINT64_MAX is none. */
static bool wait_until(struct engine *engine, uint64_t deadline) {
    if (engine->should_wake) pthread_cond_broadcast(&engine->changed);
    engine->should_wake = false;
    return condition_wait_until(&engine->changed, &engine->lock, deadline);
}

/* As wait_until, but every step wakes the thread, and not only the end of a job. */
static bool wait_for_step(struct engine *engine, uint64_t deadline) {
    engine->step_waiters++;
    bool in_time = wait_until(engine, deadline);
    engine->step_waiters--;
    return in_time;
}

/* ---- Carrying out commands ---- */

static void send_outgoing(struct engine *engine, struct outgoing *outgoing) {
    if (outgoing->messages.count)
        transport_send_all(engine->launch->transport, outgoing->to, outgoing->messages.items,
                           outgoing->messages.count);
    outgoing->messages.count = 0;
}

static void add_outgoing(struct engine *engine, struct peer to, const struct message *message) {
    while (engine->outgoing.count <= to.executor)
        array_push(&engine->outgoing, (struct outgoing){0});
    struct outgoing *outgoing = &engine->outgoing.items[to.executor];
    if (!peer_equal(outgoing->to, to)) send_outgoing(engine, outgoing);
    if (!outgoing->messages.count) array_push(&engine->unsent, to.executor);
    outgoing->to = to;
    array_push(&outgoing->messages, *message);
}

static void show_progress(struct engine *engine, uint64_t now) {
    if (!engine->launch->terminal.screen) return;
    struct stage_progress stages[PROGRESS_LINES];
    size_t count = core_progress(engine->core, stages, COUNT_OF(stages));
    console_show_progress(engine->console, stages, count, now);
}

static void flush_log(struct engine *engine) {
    struct error error;
    if (!engine->log || event_log_flush(engine->log, &error)) return;
    console_tell(engine->console,
                 &(struct log_event){.kind = LOG_USER_WARNING, .text = error.message});
}

/* Carries out any command but COMMAND_SEND, which step has already batched. */
static void carry_out(struct engine *engine, const struct command *command, uint64_t now) {
    switch (command->kind) {
    case COMMAND_SEND: break;
    case COMMAND_DROP_PEER:
        transport_drop_peer(engine->launch->transport, command->peer);
        if (engine->resume) resume_peer_lost(engine->resume, command->peer);
        break;
    case COMMAND_END_JOB:
        command->submission->ended = engine->should_wake = true;
        console_show_progress(engine->console, NULL, 0, now);
        break;
    case COMMAND_RESULT: resume_task_finished(engine->resume, &command->result); break;
    case COMMAND_LOG:
        if (engine->log) event_log_add(engine->log, &command->logged, now);
        console_tell(engine->console, &command->logged);
        break;
    case COMMAND_ABORT:
        flush_log(engine);
        console_show_progress(engine->console, NULL, 0, now);
        launch_abort(engine->launch, command->reason);
    }
}

static void step(struct engine *engine, struct event event) {
    uint64_t now = clock_now();
    struct commands commands = core_step(engine->core, &event, now);
    for (size_t i = 0; i < commands.count; i++)
        if (commands.items[i].kind == COMMAND_SEND)
            add_outgoing(engine, commands.items[i].peer, &commands.items[i].message);
    array_each (executor, &engine->unsent)
        send_outgoing(engine, &engine->outgoing.items[*executor]);
    engine->unsent.count = 0;
    for (size_t i = 0; i < commands.count; i++) carry_out(engine, &commands.items[i], now);
    flush_log(engine);
    engine->should_wake |= engine->step_waiters > 0;
}

static void lock_and_step(struct engine *engine, struct event event) {
    lock(engine);
    step(engine, event);
    unlock(engine);
}

/* ---- The network thread ---- */

static struct engine *engine_of(struct receiver *receiver) {
    return CONTAINER_OF(receiver, struct engine, receiver);
}

static void send_globals(struct engine *engine, struct peer to, const struct message *call) {
    const struct read_globals *request = &call->read_globals;
    struct buffer patches = {0};
    struct message reply = {.kind = MSG_REPLY, .call = call->call};
    reply.globals_patches.cursor =
        globals_patches(engine->globals, request->from, request->to, request->cursor, &patches);
    reply.payload = buffer_bytes(&patches);
    transport_send(engine->launch->transport, to, &reply);
    buffer_fini(&patches);
}

/* If a pointer of the driver's caused the crash, puts that in the report, which then borrows
 * `reason`. With no supervisors the job is about to end, so the user is told directly. */
static void explain_crash(struct engine *engine, struct message *report, struct error *reason) {
    if (!report->died.address ||
        !stray_pointer_explain(engine->globals, engine->core, &engine->inputs, report->died.node,
                               report->died.address, reason))
        return;
    report->died.would_recur = true;
    if (!engine->launch->supervised)
        console_tell(engine->console,
                     &(struct log_event){.kind = LOG_USER_WARNING, .text = reason->message});
    /* Like every report of a death, it continues a sentence that begins with "it". */
    error_set(reason, "crashed, because %s", reason->message);
    report->payload = rdd_text(reason->message);
}

static void explain_worker_crash(struct engine *engine, struct peer to,
                                 const struct message *call) {
    const struct worker_crash *crash = &call->worker_crash;
    struct message reply = {.kind = MSG_REPLY, .call = call->call};
    struct error reason;
    if (stray_pointer_explain(engine->globals, engine->core, &engine->inputs, (uint32_t)crash->node,
                              crash->address, &reason))
        reply.payload = rdd_text(reason.message);
    transport_send(engine->launch->transport, to, &reply);
}

static void on_message(struct receiver *receiver, struct peer from, struct message *message) {
    struct engine *engine = engine_of(receiver);
    if (message->kind == MSG_OUTPUT)
        console_print(engine->console, message->output.stream, message->payload);
    if (message->kind == MSG_READ_GLOBALS) send_globals(engine, from, message);
    lock(engine);
    struct error reason;
    if (message->kind == MSG_DIED) explain_crash(engine, message, &reason);
    if (message->kind == MSG_EXPLAIN_CRASH) explain_worker_crash(engine, from, message);
    if (message->kind == MSG_READ_INPUT)
        inputs_serve(&engine->inputs, &engine->compression, from, message);
    if (message->kind == MSG_LOCATE_BROADCAST) {
        struct message reply = inputs_locate(&engine->inputs, from, message);
        transport_send(engine->launch->transport, from, &reply);
    }
    if (engine->resume && !resume_receive(engine->resume, from, message))
        step(engine, (struct event){.kind = EVENT_CANCEL});
    step(engine, (struct event){.kind = EVENT_MESSAGE, .peer = from, .message = message});
    unlock(engine);
    message_free(message);
}

static void on_closed(struct receiver *receiver, struct peer peer, const char *reason) {
    lock_and_step(engine_of(receiver),
                  (struct event){.kind = EVENT_CLOSED, .peer = peer, .reason = reason});
}

static void on_progress(struct receiver *receiver, struct peer from) {
    lock_and_step(engine_of(receiver), (struct event){.kind = EVENT_PROGRESS, .peer = from});
}

static void on_tick(struct receiver *receiver) {
    struct engine *engine = engine_of(receiver);
    launch_watch(engine->launch);
    lock(engine);
    if (!engine->resume || resume_tick(engine->resume))
        step(engine, (struct event){.kind = EVENT_TICK});
    show_progress(engine, clock_now());
    unlock(engine);
}

/* ---- Start and stop ---- */

static struct core *core_for(const struct launch *launch, const struct resume *resume) {
    return core_new(
        &(struct core_config){.executor_count = launch->executor_count,
                              .supervised = launch->supervised,
                              .survives_loss = launch->survives_loss,
                              .logging = launch->settings.event_log[0] != 0,
                              .speculates = launch->settings.speculation,
                              .tolerates_slowness = !launch->settings.avoid_slow,
                              .earlier = resume ? resume_capacity(resume) : (struct capacity){0},
                              .heartbeat_timeout = launch->settings.heartbeat_timeout,
                              .max_result_size = launch->settings.max_result_size});
}

struct engine *engine_new(struct launch *launch, struct resume *resume, struct error *error) {
    struct engine *engine = xmalloc(sizeof *engine);
    *engine = (struct engine){.receiver = {.on_message = on_message,
                                           .on_closed = on_closed,
                                           .on_progress = on_progress,
                                           .on_tick = on_tick},
                              .launch = launch,
                              .console = console_new(launch->terminal),
                              .core = core_for(launch, resume)};
    condition_init(&engine->changed);
    pthread_mutex_init(&engine->lock, NULL);
    link_compression_init(&engine->compression, launch->transport);

    /* The executors are awaited even if the log cannot be written, so that they stop cleanly. */
    struct error failure = {0};
    if (launch->settings.event_log[0]) engine->log = event_log_new(launch, clock_now(), &failure);
    engine->globals = globals_new(&failure);
    transport_start(launch->transport, &engine->receiver, core_tick_interval(engine->core));
    lock(engine);
    while (!core_has_started(engine->core, &failure)) wait_for_step(engine, UINT64_MAX);
    if (resume && !error_is_set(&failure)) {
        resume_begin(resume, (struct resume_links){engine->core, launch->transport, engine->console,
                                                   launch->executor_count});
        engine->resume = resume;
    }
    unlock(engine);
    if (!error_is_set(&failure)) return engine;
    *error = failure;
    engine_free(engine);
    return NULL;
}

void engine_free(struct engine *engine) {
    lock(engine);
    step(engine, (struct event){.kind = EVENT_STOP});
    uint64_t deadline = clock_now() + STOP_TIME;
    while (!core_has_stopped(engine->core) && wait_for_step(engine, deadline)) continue;
    unlock(engine);
    transport_stop(engine->launch->transport);
    if (engine->log) event_log_free(engine->log, clock_now());
    core_free(engine->core);
    console_free(engine->console);
    if (engine->globals) globals_free(engine->globals);
    inputs_fini(&engine->inputs);
    link_compression_fini(&engine->compression);
    array_each (outgoing, &engine->outgoing) array_fini(&outgoing->messages);
    array_fini(&engine->outgoing);
    array_fini(&engine->unsent);
    pthread_cond_destroy(&engine->changed);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

/* ---- The API's calls ---- */

struct globals *engine_globals(struct engine *engine) { return engine->globals; }

struct capacity engine_capacity(struct engine *engine) {
    return core_capacity(engine->core); /* fixed since the start, so it needs no lock */
}

uint32_t engine_executors(struct engine *engine, rdd_executor *executors, uint32_t capacity) {
    lock(engine);
    uint32_t count = core_executor_count(engine->core);
    for (uint32_t i = 0; i < MIN(capacity, count); i++)
        executors[i] = core_executor(engine->core, i + 1);
    unlock(engine);
    return count;
}

/* A version of the globals is kept for as long as a node is pinned to it. */
static void move_pin(struct engine *engine, uint32_t id, uint32_t version) {
    const struct node *old = core_node(engine->core, id);
    globals_retain(engine->globals, version);
    if (old) globals_release(engine->globals, old->globals);
}

bool engine_define(struct engine *engine, const struct node *node, struct error *error) {
    struct buffer encoded = {0};
    bool fits = node_encode(node, &encoded, error);
    if (fits && encoded.size > MAX_PAYLOAD)
        fits = fail(error, "%s carries more than the 4 GiB that a broadcast or an environment may",
                    node_describe(node).text);
    if (!fits) {
        buffer_fini(&encoded);
        return false;
    }
    lock(engine);
    move_pin(engine, node->id, node->globals);
    step(engine, (struct event){.kind = EVENT_DEFINE, .node = node, .encoded = encoded});
    if (node->op != OP_PARALLELIZE && node->op != OP_BROADCAST)
        inputs_release(&engine->inputs, node->id);
    unlock(engine);
    return true;
}

void engine_hold_input(struct engine *engine, uint32_t node, struct buffer *partitions) {
    lock(engine);
    inputs_hold(&engine->inputs, core_node(engine->core, node), partitions);
    unlock(engine);
}

void engine_release(struct engine *engine, uint32_t node) {
    lock(engine);
    move_pin(engine, node, 0);
    if (engine->resume) resume_node_released(engine->resume, node);
    step(engine, (struct event){.kind = EVENT_RELEASE, .id = node});
    inputs_release(&engine->inputs, node);
    unlock(engine);
}

bool engine_run(struct engine *engine, const struct job_request *request, struct buffer *results,
                struct error *error) {
    struct submission submission = {.request = *request, .results = results, .error = error};
    lock(engine);
    if (!engine->resume || resume_job_begins(engine->resume, &submission)) {
        step(engine, (struct event){.kind = EVENT_SUBMIT, .submission = &submission});
        while (!submission.ended) wait_until(engine, UINT64_MAX);
    }
    if (engine->resume && !resume_job_ended(engine->resume, &submission))
        for (;;) wait_until(engine, UINT64_MAX);
    unlock(engine);
    return submission.succeeded;
}

void engine_cancel(struct engine *engine) {
    lock_and_step(engine, (struct event){.kind = EVENT_CANCEL});
}

rdd_storage *engine_storage(struct engine *engine, uint32_t node) {
    lock(engine);
    rdd_storage *storage = core_storage(engine->core, node);
    unlock(engine);
    return storage;
}

bool engine_await_copies(struct engine *engine, uint32_t node, uint64_t nanoseconds) {
    uint64_t now = clock_now();
    uint64_t deadline = now + MIN(nanoseconds, UINT64_MAX - now);
    struct core *core = engine->core;
    lock(engine);
    /* Waiting to hear from every executor reveals one that was killed just before this call. */
    step(engine, (struct event){.kind = EVENT_AWAIT_COPIES});
    while (!(core_has_heard_all(core) && core_has_all_copies(core, node)) &&
           wait_for_step(engine, deadline))
        continue;
    bool complete = core_has_all_copies(core, node);
    unlock(engine);
    return complete;
}

struct accumulator_update engine_accumulator_total(struct engine *engine, uint32_t accumulator) {
    lock(engine);
    struct accumulator_update update = core_accumulator_total(engine->core, accumulator);
    unlock(engine);
    return update;
}
