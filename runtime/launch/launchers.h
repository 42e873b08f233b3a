/* The commands by which rdd run starts its executors.
 *
 * One mpirun ends all its ranks when it loses a host. Outside a batch system that does no harm,
 * because the ranks detach and mpirun ends. Inside an allocation detached processes may be killed,
 * so the launchers stay, and must be such that no host's loss reaches the others: under Slurm one
 * srun that is told not to kill, and elsewhere one mpirun for each host. Main thread. */
#ifndef RUNTIME_LAUNCH_LAUNCHERS_H
#define RUNTIME_LAUNCH_LAUNCHERS_H

#include "runtime/launch/run_request.h"

#include <sys/types.h>

struct launcher {
    word_array command; /* ends with NULL */
    uint32_t slots;     /* on its host, if it is for one host; otherwise 0 */
    pid_t pid;          /* 0 unless it is running */
};

struct launchers {
    ARRAY(struct launcher) list;
    bool first_rank_leaves, detach; /* see struct join_options */
    bool independent;               /* the loss of a host ends no process on another */
    ARRAY(char *) strings;          /* owned words of the commands */
};

bool in_allocation_other_than_slurms(void);

/* The commands borrow the request's words. Finish `launchers` either way. */
bool launchers_plan(struct launchers *launchers, const struct run_request *request,
                    struct error *error);
void launchers_fini(struct launchers *launchers);

#endif
