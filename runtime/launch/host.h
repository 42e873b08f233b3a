/* Where a process runs, and each executor's share of that host. Main thread. */
#ifndef RUNTIME_LAUNCH_HOST_H
#define RUNTIME_LAUNCH_HOST_H

#include "runtime/launch/settings.h"

#include <sched.h>

/* Ranks exchange this first. Its layout must not change, so that different builds can tell. */
struct host {
    uint64_t build;   /* of the program and this library */
    uint64_t network; /* with the name, equal for processes that share a loopback interface */
    char name[HOST_NAME_MAX + 1];
    cpu_set_t cores; /* that the process may use */
};

void host_describe(struct host *host);
bool host_equal(const struct host *a, const struct host *b);

struct neighbours {
    uint32_t on_host;  /* executors, counting this one */
    uint32_t on_cores; /* those of them that may use any of its cores */
};

struct allowance {
    uint32_t cores;  /* in the affinity mask */
    double quota;    /* the cgroup's, in cores; infinite if it has none */
    uint64_t memory; /* the host's or the cgroup's */
};

struct allowance host_allowance(const struct host *host);
/* Decides the threads and budgets that the user left open. */
bool host_share(struct allowance allowance, struct neighbours neighbours, struct settings *settings,
                struct error *error);

#endif
