/* An executor's main loop. It starts the task threads and the block service, and passes each
 * message to the part that it is for. */
#include "executor/executor.h"

#include "executor/blocks/blocks.h"
#include "executor/definitions.h"
#include "executor/join/held.h"
#include "executor/task/globals.h"
#include "executor/task/invocation.h"
#include "executor/task/threads.h"
#include "runtime/base/clock.h"
#include "runtime/launch/output.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { HEARTBEATS_PER_TIMEOUT = 8 };
/* How long a stopping executor waits for user code to notice. */
#define STOP_TIMEOUT (500 * MILLISECOND)

struct executor_state {
    struct executor executor;
    struct receiver receiver;
    struct task_threads *threads;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    int status; /* negative while serving */
};

void executor_warn(struct executor *executor, const char *format, ...) {
    struct error warning;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&warning, format, arguments);
    va_end(arguments);
    transport_send(executor->transport, DRIVER,
                   &(struct message){.kind = MSG_WARNING, .payload = rdd_text(warning.message)});
}

static void define_node(struct executor *executor, rdd_bytes encoded) {
    const struct node *node = definitions_add(executor->definitions, encoded);
    if (node) block_service_node_changed(executor->blocks, node->id, node);
    node_release(node);
}

static void release_node(struct executor *executor, uint32_t id) {
    definitions_remove(executor->definitions, id);
    block_service_node_changed(executor->blocks, id, NULL);
    shared_tables_drop(id);
}

static void add_peers(struct executor *executor, rdd_bytes payload) {
    const struct peer_address *peers = (const void *)payload.data;
    for (size_t i = 0; i < payload.size / sizeof *peers; i++)
        if (!peer_equal(peers[i].peer, executor->self))
            transport_add_peer(executor->transport, peers[i].peer, &peers[i].address);
}

static void request_stop(struct executor_state *state, int status) {
    pthread_mutex_lock(&state->lock);
    if (state->status < 0) state->status = status;
    pthread_cond_signal(&state->stopped);
    pthread_mutex_unlock(&state->lock);
}

/* Returns false if the message is for the block service. */
static bool handle_driver_message(struct executor_state *state, const struct message *message) {
    struct executor *executor = &state->executor;
    switch (message->kind) {
    case MSG_WELCOME: executor->working_memory = message->welcome.working_memory; break;
    case MSG_PEERS_UP: add_peers(executor, message->payload); break;
    case MSG_PEER_DOWN:
        transport_drop_peer(executor->transport, message->peer);
        block_service_peer_lost(executor->blocks, message->peer, true);
        break;
    case MSG_DEFINE: define_node(executor, message->payload); break;
    case MSG_RELEASE: release_node(executor, message->node); break;
    case MSG_TASK: task_threads_submit(state->threads, message->task); break;
    case MSG_CANCEL:
        task_threads_cancel(state->threads, message->task.id);
        block_service_wake(executor->blocks);
        break;
    case MSG_BARRIER: transport_send(executor->transport, DRIVER, message); break;
    case MSG_STOP: request_stop(state, 0); break;
    default: return false;
    }
    return true;
}

static void on_message(struct receiver *receiver, struct peer from, struct message *message) {
    struct executor_state *state = CONTAINER_OF(receiver, struct executor_state, receiver);
    if (peer_equal(from, DRIVER) && handle_driver_message(state, message))
        message_free(message);
    else
        block_service_receive(state->executor.blocks, from, message);
}

static void on_closed(struct receiver *receiver, struct peer peer, const char *reason) {
    (void)reason;
    struct executor_state *state = CONTAINER_OF(receiver, struct executor_state, receiver);
    if (peer_equal(peer, DRIVER))
        request_stop(state, 1);
    else
        block_service_peer_lost(state->executor.blocks, peer, false);
}

static void on_tick(struct receiver *receiver) {
    struct transport *transport =
        CONTAINER_OF(receiver, struct executor_state, receiver)->executor.transport;
    if (transport_backlog(transport, DRIVER) == 0)
        transport_send(transport, DRIVER, &(struct message){.kind = MSG_HEARTBEAT});
}

static void send_hello(const struct executor_start *start) {
    struct hello hello = {.pid = getpid(),
                          .threads = start->settings->threads,
                          .memory = start->settings->memory,
                          .address = transport_address(start->transport)};
    snprintf(hello.host, sizeof hello.host, "%s", start->host);
    transport_send(
        start->transport, DRIVER,
        &(struct message){.kind = MSG_HELLO, .payload = {(const char *)&hello, sizeof hello}});
}

static int await_stop(struct executor_state *state) {
    pthread_mutex_lock(&state->lock);
    while (state->status < 0) pthread_cond_wait(&state->stopped, &state->lock);
    int status = state->status;
    pthread_mutex_unlock(&state->lock);
    return status;
}

static void state_free(struct executor_state *state) {
    task_threads_free(state->threads);
    block_service_free(state->executor.blocks);
    executor_globals_free(state->executor.globals);
    definitions_free(state->executor.definitions);
    free(state);
}

int executor_serve(const struct executor_start *start) {
    struct executor_state *state = xmalloc(sizeof *state);
    *state = (struct executor_state){
        .executor = {.settings = start->settings,
                     .self = start->self,
                     .transport = start->transport,
                     .definitions = definitions_new(start->settings->memory)},
        .receiver = {.on_message = on_message, .on_closed = on_closed, .on_tick = on_tick},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .stopped = PTHREAD_COND_INITIALIZER,
        .status = -1,
    };
    state->executor.blocks = block_service_new(&state->executor, start->scratch);
    state->executor.globals = executor_globals_new();
    state->threads = task_threads_new(&state->executor, start->settings->threads);
    transport_start(start->transport, &state->receiver,
                    start->settings->heartbeat_timeout / HEARTBEATS_PER_TIMEOUT);
    /* Output is captured before the driver can send a task that prints. */
    output_start(start->transport);
    send_hello(start);

    int status = await_stop(state);
    task_threads_close(state->threads);
    block_service_stop(state->executor.blocks);
    bool idle = task_threads_join(state->threads, STOP_TIMEOUT);
    if (idle) executor_states_free();
    shared_tables_drop(0);
    output_stop();
    transport_stop(start->transport);
    /* A thread stuck in user code still uses the state, until the process ends. */
    if (idle) state_free(state);
    return status;
}
