/* A process's private scratch folder, and the janitor: a child that outlives even SIGKILL of its
 * parent, to remove the folder. It also sweeps away folders whose owners lost their janitors too.
 * Main thread. */
#ifndef RUNTIME_LAUNCH_SCRATCH_H
#define RUNTIME_LAUNCH_SCRATCH_H

#include "runtime/launch/settings.h"

#include <sys/types.h>

struct scratch {
    char path[PATH_MAX]; /* empty until made */
    int lock;            /* held on the folder while it is in use */
    int janitor_socket;
    pid_t janitor;
};

/* Forks the janitor, so call it before MPI_Init. */
void scratch_init(struct scratch *scratch);
bool scratch_make(struct scratch *scratch, const struct settings *settings, struct error *error);
/* Removes the folder, if any, and waits for the janitor to leave. */
void scratch_fini(struct scratch *scratch);

/* Follows no link and enters no other file system. */
void remove_tree(const char *path);

#endif
