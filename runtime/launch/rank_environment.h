/* What launchers tell the processes that they start, through the environment. Main thread. */
#ifndef RUNTIME_LAUNCH_RANK_ENVIRONMENT_H
#define RUNTIME_LAUNCH_RANK_ENVIRONMENT_H

#include <stdbool.h>
#include <stdint.h>

struct rank_environment {
    bool launched;        /* by mpirun, srun or their like */
    bool has_mpi_service; /* through which MPI_Init finds the other ranks */
    uint32_t rank;
    uint32_t size; /* 0 if the launcher does not say */
};

struct rank_environment rank_environment_read(void);
/* Removes those variables, so that a librdd program which this one starts is a job of its own. */
void rank_environment_clear(void);

/* A variable's value as a number; 0 if it is not set. */
uint32_t number_in_variable(const char *name);

#endif
