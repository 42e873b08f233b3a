/* A job that mpirun or srun placed. MPI carries the handshake; then, unless it is also the
 * transport, it is finalised before anything forks. */
#include "runtime/launch/modes.h"

#include "runtime/base/alloc.h"
#include "runtime/base/system.h"
#include "runtime/launch/exchange.h"
#include "runtime/launch/process.h"
#include "runtime/launch/reception.h"
#include "runtime/net/mpi_transport.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

/* How launchers say how many tasks they started. */
static const char *const size_variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                             "SLURM_STEP_NUM_TASKS"};

struct world {
    int rank, size;
    struct exchange exchange;
    bool standing_in; /* rank 0 is not the driver, which rdd run started */
    struct host *hosts;
    struct worker worker;
    struct reception reception; /* the driver's; on one host only its `job` is open */
};

static long number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/* 0 if no launcher says. */
static long launched_tasks(void) {
    for (size_t i = 0; i < COUNT_OF(size_variables); i++)
        if (number_in(size_variables[i]) > 0) return number_in(size_variables[i]);
    return 0;
}

bool is_rank(void) { return launched_tasks() > 1 || inherited(BRIEFING_VARIABLE); }

/* Open MPI 5 sets this for mpirun --with-ft ulfm. */
static bool has_fault_tolerance(void) {
    const char *enabled = OMPI_MAJOR_VERSION >= 5 ? getenv("OMPI_MCA_mpi_ft_enable") : NULL;
    return enabled && (*enabled == '1' || *enabled == 't');
}

static bool refuse_separate_worlds(long tasks, struct error *error) {
    return fail(
        error,
        "%ld tasks were launched, but MPI does not join them, so each would run the whole "
        "job; use srun --mpi=pmix, or the mpirun of the Open MPI that librdd was built with",
        tasks);
}

/* LeakSanitizer's, if it is linked. Open MPI never frees much of what it allocates at start. */
extern void __lsan_disable(void) __attribute__((weak));
extern void __lsan_enable(void) __attribute__((weak));

static bool join_world(struct world *world, struct error *error) {
    long tasks = launched_tasks();
    long on_host = number_in("OMPI_COMM_WORLD_LOCAL_SIZE"); /* 0 except under mpirun */
    int level;
    MPI_Initialized(&level);
    if (level)
        return fail(error, "MPI_Init was called before rdd_start; leave starting MPI to librdd");
    /* Open MPI would abort here, with advice on how to rebuild it. */
    if (tasks > 1 && getenv("SLURM_STEP_NUM_TASKS") && !getenv("PMIX_RANK") && !getenv("PMI_RANK"))
        return refuse_separate_worlds(tasks, error);
    /* Probing fabrics takes longer than all the rest, and the handshake needs none. Every rank must
     * choose alike, and only those on one host are sure to have the same environment. */
    const char *transport = getenv("RDD_TRANSPORT");
    bool over_mpi = transport && strcasecmp(transport, "mpi") == 0;
    if (world->standing_in || (on_host == tasks && !over_mpi)) setenv("OMPI_MCA_pml", "ob1", 0);
    /* MPI_Finalize must not wait for ranks that have died. */
    if (has_fault_tolerance()) setenv("OMPI_MCA_async_mpi_finalize", "1", 0);
    if (__lsan_disable) __lsan_disable();
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    if (__lsan_enable) __lsan_enable();
    MPI_Comm_rank(MPI_COMM_WORLD, &world->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->size);
    world->exchange = (struct exchange){world->rank, world->size, on_host && on_host < tasks, 0};
    /* A librdd program that this one starts is a job of its own. */
    for (size_t i = 0; i < COUNT_OF(size_variables); i++) unsetenv(size_variables[i]);
    if (world->size > 1 || tasks <= 1) return true;
    MPI_Finalize();
    return refuse_separate_worlds(tasks, error);
}

/* Gives every rank the error of the first rank that has one. True if none has. */
static bool all_agree(struct world *world, struct error *error) {
    struct error *errors = xcalloc(world->rank ? 0 : (size_t)world->size, sizeof *errors);
    exchange_gather(&world->exchange, error, sizeof *error, errors);
    for (int rank = 1; world->rank == 0 && rank < world->size && !error_is_set(error); rank++)
        if (error_is_set(&errors[rank]))
            error_set(error, "on %s: %s", world->hosts[rank].name, errors[rank].message);
    free(errors);
    exchange_broadcast(&world->exchange, error, sizeof *error);
    return !error_is_set(error);
}

