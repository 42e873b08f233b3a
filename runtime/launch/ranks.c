/* A job that mpirun or srun started. MPI carries the handshake. Then, unless it is also the
 * transport, it is finalised before anything forks. */
#include "runtime/launch/modes.h"

#include "runtime/launch/binding.h"
#include "runtime/launch/handshake.h"
#include "runtime/launch/mpi_session.h"
#include "runtime/launch/rank_environment.h"

#include <unistd.h>

static struct executor_setup setup;

static bool prepare_setup(struct handshake *handshake, const struct assignment *assignment,
                          struct error *error) {
    (void)handshake;
    host_describe(&setup.host); /* its cores may have changed since setup_init */
    setup.assignment = *assignment;
    return setup_prepare(&setup, error);
}

static bool refuse_separate_worlds(struct error *error) {
    return fail(
        error,
        "several tasks were launched, but MPI does not join them, so each would run the "
        "whole job; use srun --mpi=pmix, or the mpirun of the MPI that librdd was built with");
}

/* mpirun gives a rank a pipe, whatever the user has. On its own host it is the rank's parent. */
static bool launcher_has_terminal(void) {
    char *link = xformat("/proc/%d/fd/%d", getppid(), STDERR_FILENO);
    char target[16] = "";
    bool known = readlink(link, target, sizeof target - 1) > 0;
    free(link);
    return known && (strncmp(target, "/dev/pts/", 9) == 0 || strncmp(target, "/dev/tty", 8) == 0);
}

static void become_driver(struct startup *startup) {
    /* Progress does not go through mpirun, which reorders the two streams and may hold back
     * unfinished lines. */
    if (launcher_has_terminal())
        startup->launch.terminal = (struct terminal){fopen("/dev/tty", "we"), getpgid(getppid())};
    if (startup->bootstrap.settings.transport == TRANSPORT_MPI) unsupervised_drive(startup);
}

bool ranks_start(struct startup *startup, executor_entry *serve, struct error *error) {
    struct rank_environment place = rank_environment_read();
    /* Open MPI would abort in MPI_Init, with advice on how to rebuild it. */
    if (!place.has_mpi_service) return refuse_separate_worlds(error);
    startup->launch.launcher = getppid();
    setup_init(&setup, serve);
    struct handshake handshake = {.exchange = mpi_session_open(),
                                  .first_executor_rank = 1,
                                  .startup = startup,
                                  .prepare = prepare_setup};
    bool unbind = handshake.exchange.rank == 0 && binding_is_mpiruns_default();
    exchange_broadcast(&handshake.exchange, &unbind, sizeof unbind);
    if (unbind) binding_take_launchers_cores();
    if (handshake.exchange.size == 1) {
        MPI_Finalize();
        scratch_fini(&setup.scratch);
        return place.size || place.rank ? refuse_separate_worlds(error)
                                        : local_start(startup, error);
    }
    bool agreed = handshake_run(&handshake, error);
    bool over_mpi = agreed && startup->bootstrap.settings.transport == TRANSPORT_MPI;
    if (!over_mpi) MPI_Finalize();
    if (handshake.exchange.rank > 0) {
        /* Only rank 0 reports a failure. If another rank failed too, mpirun might kill it first. */
        if (!agreed) setup_exit(&setup, 0);
        fflush(NULL);
        if (over_mpi) unsupervised_serve(&setup);
        supervise(&setup);
    }
    scratch_fini(&setup.scratch);
    if (agreed) become_driver(startup);
    return agreed;
}
