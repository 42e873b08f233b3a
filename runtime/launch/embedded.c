#include "runtime/launch/embedded.h"

#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/launch/handshake.h"

#define LONGEST_PAUSE (10 * MILLISECOND)

struct embedded_handshake {
    struct handshake handshake;
    struct address own_address;
};

static bool prepare_child(struct handshake *handshake, const struct assignment *assignment,
                          struct error *error) {
    struct address *own =
        &CONTAINER_OF(handshake, struct embedded_handshake, handshake)->own_address;
    if (assignment->bootstrap.settings.transport == TRANSPORT_MPI)
        return fail(error, "rdd_run leaves MPI to the program, so it cannot use RDD_TRANSPORT=mpi; "
                           "unset it");
    if (*assignment->bootstrap.settings.join_file)
        return fail(error, "a job of rdd_run takes no joiners; unset RDD_JOIN_FILE");
    return local_assign_child(assignment, error) &&
           rank_arrays_open(&assignment->bootstrap, own, error);
}

bool embedded_start(struct embedded_job *job, MPI_Comm communicator, executor_entry *serve,
                    struct error *error) {
    *job = (struct embedded_job){.exchange = exchange_over(communicator, false)};
    startup_init(&job->startup);
    job->startup.finish = local_finish;
    local_fork_child(serve);
    struct embedded_handshake embedded = {.handshake = {.exchange = job->exchange,
                                                        .startup = &job->startup,
                                                        .prepare = prepare_child}};
    if (!handshake_run(&embedded.handshake, error)) {
        startup_abandon(&job->startup);
        registrar_free(job->startup.registrar);
        if (job->startup.launch.transport) transport_free(job->startup.launch.transport);
        return false;
    }
    job->addresses = xcalloc((size_t)job->exchange.size, sizeof *job->addresses);
    exchange_gather(&job->exchange, &embedded.own_address, sizeof *job->addresses, job->addresses);
    /* Only admitting joiners can fail, and prepare_child has ruled those out. */
    return startup_complete(&job->startup, error);
}

/* MPI would wait by spinning, on the core that this rank's executor needs. */
static void broadcast_asleep(MPI_Comm communicator, int64_t *values, int count) {
    MPI_Request request;
    MPI_Ibcast(values, count, MPI_INT64_T, 0, communicator, &request);
    uint64_t start = clock_now();
    for (int done; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) {
        uint64_t now = clock_now();
        poll_until(NULL, 0, now + MIN((now - start) / 16, LONGEST_PAUSE));
    }
}

int embedded_finish(struct embedded_job *job, int status) {
    int64_t outcome[2] = {status, (int64_t)job->deliveries.count};
    broadcast_asleep(job->exchange.communicator, outcome, 2);
    size_t count = (size_t)outcome[1];
    array_reserve(&job->deliveries, count);
    exchange_broadcast(&job->exchange, job->deliveries.items, count * sizeof(struct delivery));
    if (job->exchange.rank > 0) local_finish(&job->startup, false);
    rank_arrays_close(job->deliveries.items, count);
    array_fini(&job->deliveries);
    free(job->addresses);
    return (int)outcome[0];
}
