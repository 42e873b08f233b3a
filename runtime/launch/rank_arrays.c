#include "runtime/launch/rank_arrays.h"

#include "runtime/base/array.h"
#include "runtime/base/map.h"
#include "runtime/base/system.h"
#include "runtime/data/schema.h"
#include "runtime/net/server.h"
#include "runtime/net/sockets.h"

#include <rdd/mpi.h>
#include <unistd.h>

/* A request is followed by its bytes if it appends, and a reply by its bytes if the request reads.
 */
struct array_request {
    struct array_label label;
    uint64_t token; /* 0 to read */
    uint64_t offset, size;
};

struct array_reply {
    struct error error;
    uint64_t size;
};

struct offer {
    struct array_label label;
    const rdd_type *type;
    rdd_bytes data;
};

/* From malloc, since the program frees it. */
typedef ARRAY(char) byte_array;

struct received_array {
    struct array_label label;
    byte_array data;
};

/* While there is a server, its thread alone uses `attempts`, and nothing changes `offers`. */
static struct {
    struct socket_server *server;
    ARRAY(struct offer) offers;
    struct map attempts; /* a byte_array for each token */
    ARRAY(struct received_array) received;
} rank;

struct array_label array_label_of(const char *name, const rdd_type *type) {
    struct array_label label = {.item_size = type->size};
    snprintf(label.name, sizeof label.name, "%s", name);
    snprintf(label.type, sizeof label.type, "%.123s", schema_name((struct schema){type, 1}).text);
    return label;
}

static bool same_type(const struct array_label *a, const struct array_label *b) {
    return a->item_size == b->item_size && strcmp(a->type, b->type) == 0;
}

/* ---- Offers ---- */

void rdd_offer(const char *name, rdd_ref items, size_t count) {
    array_push(&rank.offers, (struct offer){array_label_of(name, items.type),
                                            items.type,
                                            {items.data, count * items.type->size}});
}

/* The latest offer of a name replaces the earlier ones. */
static const struct offer *find_offer(const char *name) {
    const struct offer *latest = NULL;
    array_each (offer, &rank.offers)
        if (strcmp(offer->label.name, name) == 0) latest = offer;
    return latest;
}

const rdd_type *rank_offered_type(const char *name) {
    const struct offer *offer = find_offer(name);
    return offer ? offer->type : NULL;
}

/* ---- Serving ---- */

static void serve_read(int socket, const struct array_request *request) {
    const struct offer *offer = find_offer(request->label.name);
    struct array_reply reply = {0};
    if (!offer)
        error_set(&reply.error, "it did not call rdd_offer for \"%s\"", request->label.name);
    else if (!same_type(&offer->label, &request->label))
        error_set(&reply.error, "it offers \"%s\" as %s, but rank 0 as %s", offer->label.name,
                  offer->label.type, request->label.type);
    else if (request->offset < offer->data.size)
        reply.size = MIN(request->size, offer->data.size - request->offset);
    if (send_exactly(socket, &reply, sizeof reply) && offer && reply.size)
        send_exactly(socket, offer->data.data + request->offset, reply.size);
}

static void serve_append(int socket, const struct array_request *request) {
    byte_array *data = map_get(&rank.attempts, request->token);
    if (!data) {
        data = xcalloc(1, sizeof *data);
        map_put(&rank.attempts, request->token, data);
    }
    array_reserve(data, data->count + request->size);
    if (!receive_exactly(socket, data->items + data->count, request->size)) return;
    data->count += request->size;
    send_exactly(socket, &(struct array_reply){0}, sizeof(struct array_reply));
}

static void serve(void *unused, int socket) {
    (void)unused;
    struct array_request request;
    if (receive_exactly(socket, &request, sizeof request))
        (request.token ? serve_append : serve_read)(socket, &request);
    close(socket);
}

