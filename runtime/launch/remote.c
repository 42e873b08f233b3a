/* The driver under rdd run. It is the user's own foreground process, so its streams, signals and
 * exit status need no forwarding, and it depends on no other host. It starts the launchers, waits
 * until their processes have registered, and then gives each an executor. */
#include "runtime/launch/modes.h"

#include "runtime/base/assert.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/launch/joiner.h"
#include "runtime/launch/launchers.h"
#include "runtime/launch/process.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* For launchers to end after the job, and for the first to start before the others do. */
#define LAUNCHER_TIMEOUT (5 * SECOND)
/* How often to look whether a launcher has ended. A pipe would not tell: ssh may keep it open. */
#define LAUNCHER_POLL (2 * MILLISECOND)
/* In an allocation, the job starts without hosts that are this many link timeouts later than the
 * latest of the others. */
enum { TIMEOUTS_FOR_LATE_HOSTS = 3 };

static struct launchers launchers;

struct remote {
    struct startup *startup;
    applicant_array applicants;
    int output; /* what the launchers have printed */
};

static bool start_launcher(struct remote *remote, uint32_t index, struct error *error) {
    struct launcher *launcher = &launchers.list.items[index];
    char *variable = join_options_variable(
        &(struct join_options){.contact = remote->startup->bootstrap.contact,
                               .launcher = index + 1,
                               .slots = launcher->slots,
                               .first_rank_leaves = launchers.first_rank_leaves,
                               .detach = launchers.detach});
    pid_t pid = process_spawn(&(struct spawn){.command = (char *const *)launcher->command.items,
                                              .variable = variable,
                                              .output = remote->output,
                                              .errors = remote->output,
                                              .shared = -1,
                                              .own_group = !launchers.detach},
                              error);
    free(variable);
    launcher->pid = MAX(pid, 0);
    return pid > 0;
}

/* Runs of Open MPI 4 that start together can fail as they race to make their shared temporary
 * folder, so the first gets ahead. */
static bool start_launchers(struct remote *remote, struct error *error) {
    for (uint32_t i = 0; i < launchers.list.count; i++) {
        if (i == 1)
            registrar_take(remote->startup->registrar, &remote->applicants,
                           clock_now() + LAUNCHER_TIMEOUT);
        if (!start_launcher(remote, i, error)) return false;
    }
    return true;
}

/* Returns whether a launcher has ended since the last call, and gives its wait status. */
static bool reap_launcher(int *status) {
    array_each (launcher, &launchers.list) {
        if (!launcher->pid || waitpid(launcher->pid, status, WNOHANG) == 0) continue;
        launcher->pid = 0;
        return true;
    }
    return false;
}

static bool any_launcher_runs(void) {
    array_each (launcher, &launchers.list)
        if (launcher->pid) return true;
    return false;
}

static bool report_launcher_end(const struct remote *remote, int status, struct error *error) {
    show_captured(remote->output);
    describe_end(status, error);
    return fail(error, "the executors did not start: their launcher %s%s", error->message,
                status ? "" : " before the program reached rdd_start");
}

static bool all_have_registered(const applicant_array *applicants) {
    uint32_t *arrived = xcalloc(launchers.list.count + 1, sizeof *arrived);
    size_t complete = 0;
    array_each (each, applicants) {
        uint32_t launcher = each->registration.launcher;
        complete += launcher && ++arrived[launcher] == each->registration.expected;
    }
    free(arrived);
    return complete == launchers.list.count;
}

/* An independent launcher that fails costs only its host, as it would later on. */
static bool await_registrations(struct remote *remote, struct error *error) {
    struct startup *startup = remote->startup;
    uint64_t patience = TIMEOUTS_FOR_LATE_HOSTS * startup->bootstrap.contact.link_timeout;
    uint64_t deadline = NO_DEADLINE;
    for (size_t seen = 0; !all_have_registered(&remote->applicants);) {
        if (launchers.independent && remote->applicants.count > seen)
            deadline = clock_now() + patience;
        seen = remote->applicants.count;
        int status = 0;
        if (reap_launcher(&status) && !any_launcher_runs())
            return report_launcher_end(remote, status, error);
        if (clock_now() > deadline) {
            show_captured(remote->output);
            fprintf(stderr,
                    "rdd: warning: some hosts of the allocation have not answered, so the job "
                    "starts with %zu executors; they may still join it\n",
                    seen);
            return startup->expects_joiners = true;
        }
        registrar_take(startup->registrar, &remote->applicants, clock_now() + LAUNCHER_POLL);
    }
    return true;
}

