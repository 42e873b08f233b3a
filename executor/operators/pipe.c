/* rdd_pipe: runs a shell command once per partition. The task's own thread polls both of its
 * pipes, writing records and reading lines as each becomes ready, so neither can block the
 * other. */
#include "executor/task/task.h"
#include "runtime/base/wire.h"
#include "runtime/text/records.h"
#include "runtime/text/render.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_BYTES (64 * KIB)
enum { CANCEL_CHECK_MILLISECONDS = 100 };

/* The pipes to the shell. Nothing is written to the lifeline; only its closing matters. */
enum channel { INPUT, OUTPUT, LIFELINE, CHANNELS };
static const int shell_descriptors[CHANNELS] = {STDIN_FILENO, STDOUT_FILENO, 3};

/* A watcher kills the command's process group once the lifeline closes, so nothing outlives the
 * task, even if the executor is killed. */
#define SCRIPT "( (read _ <&3; kill -9 0) <&- >&- 2>&- & ); exec /bin/sh -c \"$1\" 3<&-"

struct piping {
    struct sink sink;
    struct task *task;
    struct schema schema;
    char *command;
    pid_t shell;
    int ends[CHANNELS];
    struct buffer outgoing, incoming;
    struct text_window text;
    struct spans spans;
    struct builder output; /* rebatches the lines, so that batches do not depend on timing */
};

static void close_end(int *end) {
    if (*end >= 0) close(*end);
    *end = -1;
}

static int spawn_shell(struct piping *piping, const int *far_ends) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < CHANNELS; i++)
        posix_spawn_file_actions_adddup2(&actions, far_ends[i], shell_descriptors[i]);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    char *words[] = {"sh", "-c", SCRIPT, "sh", piping->command, NULL};
    int reason = posix_spawn(&piping->shell, "/bin/sh", &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return reason;
}

static bool start(struct piping *piping) {
    int far_ends[CHANNELS], reason = 0;
    for (int i = 0; i < CHANNELS; i++) {
        int ends[2] = {-1, -1};
        if (pipe2(ends, O_CLOEXEC) != 0) reason = errno;
        piping->ends[i] = ends[i != OUTPUT];
        far_ends[i] = ends[i == OUTPUT];
    }
    if (!reason && fcntl(piping->ends[INPUT], F_SETFL, O_NONBLOCK) != 0) reason = errno;
    if (!reason) reason = spawn_shell(piping, far_ends);
    for (int i = 0; i < CHANNELS; i++) close_end(&far_ends[i]);
    if (!reason) return true;
    piping->shell = 0;
    return task_fail(piping->task, TASK_FAILED, "cannot start the command `%s`: %s",
                     piping->command, strerror(reason));
}

static bool receive(struct piping *piping) {
    struct text_window *text = &piping->text;
    if (text->size - text->at > MAX_RECORD_BYTES)
        return task_fail(piping->task, TASK_REFUSED,
                         "the command `%s` printed a line over the limit of 1 GiB",
                         piping->command);
    char *room = text_window_extend(text, &piping->incoming, READ_BYTES);
    ssize_t got = read(piping->ends[OUTPUT], room, READ_BYTES);
    if (got < 0)
        return errno == EINTR || task_fail(piping->task, TASK_FAILED, "cannot read from `%s`: %s",
                                           piping->command, strerror(errno));
    text->size += (size_t)got;
    text->ended = got == 0;
    if (text->ended)
        close_end(&piping->ends[OUTPUT]);
    else if (!memchr(room, '\n', (size_t)got) && !memchr(room, '\r', (size_t)got))
        return true;
    rdd_column lines = spans_column(text, &piping->spans);
    for (uint32_t count; (count = find_lines(text, SIZE_MAX, BATCH_ROWS, &piping->spans));)
        if (!builder_add_range(&piping->output, &lines, 0, count)) return false;
    return true;
}

/* Waits a while for either pipe, then moves what it can. */
static bool exchange(struct piping *piping, rdd_bytes *unsent) {
    struct pollfd waits[] = {{piping->ends[INPUT], POLLOUT, 0}, {piping->ends[OUTPUT], POLLIN, 0}};
    poll(waits, COUNT_OF(waits), CANCEL_CHECK_MILLISECONDS);
    if (waits[INPUT].revents) {
        ssize_t sent = write(piping->ends[INPUT], unsent->data, unsent->size);
        if (sent > 0) *unsent = (rdd_bytes){unsent->data + sent, unsent->size - (size_t)sent};
        if (sent < 0 && errno == EPIPE) close_end(&piping->ends[INPUT]);
    }
    return (!waits[OUTPUT].revents || receive(piping)) && !task_stopped(piping->task);
}

/* A command such as `head` may stop reading. The input is still computed to its end, so that
 * accumulators and persisted blocks do not depend on when. */
static bool send_batch(struct sink *sink, const rdd_batch *batch) {
    struct piping *piping = (struct piping *)sink;
    piping->outgoing.size = 0;
    if (piping->ends[INPUT] >= 0) render_lines(batch, piping->schema, &piping->outgoing);
    for (rdd_bytes unsent = buffer_bytes(&piping->outgoing);
         unsent.size && piping->ends[INPUT] >= 0;)
        if (!exchange(piping, &unsent)) return false;
    return true;
}

static bool check_status(struct piping *piping, int status) {
    if (WIFSIGNALED(status))
        return task_fail(piping->task, TASK_FAILED, "the command `%s` was ended by signal %d",
                         piping->command, WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           task_fail(piping->task, TASK_FAILED, "the command `%s` exited with status %d",
                     piping->command, WEXITSTATUS(status));
}

static bool finish(struct piping *piping) {
    close_end(&piping->ends[INPUT]);
    while (piping->ends[OUTPUT] >= 0)
        if (!exchange(piping, &(rdd_bytes){"", 0})) return false;
    /* The command may close its output long before it exits, and the task may be cancelled
     * meanwhile. */
    for (useconds_t pause = 50; !task_stopped(piping->task); pause = MIN(2 * pause, 100000)) {
        int status;
        pid_t ended = waitpid(piping->shell, &status, WNOHANG);
        if (ended != 0) piping->shell = 0;
        if (ended > 0) return check_status(piping, status);
        if (ended < 0)
            return task_fail(piping->task, TASK_FAILED,
                             "cannot learn how the command `%s` ended; do not ignore SIGCHLD",
                             piping->command);
        usleep(pause);
    }
    return false;
}

static void stop(struct piping *piping) {
    if (piping->shell) kill(-piping->shell, SIGKILL);
    for (int i = 0; i < CHANNELS; i++) close_end(&piping->ends[i]);
    while (piping->shell && waitpid(piping->shell, NULL, 0) < 0 && errno == EINTR) continue;
}

bool run_pipe(const struct step *step, struct sink *sink) {
    const struct node *parent = step_parent(step, 0);
    if (!parent) return false;
    struct piping piping = {.sink.push = send_batch,
                            .task = step->task,
                            .schema = parent->schema,
                            .command = xstrdup(step->node->parameters.data)};
    builder_init(&piping.output, step->node->schema, sink);
    bool complete = start(&piping) && step_read(step, 0, &piping.sink) && finish(&piping);
    stop(&piping);
    buffer_fini(&piping.outgoing);
    buffer_fini(&piping.incoming);
    free(piping.command);
    node_release(parent);
    return step_finish(step, &piping.output, complete);
}