/* Under rdd run -n 1 the only rank is an executor too. */
static int first_executor_rank(const struct world *world) { return world->size > 1; }

static struct neighbours count_neighbours(const struct world *world) {
    const struct host *own = &world->worker.host;
    struct neighbours neighbours = {0};
    for (int rank = first_executor_rank(world); rank < world->size; rank++) {
        if (!host_equal(&world->hosts[rank], own)) continue;
        cpu_set_t shared;
        CPU_AND(&shared, &world->hosts[rank].cores, &own->cores);
        neighbours.on_host++;
        neighbours.on_cores += CPU_COUNT(&shared) > 0;
    }
    return neighbours;
}

static bool all_on(const struct world *world, const struct host *host) {
    for (int rank = 0; rank < world->size; rank++)
        if (!host_equal(&world->hosts[rank], host)) return false;
    return true;
}

/* Before the briefing travels, since its layout depends on the build. */
static bool same_builds(const struct world *world, struct error *error) {
    for (int rank = 1; rank < world->size; rank++)
        if (world->hosts[rank].build != world->hosts[0].build)
            return different_builds(world->hosts[0].name, world->hosts[rank].name, error);
    return true;
}

static bool write_briefing(struct world *world, struct error *error) {
    struct briefing *briefing = &world->worker.briefing;
    if (world->standing_in)
        return briefing_decode(inherited(BRIEFING_VARIABLE), briefing) ||
               different_builds("the driver's host", world->worker.host.name, error);
    if (!briefing_init(briefing, error)) return false;
    if (briefing->settings.transport == TRANSPORT_MPI) return true;
    if (!all_on(world, &briefing->driver_host))
        return reception_open(&world->reception, briefing, briefing->settings.interface,
                              &briefing->afar, error);
    bool listening = listener_open(&world->reception.job, LOOPBACK, error);
    briefing->nearby.job = world->reception.job.address;
    return listening;
}

static bool check_network(const struct worker *worker, struct error *error) {
    struct listener trial;
    if (!listener_open(&trial, worker->briefing.settings.interface, error)) return false;
    close(trial.socket);
    return reception_try(worker, error);
}

static bool shake_hands(struct world *world, struct error *error) {
    struct worker *worker = &world->worker;
    struct exchange *exchange = &world->exchange;
    exchange_gather(exchange, &worker->host, sizeof worker->host, world->hosts);
    if (world->rank == 0 && same_builds(world, error)) write_briefing(world, error);
    exchange_broadcast(exchange, error, sizeof *error);
    if (error_is_set(error)) return false;
    exchange_broadcast(exchange, world->hosts, (size_t)world->size * sizeof *world->hosts);
    exchange_broadcast(exchange, &worker->briefing, sizeof worker->briefing);
    worker->one_host = all_on(world, &worker->briefing.driver_host);
    worker->executor = (uint32_t)(world->rank + 1 - first_executor_rank(world));
    bool trial = !worker->one_host && worker->briefing.settings.transport == TRANSPORT_TCP;
    if (worker->executor && worker_prepare(worker, count_neighbours(world), error) && trial)
        check_network(worker, error);
    return all_agree(world, error);
}

/* ---- With MPI as the transport ---- */

static struct {
    const struct worker *worker;
    struct remains *remains;
    int streams[2]; /* mpirun's */
} unsupervised;

static void print_directly(const void *unused, const struct message *message) {
    (void)unused;
    dprintf(unsupervised.streams[message->output.stream - 1], "%.*s", (int)message->payload.size,
            message->payload.data);
}

static void report_own_crash(void) {
    output_freeze();
    output_salvage(unsupervised.remains->streams, print_directly, NULL);
    struct error reason;
    remains_describe(unsupervised.remains, W_EXITCODE(0, SIGKILL), &reason);
    dprintf(unsupervised.streams[1], "rdd: executor %u on %s %s\n", unsupervised.worker->executor,
            unsupervised.worker->host.name, reason.message);
}

static _Noreturn void serve_over_mpi(struct worker *worker) {
    unsupervised.worker = worker;
    unsupervised.remains = remains_new();
    for (int i = 0; i < 2; i++) unsupervised.streams[i] = fcntl(i + 1, F_DUPFD_CLOEXEC, 0);
    int status =
        worker_serve(worker, &(struct incarnation){1, mpi_transport_new(), unsupervised.remains,
                                                   report_own_crash});
    for (int i = 0; i < 2; i++) dup2(unsupervised.streams[i], i + 1);
    output_salvage(unsupervised.remains->streams, print_directly, NULL);
    scratch_fini(&worker->scratch);
    if (status == 0) MPI_Finalize();
    _exit(status);
}