static int by_launcher_and_rank(const void *left, const void *right) {
    const struct registration *a = &((const struct applicant *)left)->registration;
    const struct registration *b = &((const struct applicant *)right)->registration;
    if (a->launcher != b->launcher) return a->launcher < b->launcher ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static bool assign_executors(struct remote *remote, struct error *error) {
    const struct bootstrap *bootstrap = &remote->startup->bootstrap;
    struct applicant *applicants = remote->applicants.items;
    uint32_t count = (uint32_t)remote->applicants.count;
    ASSERT(applicants);
    qsort(applicants, count, sizeof *applicants, by_launcher_and_rank);
    struct host *hosts = xcalloc(count, sizeof *hosts);
    for (uint32_t i = 0; i < count; i++) hosts[i] = applicants[i].registration.host;
    const struct host *own = &bootstrap->contact.driver_host;
    bool assigned =
        hosts_check_builds(own, hosts, count, error) &&
        startup_listen(remote->startup, count, hosts_all_equal(own, hosts, count), error);
    for (uint32_t i = 0; assigned && i < count; i++) {
        struct assignment assignment;
        assignment_init(&assignment, bootstrap, i + 1, hosts_neighbours(&hosts[i], hosts, count));
        assignment_send(applicants[i].socket, &assignment);
    }
    free(hosts);
    return assigned;
}

/* A process that ends without a word is left to the driver, as any executor that does not arrive.
 */
static bool await_readiness(struct remote *remote, struct error *error) {
    array_each (each, &remote->applicants) {
        struct error problem;
        if (receive_exactly(each->socket, &problem, sizeof problem) && error_is_set(&problem))
            return fail(error, "on %s: %s", each->registration.host.name, problem.message);
    }
    if (!launchers.detach) return true;
    int status = reap(launchers.list.items[0].pid);
    launchers.list.items[0].pid = 0;
    return status == 0 || report_launcher_end(remote, status, error);
}

/* A launcher that stayed ends when its processes have, which they do once the driver's links close.
 * One that has lost a host may wait for it, and is told to end. */
static void remote_finish(struct startup *startup, bool early) {
    (void)startup;
    uint64_t deadline = clock_now() + (early ? 0 : LAUNCHER_TIMEOUT);
    while (reap_launcher(NULL) || (any_launcher_runs() && clock_now() < deadline))
        poll_until(NULL, 0, clock_now() + LAUNCHER_POLL);
    array_each (launcher, &launchers.list)
        if (launcher->pid) kill(launcher->pid, SIGTERM);
    launchers_fini(&launchers);
}

bool remote_start(struct startup *startup, const char *encoded, struct error *error) {
    if (!bootstrap_init(&startup->bootstrap, error)) return false;
    if (startup->bootstrap.settings.transport == TRANSPORT_MPI)
        return fail(error, "rdd run uses mpirun only to start processes, so it cannot use "
                           "RDD_TRANSPORT=mpi; unset it, or start the program with mpirun");
    startup->registrar = registrar_new(&startup->bootstrap, error);
    if (!startup->registrar) return false;
    startup->finish = remote_finish;
    char **words = run_request_receive(encoded);
    struct run_request request;
    struct remote remote = {.startup = startup,
                            .output = memfd_create("rdd-launcher", MFD_CLOEXEC)};
    bool started = run_request_parse(&request, words, error) &&
                   launchers_plan(&launchers, &request, error) && start_launchers(&remote, error) &&
                   await_registrations(&remote, error) && assign_executors(&remote, error) &&
                   await_readiness(&remote, error);
    array_each (applicant, &remote.applicants) close(applicant->socket);
    array_fini(&remote.applicants);
    close(remote.output);
    run_request_fini(&request);
    free(words);
    return started;
}
