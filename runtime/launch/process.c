#include "runtime/launch/process.h"

#include "runtime/base/array.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const internal_names[] = {SUPERVISOR_VARIABLE, MPIRUN_VARIABLE,
                                             BRIEFING_VARIABLE};

/* Copies, since main may change any of these before it calls rdd_start. */
static struct {
    char **arguments;
    char **environment; /* with a free first entry */
    char *directory;
    char *internal[COUNT_OF(internal_names)];
} origin;

static char **copy_strings(char **strings, size_t lead) {
    size_t count = 0;
    while (strings && strings[count]) count++;
    char **copy = xcalloc(lead + count + 1, sizeof *copy);
    for (size_t i = 0; i < count; i++) copy[lead + i] = xstrdup(strings[i]);
    return copy;
}

/* glibc gives constructors the arguments of main. */
__attribute__((constructor(101))) static void remember_origin(int argc, char **argv) {
    (void)argc;
    for (size_t i = 0; i < COUNT_OF(internal_names); i++) {
        const char *value = getenv(internal_names[i]);
        if (!value) continue;
        origin.internal[i] = xstrdup(value);
        unsetenv(internal_names[i]);
    }
    const char *socket = inherited(SUPERVISOR_VARIABLE);
    if (socket) fcntl((int)strtol(socket, NULL, 10), F_SETFD, FD_CLOEXEC);
    origin.arguments = copy_strings(argv, 0);
    origin.environment = copy_strings(environ, 1);
    origin.directory = getcwd(NULL, 0);
}

const char *inherited(const char *name) {
    for (size_t i = 0; i < COUNT_OF(internal_names); i++)
        if (strcmp(name, internal_names[i]) == 0) return origin.internal[i];
    return NULL;
}

static void add_stream(posix_spawn_file_actions_t *actions, int source, int target) {
    if (source < 0)
        posix_spawn_file_actions_addopen(actions, target, "/dev/null", O_RDWR, 0);
    else
        posix_spawn_file_actions_adddup2(actions, source, target);
}

/* The real path suits debuggers and Valgrind; the link still works after a rebuild replaced it. */
static const char *own_program(char path[PATH_MAX]) {
    static const char link[] = "/proc/self/exe";
    return realpath(link, path) ? path : link;
}

pid_t process_spawn(const struct spawn *request, struct error *error) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    add_stream(&actions, -1, STDIN_FILENO);
    add_stream(&actions, request->output, STDOUT_FILENO);
    add_stream(&actions, request->errors, STDERR_FILENO);
    if (request->shared >= 0) add_stream(&actions, request->shared, request->shared);
    if (origin.directory && access(origin.directory, X_OK) == 0)
        posix_spawn_file_actions_addchdir_np(&actions, origin.directory);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, request->own_group ? POSIX_SPAWN_SETPGROUP : 0);
    char path[PATH_MAX];
    const char *program = request->command ? request->command[0] : own_program(path);
    origin.environment[0] = (char *)request->variable;
    pid_t child;
    int failure =
        posix_spawnp(&child, program, &actions, &attributes,
                     request->command ? request->command : origin.arguments, origin.environment);
    origin.environment[0] = NULL;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (failure) error_set(error, "cannot start %s: %s", program, strerror(failure));
    return failure ? -1 : child;
}

void process_name(const char *role, uint32_t executor) {
    char name[32];
    snprintf(name, sizeof name, "rdd-%s-%u", role, executor);
    prctl(PR_SET_NAME, name);
}

void redirect_to_null(int descriptor) {
    int null = open("/dev/null", O_RDWR);
    if (null < 0 || null == descriptor) return;
    dup2(null, descriptor);
    close(null);
}

void close_others(int kept) {
    for (int descriptor = STDERR_FILENO + 1; descriptor < kept; descriptor++) close(descriptor);
    closefrom(kept + 1);
}

int reap(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

void describe_end(int wait_status, struct error *description) {
    int number = WTERMSIG(wait_status);
    if (!WIFSIGNALED(wait_status))
        error_set(description, "exited with status %d", WEXITSTATUS(wait_status));
    else if (sigabbrev_np(number))
        error_set(description, "was killed by SIG%s (%s)", sigabbrev_np(number),
                  sigdescr_np(number));
    else
        error_set(description, "was killed by signal %d", number);
}
