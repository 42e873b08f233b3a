#include "runtime/launch/launchers.h"

#include "runtime/launch/process.h"

#include <errno.h>
#include <mpi.h>
#include <stdio.h>

struct allocated_host {
    char *name;
    uint32_t slots;
};

typedef ARRAY(struct allocated_host) host_array;

#define ADD(launcher, ...) add_words(launcher, (const char *const[]){__VA_ARGS__, NULL})

static void add_words(struct launcher *launcher, const char *const *words) {
    for (; *words; words++) array_push(&launcher->command, *words);
}

static const char *keep(struct launchers *launchers, char *string) {
    array_push(&launchers->strings, string);
    return string;
}

static void add_launcher(struct launchers *launchers, struct launcher *launcher,
                         const struct run_request *request) {
    add_words(launcher, (const char *const *)request->program);
    array_push(&launcher->command, NULL);
    array_push(&launchers->list, *launcher);
}

/* As under mpirun, -n counts a rank for the driver. 0 if there was no -n. */
static uint32_t executors_asked_for(const struct run_request *request) {
    uint32_t ranks = request->ranks ? (uint32_t)strtoul(request->ranks, NULL, 10) : 0;
    return ranks - (ranks > 1);
}

/* `ranks` may be NULL, to leave that to mpirun. */
static struct launcher mpirun_for(const struct run_request *request, const char *ranks) {
    struct launcher mpirun = {0};
    ADD(&mpirun, "mpirun");
    if (ranks) ADD(&mpirun, "-n", ranks);
    array_each (option, &request->options) ADD(&mpirun, *option);
    if (!request->binds) ADD(&mpirun, "--bind-to", "none");
#ifdef OPEN_MPI /* Other launchers pass on the whole environment. */
    array_each (variable, &request->variables) ADD(&mpirun, "-x", *variable);
    ADD(&mpirun, "-x", JOIN_VARIABLE);
#endif
    return mpirun;
}

/* ---- Slurm ---- */

/* Slurm's variables keep counting a node that has failed, and srun then refuses to start, so this
 * script asks for the present count. Do not give srun a range of nodes instead: together with
 * --ntasks-per-node, that brought down the controller of Slurm 22.05. */
static const char srun_script[] =
    "nodes=$(squeue --noheader --jobs \"$SLURM_JOB_ID\" --format '%A %D' |"
    " sed -n \"s/^$SLURM_JOB_ID //p\")\n"
    "[ -z \"$nodes\" ] || export SLURM_JOB_NUM_NODES=$nodes SLURM_NNODES=$nodes\n"
    "unset SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE\n"
    "exec srun \"$@\"";

/* The step takes all the cores that the job has on each node, whatever sbatch was told about tasks.
 */
static void plan_srun(struct launchers *launchers, const struct run_request *request) {
    struct launcher srun = {0};
    ADD(&srun, "sh", "-c", srun_script);
    ADD(&srun, "srun", "--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--mpi=none", "--overlap",
        "--whole", "--cpu-bind=none", "--export=ALL", "--input=none");
    uint32_t executors = executors_asked_for(request);
    if (executors)
        ADD(&srun, "--overcommit", "--distribution=cyclic",
            keep(launchers, xformat("--ntasks=%u", executors)));
    else
        ADD(&srun, "--ntasks-per-node=1");
    add_launcher(launchers, &srun, request);
}

/* ---- PBS, LSF and Grid Engine ---- */

static void add_slots(host_array *hosts, const char *name, const char *slots) {
    uint32_t count = slots ? (uint32_t)strtoul(slots, NULL, 10) : 1;
    array_each (host, hosts) {
        if (strcmp(host->name, name) != 0) continue;
        host->slots += count;
        return;
    }
    array_push(hosts, (struct allocated_host){xstrdup(name), count});
}

/* PBS has a line "HOST" for each slot, and Grid Engine a line "HOST SLOTS ..." for each queue. */
static bool read_host_file(const char *variable, host_array *hosts, struct error *error) {
    const char *path = getenv(variable);
    if (!path) return true;
    FILE *file = fopen(path, "re");
    if (!file) return fail(error, "cannot read %s=%s: %s", variable, path, strerror(errno));
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        char *rest;
        const char *name = strtok_r(line, " \t\n", &rest);
        if (name) add_slots(hosts, name, strtok_r(NULL, " \t\n", &rest));
    }
    free(line);
    fclose(file);
    return true;
}

/* LSF has "HOST SLOTS HOST SLOTS ...". */
static void read_host_list(const char *list, host_array *hosts) {
    char *copy = xstrdup(list);
    char *rest;
    for (char *name = strtok_r(copy, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        add_slots(hosts, name, strtok_r(NULL, " ", &rest));
    free(copy);
}

static bool plan_mpirun_per_host(struct launchers *launchers, const struct run_request *request,
                                 struct error *error) {
    host_array hosts = {0};
    const char *lsf_hosts = getenv("LSB_MCPU_HOSTS");
    if (lsf_hosts) read_host_list(lsf_hosts, &hosts);
    bool known = lsf_hosts || read_host_file(getenv("PE_HOSTFILE") ? "PE_HOSTFILE" : "PBS_NODEFILE",
                                             &hosts, error);
    size_t executors = executors_asked_for(request);
    if (!executors) executors = hosts.count;
    for (size_t i = 0; i < MIN(hosts.count, executors); i++) {
        size_t ranks = divide_up(executors - i, hosts.count);
        struct launcher mpirun = mpirun_for(request, keep(launchers, xformat("%zu", ranks)));
        ADD(&mpirun, "--host", keep(launchers, xformat("%s:%zu", hosts.items[i].name, ranks)));
        mpirun.slots = hosts.items[i].slots;
        add_launcher(launchers, &mpirun, request);
    }
    array_each (host, &hosts) free(host->name);
    array_fini(&hosts);
    return known;
}

/* ---- Choosing ---- */

bool in_allocation_other_than_slurms(void) {
    return getenv("PBS_JOBID") || getenv("LSB_JOBID") || getenv("PE_HOSTFILE");
}

bool launchers_plan(struct launchers *launchers, const struct run_request *request,
                    struct error *error) {
    bool in_slurm = getenv("SLURM_JOB_ID") != NULL;
    bool in_other = in_allocation_other_than_slurms();
    bool leaves_choice = in_slurm ? !request->needs_mpirun : !request->places;
    *launchers = (struct launchers){.detach = !in_slurm && !in_other};
    if (leaves_choice && in_slurm)
        plan_srun(launchers, request);
    else if (leaves_choice && in_other && !plan_mpirun_per_host(launchers, request, error))
        return false;
    launchers->independent = launchers->list.count > 0;
    if (launchers->independent) return true;
    if (!launchers->detach && !leaves_choice)
        fputs("rdd: warning: with these options one mpirun starts all executors, so the loss of a "
              "host ends them all; in an allocation, give rdd run only -n and -x\n",
              stderr);
    struct launcher mpirun = mpirun_for(request, request->ranks);
    add_launcher(launchers, &mpirun, request);
    launchers->first_rank_leaves = true;
    return true;
}

void launchers_fini(struct launchers *launchers) {
    array_each (launcher, &launchers->list) array_fini(&launcher->command);
    array_fini(&launchers->list);
    array_each (string, &launchers->strings) free(*string);
    array_fini(&launchers->strings);
}
