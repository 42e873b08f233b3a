#include "runtime/launch/rank_environment.h"

#include <stddef.h>
#include <stdlib.h>

/* Slurm's come last, because an mpirun that starts its daemons through srun passes on theirs. */
static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS",
                                    NULL};
static const char *const ranks[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PMIX_RANK",
                                    "SLURM_PROCID",         NULL};
/* Any of these shows a launcher that MPI_Init can ask for the size. */
static const char *const services[] = {"PMIX_RANK", "PMI_RANK", "PMI_PORT", NULL};

uint32_t number_in_variable(const char *name) {
    const char *text = name ? getenv(name) : NULL;
    return text ? (uint32_t)strtoul(text, NULL, 10) : 0;
}

static const char *first_set(const char *const *names) {
    while (*names && !getenv(*names)) names++;
    return *names;
}

struct rank_environment rank_environment_read(void) {
    return (struct rank_environment){.launched = first_set(sizes) || first_set(services),
                                     .has_mpi_service = first_set(services) != NULL,
                                     .rank = number_in_variable(first_set(ranks)),
                                     .size = number_in_variable(first_set(sizes))};
}

void rank_environment_clear(void) {
    for (const char *const *name = sizes; *name; name++) unsetenv(*name);
    for (const char *const *name = services; *name; name++) unsetenv(*name);
}
