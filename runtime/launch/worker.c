#include "runtime/launch/worker.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/launch/process.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* TCP itself waits a second before it repeats a lost first packet. */
#define SHORTEST_LINK_TIMEOUT (2 * SECOND)

bool briefing_init(struct briefing *briefing, struct error *error) {
    *briefing = (struct briefing){.secret = secret_new()};
    host_describe(&briefing->driver_host);
    return settings_load(&briefing->settings, error);
}

struct credentials briefing_credentials(const struct briefing *briefing, struct peer self) {
    return (struct credentials){briefing->secret, self,
                                MAX(briefing->settings.heartbeat_timeout, SHORTEST_LINK_TIMEOUT)};
}

bool different_builds(const char *host, const char *other_host, struct error *error) {
    return fail(error,
                "the program or librdd on %s is a different build from that on %s; put the "
                "same files on every host",
                other_host, host);
}

bool worker_prepare(struct worker *worker, struct neighbours neighbours, struct error *error) {
    struct settings *settings = &worker->briefing.settings;
    const struct host *driver = &worker->briefing.driver_host;
    if (worker->host.build != driver->build)
        return different_builds(driver->name, worker->host.name, error);
    return host_share(host_allowance(&worker->host), neighbours, settings, error) &&
           scratch_make(&worker->scratch, settings, error);
}

const struct entrance *worker_entrance(const struct worker *worker) {
    return worker->one_host ? &worker->briefing.nearby : &worker->briefing.afar;
}

int worker_call_driver(const struct worker *worker, struct peer as, bool trial,
                       struct error *error) {
    const struct briefing *briefing = &worker->briefing;
    const struct entrance *entrance = worker_entrance(worker);
    struct credentials credentials = briefing_credentials(briefing, as);
    int socket = dial(&(struct dial){.credentials = &credentials,
                                     .peer = DRIVER,
                                     .address = trial ? entrance->reception : entrance->job,
                                     .waits_for_process = !trial},
                      error);
    if (socket < 0)
        error_set(error,
                  "the driver on %s is out of reach: %s; let the hosts reach each other's TCP "
                  "ports, or choose a network with RDD_INTERFACE",
                  briefing->driver_host.name, error->message);
    return socket;
}

void worker_exit(struct worker *worker, int status) {
    scratch_fini(&worker->scratch);
    _exit(status);
}

struct remains *remains_new(void) {
    struct remains *remains =
        mmap(NULL, sizeof *remains, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(remains != MAP_FAILED, "map shared memory");
    output_open(remains->streams);
    return remains;
}

void remains_free(struct remains *remains) { munmap(remains, sizeof *remains); }

void remains_describe(const struct remains *remains, int wait_status, struct error *description) {
    int cause = remains->crash.signal;
    if (cause == CRASH_BY_EXIT)
        error_set(description, "called exit(%d)", remains->crash.exit_status);
    else if (remains->returned)
        error_set(description, "lost its link to the driver");
    else
        describe_end(cause ? W_EXITCODE(0, cause) : wait_status, description);
}

char *worker_folder(const struct worker *worker, uint32_t incarnation) {
    return xformat("%s/executor-%u.%u", worker->scratch.path, worker->executor, incarnation);
}

static void ignore_signal(int number) { (void)number; }

/* Handlers that main, MPI or the supervisor installed have no place in an executor. A failed write
 * returns an error; unlike SIG_IGN, a handler does not pass on to commands that tasks start. */
static void reset_signals(void) {
    static const int ordinary[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCHLD, SIGALRM};
    for (size_t i = 0; i < COUNT_OF(ordinary); i++) signal(ordinary[i], SIG_DFL);
    signal(SIGPIPE, ignore_signal);
    signal(SIGXFSZ, ignore_signal);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

/* NOLINTNEXTLINE: LeakSanitizer's own name. It checks in an exit handler, which workers skip. */
extern void __lsan_do_leak_check(void) __attribute__((weak));

int worker_serve(const struct worker *worker, const struct incarnation *incarnation) {
    process_name("exec", worker->executor);
    reset_signals();
    redirect_to_null(STDIN_FILENO);
    output_capture(incarnation->remains->streams);
    crash_watch(&incarnation->remains->crash, incarnation->exit_reason);
    /* If this fails, so does each write there, and that is reported with its path. */
    char *folder = worker_folder(worker, incarnation->number);
    mkdir(folder, S_IRWXU);
    int status = worker->serve(&(struct executor_start){
        .settings = &worker->briefing.settings,
        .self = {worker->executor, incarnation->number},
        .host = worker->host.name,
        .scratch = folder,
        .transport = incarnation->transport,
    });
    incarnation->remains->returned = true;
    if (status != 0) return status;
    free(folder);
    fflush(NULL);
    if (__lsan_do_leak_check) __lsan_do_leak_check();
    return 0;
}
