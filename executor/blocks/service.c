#include "executor/blocks/service.h"

#include "executor/blocks/broadcasts.h"
#include "executor/blocks/map_locations.h"

#include "executor/blocks/resume_files.h"

#include <signal.h>

struct queued_request {
    struct work_item item;
    struct server *server;
    message_server *serve;
    struct peer from;
    struct message *message;
};

static void report_to_driver(struct store_listener *listener, const struct block_report *report,
                             rdd_bytes updates) {
    struct block_service *service = CONTAINER_OF(listener, struct block_service, listener);
    transport_send(service->executor->transport, DRIVER,
                   &(struct message){.kind = MSG_BLOCK, .block = *report, .payload = updates});
}

static void warn_driver(struct store_listener *listener, const char *text) {
    executor_warn(CONTAINER_OF(listener, struct block_service, listener)->executor, "%s", text);
}

static void report_disk_failure(struct store_listener *listener, const char *text) {
    struct block_service *service = CONTAINER_OF(listener, struct block_service, listener);
    transport_send(service->executor->transport, DRIVER,
                   &(struct message){.kind = MSG_DISK_FAILED, .payload = rdd_text(text)});
}

static void server_init(struct server *server, struct block_service *service, const char *name) {
    server->service = service;
    work_queue_init(&server->queue, name);
}

struct block_service *block_service_new(struct executor *executor, const char *scratch) {
    const struct settings *settings = executor->settings;
    struct block_service *service = xmalloc(sizeof *service);
    *service =
        (struct block_service){.executor = executor,
                               .listener = {report_to_driver, warn_driver, report_disk_failure},
                               .refusal_lock = PTHREAD_MUTEX_INITIALIZER,
                               .server_count = MIN(2 + settings->threads / 4, MAX_SERVERS)};
    service->store = store_new(&(struct store_settings){
        .folder = scratch,
        .memory = settings->memory - MEMORY_FOR_NETWORK,
        .working_reserve = settings->threads * MEMORY_PER_THREAD,
        .off_heap_memory = settings->off_heap_memory,
        .listener = &service->listener,
    });
    service->broadcasts = broadcasts_new();
    service->locations = location_cache_new();
    link_compression_init(&service->compression, executor->transport);
    calls_init(&service->calls, executor->transport, settings->heartbeat_timeout);
    for (uint32_t i = 0; i < service->server_count; i++)
        server_init(&service->servers[i], service, "rdd-serve");
    server_init(&service->repairer, service, "rdd-repair");
    work_queue_init(&service->saver, "rdd-resume");
    /* A limit on file sizes should fail a write, like any full disk, and not end the process. */
    signal(SIGXFSZ, SIG_IGN);
    return service;
}

void block_service_stop(struct block_service *service) {
    service->stopping = true;
    calls_stop(&service->calls);
}

void block_service_free(struct block_service *service) {
    calls_stop(&service->calls);
    work_queue_fini(&service->repairer.queue);
    work_queue_fini(&service->saver);
    for (uint32_t i = 0; i < service->server_count; i++) {
        work_queue_fini(&service->servers[i].queue);
        incoming_replicas_fini(&service->servers[i]);
    }
    store_free(service->store);
    broadcasts_free(service->broadcasts);
    location_cache_free(service->locations);
    calls_fini(&service->calls);
    link_compression_fini(&service->compression);
    free(service);
}

static void run_request(struct work_item *item) {
    struct queued_request *request = CONTAINER_OF(item, struct queued_request, item);
    request->serve(request->server, request->from, request->message);
    if (request->message) message_free(request->message);
    free(request);
}

static void submit(struct server *server, message_server *serve, struct peer from,
                   struct message *message) {
    struct queued_request request = {{.run = run_request}, server, serve, from, message};
    work_queue_submit(&server->queue, xmemdup(&request, sizeof request));
}

/* Equal numbers give the same server, which keeps their messages in order. */
static struct server *server_number(struct block_service *service, uint64_t number) {
    return &service->servers[number % service->server_count];
}

void block_service_receive(struct block_service *service, struct peer from,
                           struct message *message) {
    if (calls_receive(&service->calls, from, message)) return;
    switch (message->kind) {
    case MSG_DESCRIBE_BLOCK:
        submit(server_number(service, service->next_server++), serve_describe_block, from, message);
        break;
    case MSG_READ_BLOCK:
        submit(server_number(service, service->next_server++), serve_read_block, from, message);
        break;
    case MSG_READ_SHUFFLE:
        submit(server_number(service, service->next_server++), serve_read_shuffle, from, message);
        break;
    case MSG_READ_INPUT:
        submit(server_number(service, from.executor), serve_broadcast_piece, from, message);
        break;
    case MSG_LOCATE_MAPS:
        submit(server_number(service, service->next_server++), serve_locate_maps, from, message);
        break;
    case MSG_PUT_BLOCK:
        submit(server_number(service, message->put_block.stream + from.executor), serve_put_block,
               from, message);
        break;
    case MSG_REPAIR: submit(&service->repairer, serve_repair, from, message); break;
    case MSG_PEER_SLOW:
        calls_peer_slow(&service->calls, message->peer_slow);
        message_free(message);
        break;
    case MSG_REFUSE_REPLICAS:
        pthread_mutex_lock(&service->refusal_lock);
        service->last_refused_task = message->last_task;
        pthread_mutex_unlock(&service->refusal_lock);
        message_free(message);
        break;
    case MSG_SAVE_OUTPUT:
        resume_file_save(service, &message->save_output);
        message_free(message);
        break;
    case MSG_DROP:
        /* Reported, because the report of a newer copy may have crossed the request. */
        store_drop(service->store, message->block_id);
        message_free(message);
        break;
    default: message_free(message);
    }
}

void block_service_peer_lost(struct block_service *service, struct peer peer, bool for_good) {
    calls_peer_lost(&service->calls, peer, for_good);
    for (uint32_t i = 0; i < service->server_count; i++)
        submit(&service->servers[i], discard_incoming_replicas, peer, NULL);
}

void block_service_node_changed(struct block_service *service, uint32_t id,
                                const struct node *node) {
    if (!node) broadcasts_forget(service->broadcasts, id);
    if (!node)
        store_forget(service->store, id);
    else if (node->epoch)
        store_begin_epoch(service->store, id, node->epoch);
}

void block_service_wake(struct block_service *service) { calls_wake(&service->calls); }

void server_reply(struct server *server, struct peer to, const struct message *request,
                  struct message reply) {
    reply.kind = MSG_REPLY;
    reply.call = request->call;
    if (reply.call) transport_send(server->service->executor->transport, to, &reply);
}

struct message *call_driver(struct task *task, struct message request) {
    struct message *reply =
        call_and_wait(&task->executor->blocks->calls, DRIVER, request, &task->cancelled);
    if (!reply) task_fail(task, TASK_CANCELLED, "the task was cancelled");
    return reply;
}

const rdd_batch *task_decode(struct task *task, struct frame_decoder *decoder,
                             const struct frame_head *frame, const bool *wanted) {
    struct error error;
    const rdd_batch *batch = frame_decode(decoder, frame, wanted, &error);
    if (!batch) task_fail(task, TASK_FAILED, "%s", error.message);
    return batch;
}
