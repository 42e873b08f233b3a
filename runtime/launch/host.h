/* Where a process runs, and each executor's share of that host. Main thread. */
#ifndef RUNTIME_LAUNCH_HOST_H
#define RUNTIME_LAUNCH_HOST_H

#include "runtime/launch/settings.h"

#include <sched.h>

/* Processes exchange this first. Its layout must not change, so that they can tell when their
 * builds differ. */
struct host {
    uint64_t build;   /* of the program and this library */
    uint64_t network; /* with the name, equal for processes that share a loopback interface */
    char name[HOST_NAME_MAX + 1];
    cpu_set_t cores; /* that the process may use */
};

void host_describe(struct host *host);
bool host_equal(const struct host *a, const struct host *b);
bool hosts_all_equal(const struct host *one, const struct host *hosts, size_t count);
/* These fail if a host has another build than the driver's. */
bool host_check_build(const struct host *driver, const struct host *other, struct error *error);
bool hosts_check_builds(const struct host *driver, const struct host *hosts, size_t count,
                        struct error *error);
/* Fails if this process may not open `each` descriptors for every executor, and some for files. */
bool host_check_open_files(uint32_t executors, uint32_t each, struct error *error);

struct neighbours {
    uint32_t on_host;  /* executors, counting this one */
    uint32_t on_cores; /* those of them that may use any of its cores */
};

/* `hosts` has an entry for each executor, among them `own`'s. */
struct neighbours hosts_neighbours(const struct host *own, const struct host *hosts, size_t count);

/* What the job may use of this host. */
struct allowance {
    uint32_t cores;         /* in the affinity mask */
    double quota;           /* the cgroup's or Slurm's, in cores; infinite if there is none */
    uint64_t memory;        /* the least of the host's, the cgroup's and Slurm's */
    uint64_t address_space; /* left to each process by ulimit -v and -d; 0 if there is no limit */
};

struct allowance host_allowance(const struct host *host);
/* Decides the threads and budgets that the user left open. */
bool host_share(struct allowance allowance, struct neighbours neighbours, struct settings *settings,
                struct error *error);
/* Call this in an executor before it starts threads. */
void host_limit_malloc_arenas(void);

#endif