bool rank_arrays_open(const struct bootstrap *bootstrap, struct address *address,
                      struct error *error) {
    struct listener listener;
    if (!listener_open(&listener, bootstrap_interface(bootstrap), error)) return false;
    *address = listener.address;
    struct credentials credentials = contact_credentials(&bootstrap->contact, DRIVER);
    rank.server = socket_server_new(&credentials, listener.socket, serve, NULL);
    return true;
}

/* ---- What was received ---- */

static struct received_array *find_received(const char *name) {
    array_each (array, &rank.received)
        if (strcmp(array->label.name, name) == 0) return array;
    return NULL;
}

/* Moves an attempt's bytes to the end of their array. */
static void take_delivery(const struct delivery *delivery) {
    struct received_array *array = find_received(delivery->label.name);
    if (!array) {
        array_push(&rank.received, (struct received_array){0});
        array = &array_last(&rank.received);
    }
    if (!delivery->token) {
        array_fini(&array->data);
        array->label = delivery->label;
    }
    byte_array *part = delivery->token ? map_get(&rank.attempts, delivery->token) : NULL;
    if (!part) return;
    array_reserve(&array->data, array->data.count + part->count);
    memcpy(array->data.items + array->data.count, part->items, part->count);
    array->data.count += part->count;
    array_fini(part);
}

void rank_arrays_close(const struct delivery *deliveries, size_t count) {
    if (rank.server) socket_server_free(rank.server);
    rank.server = NULL;
    array_fini(&rank.offers);
    array_each (array, &rank.received) array_fini(&array->data);
    array_fini(&rank.received);
    for (size_t i = 0; i < count; i++) take_delivery(&deliveries[i]);
    map_each (entry, &rank.attempts) {
        array_fini((byte_array *)entry->value);
        free(entry->value);
    }
    map_fini(&rank.attempts);
}

void *rdd_receive(const char *name, const rdd_type *type, size_t *count) {
    struct received_array *array = find_received(name);
    *count = 0;
    if (!array) return NULL;
    struct array_label wanted = array_label_of(name, type);
    if (!same_type(&array->label, &wanted)) {
        fprintf(stderr, "rdd: rdd_receive asks for \"%s\" as %s, but it was sent as %s\n", name,
                wanted.type, array->label.type);
        abort();
    }
    *count = array->data.count / type->size;
    void *items = xrealloc(array->data.items, MAX(array->data.count, 1));
    array_swap_remove(&rank.received, array - rank.received.items);
    return items;
}

/* ---- In a task ---- */

/* Each request has a connection to itself, so that a slow task holds up no other. */
static bool call_rank(const struct rank_directory *ranks, uint32_t number,
                      const struct array_request *request, void *data, size_t *size,
                      struct error *error) {
    int socket = dial(&(struct dial){.credentials = &ranks->credentials,
                                     .peer = DRIVER,
                                     .address = ranks->addresses[number]},
                      error);
    if (socket < 0) return fail(error, "rank %u: %s", number, error->message);
    struct array_reply reply;
    bool answered = send_exactly(socket, request, sizeof *request) &&
                    send_exactly(socket, data, request->token ? request->size : 0) &&
                    receive_exactly(socket, &reply, sizeof reply) &&
                    receive_exactly(socket, data, reply.size);
    close(socket);
    if (!answered) return fail(error, "rank %u: the connection broke", number);
    *size = reply.size;
    return !error_is_set(&reply.error) || fail(error, "rank %u: %s", number, reply.error.message);
}

bool rank_read(const struct rank_directory *ranks, uint32_t number, uint64_t offset, void *data,
               size_t *size, struct error *error) {
    struct array_request request = {.label = ranks->label, .offset = offset, .size = *size};
    return call_rank(ranks, number, &request, data, size, error);
}

bool rank_append(const struct rank_directory *ranks, uint32_t number, uint64_t token,
                 rdd_bytes data, struct error *error) {
    struct array_request request = {.label = ranks->label, .token = token, .size = data.size};
    return call_rank(ranks, number, &request, (void *)data.data, &(size_t){0}, error);
}
