/* The ways in which a job starts, and what they share. Each `_start` function returns only in the
 * driver, with `startup` filled in or with an error. Main thread. */
#ifndef RUNTIME_LAUNCH_MODES_H
#define RUNTIME_LAUNCH_MODES_H

#include "runtime/launch/executor_setup.h"
#include "runtime/launch/registrar.h"

struct startup {
    struct launch launch;
    struct bootstrap bootstrap;
    struct registrar *registrar; /* NULL unless it is open */
    bool expects_joiners;
    pid_t driver_pid;
    atomic_bool finishing;
    /* Waits for the other processes to end. If the driver is leaving early, it ends them. */
    void (*finish)(struct startup *startup, bool early);
};

#define MISPLACED_MPI_INIT                                                                   \
    "this program calls both MPI_Init and rdd_start; remove MPI_Init, or call rdd_run from " \
    "<rdd/mpi.h> instead of rdd_start"

/* The first and last steps of every mode, on a zeroed struct. */
void startup_init(struct startup *startup);
bool startup_complete(struct startup *startup, struct error *error);
/* Ends the other processes, when the job cannot start or the driver leaves without rdd_stop. */
void startup_abandon(struct startup *startup);

/* Gives the driver its TCP transport, and puts the address in the bootstrap. `all_here` says that
 * the first executors are all on the driver's host. */
bool startup_listen(struct startup *startup, uint32_t executors, bool all_here,
                    struct error *error);

/* Without a launcher, the driver runs the program again for each supervisor. */
bool local_start(struct startup *startup, struct error *error);
_Noreturn void local_supervise(int socket, executor_entry *serve);
void local_finish(struct startup *startup, bool early);
/* For rdd_run, these make one such supervisor by forking, and then give it its executor. */
void local_fork_child(executor_entry *serve);
bool local_assign_child(const struct assignment *assignment, struct error *error);

/* Under mpirun or srun, rank 0 is the driver. It acts as without a launcher if it is alone. */
bool ranks_start(struct startup *startup, executor_entry *serve, struct error *error);
/* With RDD_TRANSPORT=mpi, after the handshake. */
void unsupervised_drive(struct startup *startup);
_Noreturn void unsupervised_serve(struct executor_setup *setup);

/* Under rdd run, the driver starts the launchers. `encoded` is from run_request_pass_on. */
bool remote_start(struct startup *startup, const char *encoded, struct error *error);
/* What those launchers and rdd join start. `encoded` is a struct join_options in hexadecimal. */
_Noreturn void joiner_supervise(const char *encoded, executor_entry *serve);

#endif
