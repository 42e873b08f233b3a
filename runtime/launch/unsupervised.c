/* A job with MPI as its transport. A process that uses MPI cannot be replaced by a fork, so each
 * rank but the first is an executor itself, with no supervisor. */
#include "runtime/launch/modes.h"

#include "runtime/base/clock.h"
#include "runtime/launch/mpi_session.h"
#include "runtime/net/mpi_transport.h"

#include <fcntl.h>
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

/* For the crash handler, which takes no argument. */
static struct {
    const struct executor_setup *setup;
    struct exit_record *record;
    struct transport *transport;
    int streams[2]; /* the launcher's standard output and error */
} executor;

static void print_directly(const void *unused, const struct message *message) {
    (void)unused;
    dprintf(executor.streams[message->output.stream - 1], "%.*s", (int)message->payload.size,
            message->payload.data);
}

static void report_own_crash(void) {
    output_freeze();
    output_salvage(executor.record->streams, print_directly, NULL);
    struct error reason;
    exit_record_describe(executor.record, W_EXITCODE(0, SIGKILL), &reason);
    dprintf(executor.streams[1], "rdd: executor %u on %s %s\n", executor.setup->assignment.executor,
            executor.setup->host.name, reason.message);
    /* The driver may know whose pointer that was. It needs a moment, before the launcher ends it.
     */
    const struct crash_report *crash = &executor.record->crash;
    if (!crash->address || !crash->context.node) return;
    struct died died = {.node = crash->context.node, .address = crash->address};
    transport_send(executor.transport, DRIVER, &(struct message){.kind = MSG_DIED, .died = died});
    nanosleep(&(struct timespec){.tv_nsec = 250 * MILLISECOND}, NULL);
}

void unsupervised_serve(struct executor_setup *setup) {
    executor.setup = setup;
    executor.record = exit_record_new();
    for (int i = 0; i < 2; i++) executor.streams[i] = fcntl(i + 1, F_DUPFD_CLOEXEC, 0);
    executor.transport = mpi_transport_new();
    int status = setup_serve(
        setup, &(struct incarnation){1, executor.transport, executor.record, report_own_crash});
    for (int i = 0; i < 2; i++) dup2(executor.streams[i], i + 1);
    output_salvage(executor.record->streams, print_directly, NULL);
    if (status == 0) MPI_Finalize();
    crash_unwatch();
    setup_exit(setup, status);
}

/* A driver that leaves without MPI_Finalize makes the launcher end the other ranks. */
static void unsupervised_finish(struct startup *startup, bool early) {
    if (early) return;
    uint32_t frozen = mpi_transport_unresponsive_executor(startup->launch.transport);
    bool can_abort = !startup->launch.survives_loss; /* under ULFM it would end only this rank */
    fflush(NULL);
    if (frozen)
        fprintf(stderr,
                "rdd: executor %u does not answer, so %s; RDD_TRANSPORT=tcp ends frozen "
                "executors itself\n",
                frozen, can_abort ? "the job is aborted" : "mpirun will wait until you kill it");
    if (frozen && can_abort) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Finalize();
}

void unsupervised_drive(struct startup *startup) {
    startup->launch.transport = mpi_transport_new();
    startup->launch.survives_loss = mpi_has_fault_tolerance();
    startup->finish = unsupervised_finish;
}
