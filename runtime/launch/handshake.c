#include "runtime/launch/handshake.h"

#include "runtime/net/sockets.h"

#include <unistd.h>

/* Rank 0's part. The builds are compared first, because the bootstrap's layout depends on them. */
static bool make_bootstrap(struct handshake *handshake, const struct host *hosts,
                           struct error *error) {
    struct startup *startup = handshake->startup;
    struct bootstrap *bootstrap = &startup->bootstrap;
    uint32_t ranks = (uint32_t)handshake->exchange.size;
    uint32_t executors = ranks - (uint32_t)handshake->first_executor_rank;
    if (!hosts_check_builds(hosts, hosts, ranks, error) || !bootstrap_init(bootstrap, error))
        return false;
    bootstrap->settings.executors = executors;
    if (bootstrap->settings.transport == TRANSPORT_MPI) return true;
    if (!startup_listen(startup, executors, hosts_all_equal(hosts, hosts, ranks), error))
        return false;
    if (!bootstrap->one_host) startup->registrar = registrar_new(bootstrap, error);
    return !error_is_set(error);
}

/* Finds network trouble while MPI can still carry the news to the driver. */
static bool probe_network(const struct bootstrap *bootstrap, const struct host *own,
                          struct error *error) {
    if (bootstrap->one_host || bootstrap->settings.transport == TRANSPORT_MPI) return true;
    struct listener listener;
    if (!listener_open(&listener, bootstrap->settings.interface, error)) return false;
    close(listener.socket);
    int socket = registrar_dial(&bootstrap->contact, own, error);
    if (socket >= 0) close(socket);
    return socket >= 0;
}

static void prepare_executor(struct handshake *handshake, const struct host *hosts,
                             struct error *error) {
    const struct bootstrap *bootstrap = &handshake->startup->bootstrap;
    const struct host *own = &hosts[handshake->exchange.rank];
    int first = handshake->first_executor_rank;
    struct assignment assignment;
    assignment_init(&assignment, bootstrap, (uint32_t)(handshake->exchange.rank - first + 1),
                    hosts_neighbours(own, hosts + first, bootstrap->settings.executors));
    if (probe_network(bootstrap, own, error)) handshake->prepare(handshake, &assignment, error);
}

/* Gives every rank the error of the first rank that has one. */
static void share_first_error(struct exchange *exchange, const struct host *hosts,
                              struct error *error) {
    struct error *errors = xcalloc(exchange->rank ? 0 : (size_t)exchange->size, sizeof *errors);
    exchange_gather(exchange, error, sizeof *error, errors);
    for (int rank = 1; exchange->rank == 0 && rank < exchange->size && !error_is_set(error); rank++)
        if (error_is_set(&errors[rank]))
            error_set(error, "on %s: %s", hosts[rank].name, errors[rank].message);
    free(errors);
    exchange_broadcast(exchange, error, sizeof *error);
}

bool handshake_run(struct handshake *handshake, struct error *error) {
    struct exchange *exchange = &handshake->exchange;
    struct host *hosts = xcalloc((size_t)exchange->size, sizeof *hosts);
    *error = (struct error){0};
    struct host own;
    host_describe(&own);
    exchange_gather(exchange, &own, sizeof *hosts, hosts);
    if (exchange->rank == 0) make_bootstrap(handshake, hosts, error);
    exchange_broadcast(exchange, error, sizeof *error);
    if (!error_is_set(error)) {
        exchange_broadcast(exchange, hosts, (size_t)exchange->size * sizeof *hosts);
        exchange_broadcast(exchange, &handshake->startup->bootstrap, sizeof(struct bootstrap));
        if (exchange->rank >= handshake->first_executor_rank)
            prepare_executor(handshake, hosts, error);
        share_first_error(exchange, hosts, error);
    }
    exchange_fini(exchange);
    free(hosts);
    return !error_is_set(error);
}
