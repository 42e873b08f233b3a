/* The executor's shell: starts its parts, and hands each message to the one it is for. */
#include "executor/executor.h"

#include "executor/blocks/blocks.h"
#include "executor/task/invocation.h"
#include "executor/task/threads.h"
#include "runtime/base/clock.h"
#include "runtime/base/map.h"
#include "runtime/launch/output.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { HEARTBEATS_PER_TIMEOUT = 8 };
/* How long a stopping executor waits for user code to notice. */
#define STOP_PATIENCE (500 * MILLISECOND)

struct definition {
    const struct node *node;
};

struct shell {
    struct executor executor;
    struct receiver receiver;
    struct task_threads *pool;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    struct map definitions;
    struct error undefined; /* why the latest node that could not be decoded was not */
    int status;             /* negative while serving */
};

const struct node *executor_node(struct executor *executor, uint32_t id) {
    struct shell *shell = (struct shell *)executor;
    pthread_mutex_lock(&shell->lock);
    const struct definition *definition = map_get(&shell->definitions, id);
    const struct node *node = definition ? node_retain(definition->node) : NULL;
    pthread_mutex_unlock(&shell->lock);
    return node;
}

const struct node *executor_require(struct task *task, uint32_t id) {
    struct shell *shell = (struct shell *)task->executor;
    const struct node *node = executor_node(task->executor, id);
    if (node) return node;
    pthread_mutex_lock(&shell->lock);
    if (error_is_set(&shell->undefined))
        task_fail(task, TASK_REFUSED, "%s", shell->undefined.message);
    pthread_mutex_unlock(&shell->lock);
    task_fail(task, TASK_FAILED, "RDD %u was released while a task read it", id);
    return NULL;
}

void executor_warn(struct executor *executor, const char *format, ...) {
    struct error warning;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&warning, format, arguments);
    va_end(arguments);
    transport_send(executor->transport, DRIVER,
                   &(struct message){.kind = MSG_WARNING, .payload = rdd_text(warning.message)});
}

static void definition_free(struct definition *definition) {
    if (definition) node_release(definition->node);
    free(definition);
}

/* A NULL node forgets the id. */
static void replace_node(struct shell *shell, uint32_t id, const struct node *node) {
    struct definition fresh = {node};
    pthread_mutex_lock(&shell->lock);
    struct definition *old = node ? map_put(&shell->definitions, id, xmemdup(&fresh, sizeof fresh))
                                  : map_remove(&shell->definitions, id);
    pthread_mutex_unlock(&shell->lock);
    block_service_node_changed(shell->executor.blocks, id, node);
    definition_free(old);
}

static void define(struct shell *shell, rdd_bytes encoded) {
    struct error error;
    const struct node *node = node_decode(encoded, &error);
    if (node) {
        replace_node(shell, node->id, node);
        return;
    }
    pthread_mutex_lock(&shell->lock);
    shell->undefined = error;
    pthread_mutex_unlock(&shell->lock);
}

static void request_stop(struct shell *shell, int status) {
    pthread_mutex_lock(&shell->lock);
    if (shell->status < 0) shell->status = status;
    pthread_cond_signal(&shell->stopped);
    pthread_mutex_unlock(&shell->lock);
}

/* False if the message is for the block service. */
static bool obey(struct shell *shell, const struct message *message) {
    struct executor *executor = &shell->executor;
    switch (message->kind) {
    case MSG_WELCOME: executor->working_memory = message->welcome.working_memory; break;
    case MSG_PEER_UP:
        transport_add_peer(executor->transport, message->peer, (const void *)message->payload.data);
        break;
    case MSG_PEER_DOWN:
        transport_drop_peer(executor->transport, message->peer);
        block_service_peer_lost(executor->blocks, message->peer, true);
        break;
    case MSG_DEFINE: define(shell, message->payload); break;
    case MSG_RELEASE: replace_node(shell, message->request.block.node, NULL); break;
    case MSG_TASK: task_threads_submit(shell->pool, message->task); break;
    case MSG_CANCEL:
        task_threads_cancel(shell->pool, message->task.id);
        block_service_wake(executor->blocks);
        break;
    case MSG_BARRIER: transport_send(executor->transport, DRIVER, message); break;
    case MSG_STOP: request_stop(shell, 0); break;
    default: return false;
    }
    return true;
}

static void on_message(struct receiver *receiver, struct peer from, struct message *message) {
    struct shell *shell = CONTAINER_OF(receiver, struct shell, receiver);
    if (peer_equal(from, DRIVER) && obey(shell, message))
        message_free(message);
    else
        block_service_receive(shell->executor.blocks, from, message);
}

static void on_closed(struct receiver *receiver, struct peer peer, const char *reason) {
    (void)reason;
    struct shell *shell = CONTAINER_OF(receiver, struct shell, receiver);
    if (peer_equal(peer, DRIVER))
        request_stop(shell, 1);
    else
        block_service_peer_lost(shell->executor.blocks, peer, false);
}

static void on_tick(struct receiver *receiver) {
    struct transport *transport =
        CONTAINER_OF(receiver, struct shell, receiver)->executor.transport;
    if (transport_backlog(transport, DRIVER) == 0)
        transport_send(transport, DRIVER, &(struct message){.kind = MSG_HEARTBEAT});
}

static void greet(const struct executor_start *start) {
    struct hello hello = {.pid = getpid(),
                          .threads = start->settings->threads,
                          .memory = start->settings->memory,
                          .address = transport_address(start->transport)};
    snprintf(hello.host, sizeof hello.host, "%s", start->host);
    transport_send(
        start->transport, DRIVER,
        &(struct message){.kind = MSG_HELLO, .payload = {(const char *)&hello, sizeof hello}});
}

static int await_stop(struct shell *shell) {
    pthread_mutex_lock(&shell->lock);
    while (shell->status < 0) pthread_cond_wait(&shell->stopped, &shell->lock);
    int status = shell->status;
    pthread_mutex_unlock(&shell->lock);
    return status;
}

static void shell_free(struct shell *shell) {
    task_threads_free(shell->pool);
    block_service_free(shell->executor.blocks);
    map_each (entry, &shell->definitions) definition_free(entry->value);
    map_fini(&shell->definitions);
    free(shell);
}

int executor_serve(const struct executor_start *start) {
    struct shell *shell = xmalloc(sizeof *shell);
    *shell = (struct shell){
        .executor = {.settings = start->settings,
                     .self = start->self,
                     .transport = start->transport},
        .receiver = {.on_message = on_message, .on_closed = on_closed, .on_tick = on_tick},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .stopped = PTHREAD_COND_INITIALIZER,
        .status = -1,
    };
    shell->executor.blocks = block_service_new(&shell->executor, start->scratch);
    shell->pool = task_threads_new(&shell->executor, start->settings->threads);
    transport_start(start->transport, &shell->receiver,
                    start->settings->heartbeat_timeout / HEARTBEATS_PER_TIMEOUT);
    /* Output is captured before the driver can send a task that prints. */
    output_start(start->transport);
    greet(start);

    int status = await_stop(shell);
    task_threads_close(shell->pool);
    block_service_stop(shell->executor.blocks);
    bool idle = task_threads_join(shell->pool, STOP_PATIENCE);
    if (idle) executor_states_free();
    output_stop();
    transport_stop(start->transport);
    /* A thread stuck in user code still uses the shell, until the process ends. */
    if (idle) shell_free(shell);
    return status;
}
