/* A process that gets its executor from the driver's registrar. It makes no MPI call, so any
 * launcher can start it, and no launcher takes its end for the end of the job. */
#include "runtime/launch/joiner.h"

#include "runtime/base/hex.h"
#include "runtime/base/system.h"
#include "runtime/launch/modes.h"
#include "runtime/launch/process.h"
#include "runtime/launch/rank_environment.h"

#include <fcntl.h>
#include <unistd.h>

char *join_options_variable(const struct join_options *options) {
    char text[2 * sizeof *options + 1];
    hex_encode(options, sizeof *options, text);
    return xformat(JOIN_VARIABLE "=%s", text);
}

/* The rank ends and its child carries on. So mpirun ends too, and nothing is left that would end
 * the job when a host is lost. The rank waits until the child has left its process group, which
 * mpirun kills. */
static void detach_from_launcher(void) {
    int ends[2];
    must(pipe2(ends, O_CLOEXEC) == 0, "make a pipe");
    pid_t child = fork();
    must(child >= 0, "start a process");
    close(ends[child ? 1 : 0]);
    if (child) _exit(!await_readable(ends[0], NO_DEADLINE));
    setsid();
    for (int stream = 0; stream <= STDERR_FILENO; stream++) redirect_to_null(stream);
    close_inherited_channels();
    close(ends[1]);
}

static struct registration registration_for(const struct join_options *options) {
    struct rank_environment place = rank_environment_read();
    rank_environment_clear();
    bool one_leaves = options->first_rank_leaves && place.size > 1;
    if (one_leaves && place.rank == 0) _exit(0);
    struct registration registration = {.launcher = options->launcher,
                                        .rank = place.rank,
                                        .expected = MAX(place.size, 1) - one_leaves};
    host_describe(&registration.host);
    return registration;
}

static bool enter_job(struct executor_setup *setup, const struct join_options *options,
                      const struct registration *registration, struct error *error) {
    int socket = registrar_apply(&options->contact, registration, &setup->assignment, error);
    if (socket < 0) return false;
    setup->slots = options->slots;
    bool ready = (options->launcher ||
                  settings_load_for_host(&setup->assignment.bootstrap.settings, error)) &&
                 setup_prepare(setup, error);
    send_exactly(socket, error, sizeof *error);
    close(socket);
    return ready;
}

void joiner_supervise(const char *encoded, executor_entry *serve) {
    fflush(NULL);
    struct join_options options;
    if (!hex_decode(encoded, &options, sizeof options)) {
        fputs("rdd: this program and the driver use different versions of librdd\n", stderr);
        _exit(1);
    }
    struct registration registration = registration_for(&options);
    struct executor_setup setup;
    setup_init(&setup, serve);
    struct error error = {0};
    if (!enter_job(&setup, &options, &registration, &error)) {
        fprintf(stderr, "rdd: on %s: %s\n", setup.host.name, error.message);
        setup_exit(&setup, 1);
    }
    if (options.detach) detach_from_launcher();
    supervise(&setup);
}