/* A driver that leaves without MPI_Finalize makes the launcher end the other ranks. */
static void finish_over_mpi(struct startup *startup, bool early) {
    if (early) return;
    uint32_t straggler = mpi_transport_unresponsive_executor(startup->launch.transport);
    bool can_abort = !startup->launch.survives_loss; /* under ULFM it would end only this rank */
    fflush(NULL);
    if (straggler)
        fprintf(stderr,
                "rdd: executor %u does not answer, so %s; RDD_TRANSPORT=tcp ends frozen "
                "executors itself\n",
                straggler, can_abort ? "the job is aborted" : "mpirun will wait until you kill it");
    if (straggler && can_abort) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Finalize();
}

/* ---- Taking up roles ---- */

/* mpirun gives a rank a pipe, whatever the user has. On its own host it is the rank's parent. */
static bool launcher_has_terminal(void) {
    char *link = xformat("/proc/%d/fd/%d", getppid(), STDERR_FILENO);
    char target[16] = "";
    bool known = readlink(link, target, sizeof target - 1) > 0;
    free(link);
    return known && (strncmp(target, "/dev/pts/", 9) == 0 || strncmp(target, "/dev/tty", 8) == 0);
}

static void become_driver(struct startup *startup, struct world *world) {
    const struct briefing *briefing = &world->worker.briefing;
    startup->launch.settings = briefing->settings;
    startup->launch.executor_count = (uint32_t)world->size - 1;
    /* Not through mpirun, which reorders the two streams and may hold back unfinished lines. */
    if (launcher_has_terminal())
        startup->launch.terminal = (struct terminal){fopen("/dev/tty", "we"), getpgid(getppid())};
    if (briefing->settings.transport == TRANSPORT_TCP) {
        startup_listen(startup, briefing, &world->reception.job);
        return;
    }
    startup->launch.transport = mpi_transport_new();
    startup->launch.survives_loss = has_fault_tolerance();
    startup->finish = finish_over_mpi;
}

/* The rank ends, so mpirun does, and nothing is left that would end the job when a host is lost.
 * The rank waits until its child is out of the process group that mpirun cleans up. */
static void detach(void) {
    int ends[2];
    must(pipe2(ends, O_CLOEXEC) == 0, "make a pipe");
    pid_t child = fork();
    must(child >= 0, "start a process");
    close(ends[child ? 1 : 0]);
    if (child) _exit(!await_readable(ends[0], NO_DEADLINE));
    setsid();
    for (int stream = 0; stream <= STDERR_FILENO; stream++) redirect_to_null(stream);
    close(ends[1]);
}

static _Noreturn void become_worker(struct world *world, bool agreed, struct error *error) {
    struct worker *worker = &world->worker;
    uint32_t executors = (uint32_t)(world->size - first_executor_rank(world));
    if (world->rank == 0 && !(agreed && reception_announce(worker, executors, error))) {
        fprintf(stderr, "rdd: %s\n", error->message);
        worker_exit(worker, 1);
    }
    /* Rank 0 reports a failure. If another rank failed too, mpirun might kill it first. */
    if (!agreed || !worker->executor) worker_exit(worker, 0);
    fflush(NULL);
    if (worker->briefing.settings.transport == TRANSPORT_MPI) serve_over_mpi(worker);
    if (worker->briefing.detach) detach();
    supervise(worker);
}

bool ranks_start(struct startup *startup, executor_entry *serve, struct error *error) {
    struct world world = {.standing_in = inherited(BRIEFING_VARIABLE) != NULL,
                          .worker = {.serve = serve, .lifeline = -1}};
    *error = (struct error){0};
    startup->launch.launcher = getppid();
    host_describe(&world.worker.host);
    scratch_init(&world.worker.scratch);
    if (!join_world(&world, error)) {
        scratch_fini(&world.worker.scratch);
        return false;
    }
    world.hosts = xcalloc((size_t)world.size, sizeof *world.hosts);
    bool agreed = shake_hands(&world, error);
    reception_close(&world.reception);
    free(world.hosts);
    if (!agreed || world.worker.briefing.settings.transport == TRANSPORT_TCP) MPI_Finalize();
    if (world.rank > 0 || world.standing_in) become_worker(&world, agreed, error);
    scratch_fini(&world.worker.scratch);
    if (agreed) become_driver(startup, &world);
    return agreed;
}
