/* The driver under rdd run. It is the user's own foreground process, so its streams, signals and
 * exit status need no forwarding, and it depends on none of the hosts that mpirun uses. */
#include "runtime/launch/remote.h"

#include "runtime/base/array.h"
#include "runtime/base/buffer.h"
#include "runtime/base/clock.h"
#include "runtime/base/hex.h"
#include "runtime/base/system.h"
#include "runtime/launch/modes.h"
#include "runtime/launch/process.h"
#include "runtime/launch/reception.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel's limit on one environment variable, less room for the name. */
#define LONGEST_VALUE (127 * KIB)
#define MPIRUN_PATIENCE (5 * SECOND)
/* How often to look whether mpirun has ended. A pipe would not tell: ssh may keep it open. */
#define MPIRUN_POLL (2 * MILLISECOND)

static pid_t mpirun;

static void append_hex(struct buffer *text, const void *data, size_t size) {
    hex_encode(data, size, buffer_extend(text, 2 * size + 1));
    text->size--;
}

bool remote_request(const char *const *command) {
    struct buffer text = {0};
    for (; *command; command++) append_hex(&text, *command, strlen(*command) + 1);
    bool passed =
        text.data && text.size <= LONGEST_VALUE && setenv(MPIRUN_VARIABLE, text.data, 1) == 0;
    buffer_fini(&text);
    return passed;
}

bool briefing_decode(const char *text, struct briefing *briefing) {
    if (strlen(text) != 2 * sizeof *briefing) return false;
    hex_decode(text, briefing, sizeof *briefing);
    return true;
}

/* A batch system kills detached processes when the step that mpirun started ends. */
static bool in_allocation(void) {
    return getenv("SLURM_JOB_ID") || getenv("PBS_JOBID") || getenv("LSB_JOBID") ||
           getenv("PE_HOSTFILE");
}

/* The briefing goes in the environment, which only its owner can read. */
static bool start_mpirun(const char *encoded, const struct briefing *briefing, int captured,
                         struct error *error) {
    size_t size = strlen(encoded) / 2;
    char *words = xcalloc(size + 1, 1);
    hex_decode(encoded, words, size);
    ARRAY(char *) command = {0};
    for (char *word = words; word < words + size; word += strlen(word) + 1)
        array_push(&command, word);
    array_push(&command, NULL);
    struct buffer variable = {0};
    buffer_printf(&variable, BRIEFING_VARIABLE "=");
    append_hex(&variable, briefing, sizeof *briefing);
    mpirun = process_spawn(&(struct spawn){.command = command.items,
                                           .variable = variable.data,
                                           .output = captured,
                                           .errors = captured,
                                           .shared = -1,
                                           .own_group = !briefing->detach},
                           error);
    buffer_fini(&variable);
    array_fini(&command);
    free(words);
    return mpirun > 0;
}

static bool mpirun_ended(int *status) {
    if (mpirun > 0 && waitpid(mpirun, status, WNOHANG) != 0) mpirun = 0;
    return mpirun <= 0;
}

/* An mpirun that stayed ends when its ranks have, which they do once the driver's links close. */
static void remote_finish(struct startup *startup, bool early) {
    (void)startup;
    uint64_t deadline = clock_now() + (early ? 0 : MPIRUN_PATIENCE);
    while (!mpirun_ended(NULL) && clock_now() < deadline)
        poll_until(NULL, 0, clock_now() + MPIRUN_POLL);
    if (mpirun > 0) kill(mpirun, SIGTERM);
}

/* Returns which reception heard that the job is ready, or -1. */
static int await_ranks(struct reception receptions[2], bool detach, struct error *error) {
    int status = 0;
    struct pollfd polls[2];
    for (bool ended = false; !ended;) {
        ended = mpirun_ended(&status);
        for (int i = 0; i < 2; i++)
            polls[i] = (struct pollfd){.fd = receptions[i].announced, .events = POLLIN};
        bool ready = poll_until(polls, 2, 0);
        if (ready && (ended ? status == 0 : !detach)) return polls[0].revents ? 0 : 1;
        poll_until(NULL, 0, ended ? 0 : clock_now() + MPIRUN_POLL);
    }
    describe_end(status, error);
    error_set(error, "the executors did not start: mpirun %s%s", error->message,
              status ? "" : " before the program reached rdd_start on the other ranks");
    return -1;
}

/* Only the ranks can tell whether they are all on this host, so the driver listens both ways until
 * they have. */
bool remote_start(struct startup *startup, const char *command, struct error *error) {
    struct briefing briefing;
    if (!briefing_init(&briefing, error)) return false;
    if (briefing.settings.transport == TRANSPORT_MPI)
        return fail(error, "rdd run leaves MPI behind once the job has started, so it cannot use "
                           "RDD_TRANSPORT=mpi; unset it, or start the program with mpirun");
    briefing.detach = !in_allocation();
    struct reception receptions[2] = {0};
    int captured = memfd_create("rdd-mpirun", MFD_CLOEXEC);
    bool started = reception_open(&receptions[0], &briefing, LOOPBACK, &briefing.nearby, error) &&
                   reception_open(&receptions[1], &briefing, briefing.settings.interface,
                                  &briefing.afar, error) &&
                   start_mpirun(command, &briefing, captured, error);
    int chosen = started ? await_ranks(receptions, briefing.detach, error) : -1;
    for (int i = 0; i < 2; i++) reception_close(&receptions[i]);
    if (chosen < 0) show_captured(captured);
    close(captured);
    if (chosen < 0) return false;
    close(receptions[!chosen].job.socket);
    startup->launch.settings = briefing.settings;
    startup->launch.executor_count = receptions[chosen].executor_count;
    startup->finish = remote_finish;
    startup_listen(startup, &briefing, &receptions[chosen].job);
    return true;
}
