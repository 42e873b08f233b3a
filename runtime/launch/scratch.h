/* A process's private scratch folder, and its cleaner, rdd-janitor: a child process that removes
 * the folder even after its parent was killed. It also removes folders whose own cleaners were
 * killed. Main thread. */
#ifndef RUNTIME_LAUNCH_SCRATCH_H
#define RUNTIME_LAUNCH_SCRATCH_H

#include "runtime/launch/settings.h"

#include <sys/types.h>

struct scratch {
    char path[PATH_MAX]; /* empty until made */
    int lock;            /* held on the folder while it is in use */
    int cleaner_socket;
    pid_t cleaner;
};

/* Forks the cleaner, so call it before MPI_Init. */
void scratch_init(struct scratch *scratch);
bool scratch_make(struct scratch *scratch, const struct settings *settings, struct error *error);
/* Removes the folder, if any, and waits for the cleaner to leave. */
void scratch_fini(struct scratch *scratch);

/* Follows no link and enters no other file system. */
void remove_tree(const char *path);

#endif
