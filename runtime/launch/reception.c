#include "runtime/launch/reception.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <sys/eventfd.h>
#include <unistd.h>

static void on_message(struct receiver *receiver, struct peer from, struct message *message) {
    (void)from;
    struct reception *reception = CONTAINER_OF(receiver, struct reception, receiver);
    reception->executor_count = message->reply.count;
    eventfd_write(reception->announced, 1);
    message_free(message);
}

static void on_closed(struct receiver *receiver, struct peer peer, const char *reason) {
    (void)receiver, (void)peer, (void)reason;
}

bool reception_open(struct reception *reception, const struct briefing *briefing,
                    const char *interface, struct entrance *entrance, struct error *error) {
    *reception = (struct reception){.receiver = {.on_message = on_message, .on_closed = on_closed}};
    struct listener own;
    if (!listener_open(&reception->job, interface, error) || !listener_open(&own, interface, error))
        return false;
    *entrance = (struct entrance){.job = reception->job.address, .reception = own.address};
    reception->announced = wakeup_new();
    struct credentials credentials = briefing_credentials(briefing, DRIVER);
    reception->transport = tcp_transport_new(&credentials, &own, NULL);
    transport_start(reception->transport, &reception->receiver, 0);
    return true;
}

void reception_close(struct reception *reception) {
    if (!reception->transport) return;
    transport_free(reception->transport);
    close(reception->announced);
}

static bool visit(const struct worker *worker, struct peer as, const struct message *message,
                  struct error *error) {
    int socket = worker_call_driver(worker, as, true, error);
    if (socket < 0) return false;
    if (message) socket_send_message(socket, message);
    socket_close_gracefully(socket,
                            clock_now() + briefing_credentials(&worker->briefing, as).timeout);
    return true;
}

bool reception_try(const struct worker *worker, struct error *error) {
    return visit(worker, (struct peer){worker->executor, 0}, NULL, error);
}

bool reception_announce(const struct worker *worker, uint32_t executor_count, struct error *error) {
    struct message ready = {.kind = MSG_REPLY, .reply.count = executor_count};
    return visit(worker, (struct peer){0, 1}, &ready, error);
}
