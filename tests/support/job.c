#include "support/job.h"

#include "runtime/base/buffer.h"
#include "runtime/base/clock.h"
#include "support/job_command.h"
#include "support/reaper.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 2, DEFAULT_SECONDS = 60, CLEAN_UP_SECONDS = 20, SHOWN_BYTES = 6000 };
enum { POLLS_PER_REPORT_CHECK = 1000 };

/* A file that the job appends to. */
struct stream {
    const char *path;
    struct buffer text;
    size_t consumed; /* always the start of a line */
};

struct job {
    const char *command_line;
    enum job_mode mode;
    struct job_paths paths;
    struct reaper reaper;
    uint64_t deadline;
    size_t polls;
    int input;
    struct stream output, errors, log;
    json_t *events; /* by kind; "" has them all */
};

static ARRAY(struct job *) jobs;
static pid_t jobs_owner;

static void free_jobs(void) {
    if (getpid() != jobs_owner) return;
    array_each (entry, &jobs) {
        struct job *job = *entry;
        reaper_stop(&job->reaper);
        buffer_fini(&job->output.text);
        buffer_fini(&job->errors.text);
        buffer_fini(&job->log.text);
        json_decref(job->events);
        free(job);
    }
    array_fini(&jobs);
}

static const char *stream_refresh(struct stream *stream) {
    FILE *file = fopen(stream->path, "re");
    if (file) {
        char chunk[65536];
        fseek(file, (long)stream->text.size, SEEK_SET);
        for (size_t size; (size = fread(chunk, 1, sizeof chunk, file)) > 0;)
            buffer_append(&stream->text, chunk, size);
        fclose(file);
    }
    buffer_reserve(&stream->text, stream->text.size + 1);
    stream->text.data[stream->text.size] = 0;
    return stream->text.data;
}

static struct job *job_new(void) {
    const char *folder = test_mkdir(test_format("job-%zu", jobs.count + 1));
    struct job *job = xcalloc(1, sizeof *job);
    job->paths = (struct job_paths){.scratch = test_mkdir(test_format("%s/scratch", folder)),
                                    .temporary = test_mkdir(test_format("%s/tmp", folder)),
                                    .event_log = test_format("%s/events", folder),
                                    .sanitizer_log = test_format("%s/sanitizer", folder)};
    job->output.path = test_write(test_format("%s/output", folder), "");
    job->errors.path = test_write(test_format("%s/errors", folder), "");
    job->log.path = job->paths.event_log;
    job->events = json_object();
    return job;
}

/* Sets the command's end of standard input, and returns the test's end if there is one. */
static int open_input(const struct job_options *options, struct command *command) {
    command->input = command->terminal = -1;
    if (options->terminal) {
        command->terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
        cr_assert(command->terminal >= 0 && unlockpt(command->terminal) == 0);
        ioctl(command->terminal, TIOCSWINSZ, &(struct winsize){.ws_row = 40, .ws_col = 120});
        return command->terminal;
    }
    int ends[2];
    cr_assert(pipe2(ends, O_CLOEXEC) == 0);
    if (options->input) fcntl(ends[1], F_SETPIPE_SZ, (int)MIN(strlen(options->input) + 65536, MIB));
    command->input = ends[0];
    return ends[1];
}

struct job *job_start(const struct job_options *options) {
    struct job *job = job_new();
    word_list words = job_command_words(options);
    word_list settings = job_command_settings(options, &job->paths);
    job->mode = options->mode;
    job->command_line = words.items[0];
    for (size_t i = 1; words.items[i]; i++)
        job->command_line = test_format("%s %s", job->command_line, words.items[i]);
    uint64_t seconds = options->seconds ? options->seconds : DEFAULT_SECONDS;
    job->deadline = clock_now() + seconds * SECOND * (jobs_are_sanitized() ? 4 : 1);

    struct command command = {.words = words.items,
                              .settings = settings.items,
                              .folder = test_folder(),
                              .output = open(job->output.path, O_WRONLY | O_APPEND | O_CLOEXEC),
                              .errors = open(job->errors.path, O_WRONLY | O_APPEND | O_CLOEXEC)};
    job->input = open_input(options, &command);
    reaper_start(&job->reaper, &command);
    if (command.input >= 0) close(command.input);
    close(command.output);
    close(command.errors);
    array_fini(&words);
    array_fini(&settings);

    if (jobs.count == 0) atexit(free_jobs);
    jobs_owner = getpid();
    array_push(&jobs, job);
    if (options->input) job_write(job, options->input);
    if (!options->interactive && !options->terminal) job_close_input(job);
    return job;
}

static const char *stream_tail(struct stream *stream) {
    const char *text = stream_refresh(stream);
    return stream->text.size > SHOWN_BYTES ? text + stream->text.size - SHOWN_BYTES : text;
}

static bool contains_any(const char *text, const char *const *parts) {
    for (; *parts; parts++)
        if (strstr(text, *parts)) return true;
    return false;
}

/* Open MPI's plug-ins leak, and are unloaded by the time of the check, so no suppression can name
 * them. Where it ran, a leak report with none of our code in it is theirs. */
static bool is_open_mpi_leak(const struct job *job, const char *report) {
    bool ran = job->mode != JOB_LOCAL || contains_any(report, LIST("<unknown module>", "libpmix"));
    return ran && strstr(report, "LeakSanitizer") &&
           !contains_any(
               report, LIST("runtime/", "storage/", "executor/", "driver/", "examples/", "tests/"));
}

/* A process that is killed during its leak check leaves a file with no finding. */
static const char *sanitizer_reports(const struct job *job) {
    const char *reports = "";
    char *paths = test_list(test_format("%s.*", job->paths.sanitizer_log));
    for (char *path; (path = strsep(&paths, "\n")) && *path;) {
        const char *report = test_read(path);
        bool has_finding =
            contains_any(report, LIST("ERROR: ", "WARNING: Thread", ": runtime error: "));
        if (has_finding && !is_open_mpi_leak(job, report))
            reports = test_format("%s%s", reports, report);
    }
    return reports;
}

const char *job_describe(struct job *job) {
    return test_format("\n$ %s\n--- standard output\n%s--- standard error\n%s%.*s",
                       job->command_line, stream_tail(&job->output), stream_tail(&job->errors),
                       SHOWN_BYTES, sanitizer_reports(job));
}

static const char *list_processes(const struct job *job) {
    struct process processes[MOST_PROCESSES];
    size_t count = process_list_descendants(job->reaper.pid, processes, MOST_PROCESSES);
    const char *list = "";
    for (size_t i = 0; i < count; i++)
        list = test_format("%s %s (%d, state %c)", list, processes[i].name, processes[i].pid,
                           processes[i].state);
    return list;
}

/* One step of a wait, taken after looking for `what` in vain. */
static void await_more(struct job *job, const char *what) {
    if (job->reaper.all_ended)
        cr_assert_fail("the job ended with status %d before %s%s", job->reaper.status, what,
                       job_describe(job));
    if (clock_now() > job->deadline)
        cr_assert_fail("time ran out before %s; still running:%s%s", what, list_processes(job),
                       job_describe(job));
    /* A job whose process a sanitizer has stopped may never end. */
    if (++job->polls % POLLS_PER_REPORT_CHECK == 0 && strstr(sanitizer_reports(job), "SUMMARY: "))
        cr_assert_fail("a sanitizer reported a fault%s", job_describe(job));
    reaper_poll(&job->reaper, POLL_MILLISECONDS);
}

bool job_is_running(struct job *job) {
    reaper_poll(&job->reaper, 0);
    return !job->reaper.command_ended;
}

int job_wait(struct job *job) {
    while (!job->reaper.command_ended) await_more(job, "the command ended");
    job->deadline = clock_now() + CLEAN_UP_SECONDS * SECOND;
    while (!job->reaper.all_ended) await_more(job, "the last process ended");
    job_close_input(job);
    /* GCC's UBSan ignores log_path when ASan is linked too. */
    if (sanitizer_reports(job)[0] || strstr(stream_refresh(&job->errors), ": runtime error: "))
        cr_assert_fail("a sanitizer reported a fault%s", job_describe(job));
    const char *left = test_list(test_format("%s/*", job->paths.scratch));
    if (left[0]) cr_assert_fail("scratch files were left:\n%s%s", left, job_describe(job));
    return job->reaper.status;
}

struct job *job_succeeds(struct job *job) {
    int status = job_wait(job);
    cr_assert(status == 0, "the job ended with status %d%s", status, job_describe(job));
    return job;
}

struct job *job_fails(struct job *job, const char *message) {
    cr_assert(job_wait(job) != 0, "the job should have failed%s", job_describe(job));
    cr_assert(strstr(job_errors(job), message), "the job failed without saying \"%s\"%s", message,
              job_describe(job));
    return job;
}

const char *job_output(struct job *job) { return test_format("%s", stream_refresh(&job->output)); }
const char *job_errors(struct job *job) { return test_format("%s", stream_refresh(&job->errors)); }

static const char *stream_find_line(struct stream *stream, const char *text) {
    const char *start = stream_refresh(stream);
    const char *found = strstr(start + stream->consumed, text);
    const char *end = found ? strchr(found, '\n') : NULL;
    if (!end) return NULL;
    stream->consumed = (size_t)(end + 1 - start);
    const char *rest = MIN(found + strlen(text), end);
    return test_format("%.*s", (int)(end - rest), rest);
}

const char *job_await_line(struct job *job, const char *text) {
    const char *what = test_format("it printed \"%s\"", text);
    for (;; await_more(job, what)) {
        const char *rest = stream_find_line(&job->output, text);
        if (!rest) rest = stream_find_line(&job->errors, text);
        if (rest) return rest;
    }
}

static json_t *events_of_kind(struct job *job, const char *kind) {
    if (!json_object_get(job->events, kind)) json_object_set_new(job->events, kind, json_array());
    return json_object_get(job->events, kind);
}

json_t *job_events(struct job *job, const char *kind) {
    const char *start = stream_refresh(&job->log);
    for (const char *end; (end = strchr(start + job->log.consumed, '\n'));) {
        const char *line = start + job->log.consumed;
        json_t *event = json_loadb(line, (size_t)(end - line), 0, NULL);
        if (!event) cr_assert_fail("this event is not JSON: %.*s", (int)(end - line), line);
        json_array_append_new(events_of_kind(job, ""), event);
        json_array_append(events_of_kind(job, event_text(event, "event")), event);
        job->log.consumed = (size_t)(end + 1 - start);
    }
    return events_of_kind(job, kind ? kind : "");
}

size_t job_event_count(struct job *job, const char *kind) {
    return json_array_size(job_events(job, kind));
}

size_t job_rdd_count(struct job *job, const char *label) {
    json_t *made = job_events(job, "rdd");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(made); i++)
        count += !strcmp(event_text(json_array_get(made, i), "label"), label);
    return count;
}

json_t *job_await_event(struct job *job, const char *kind, size_t nth) {
    const char *what = test_format("it logged %s number %zu", kind, nth);
    while (job_event_count(job, kind) < nth) await_more(job, what);
    return json_array_get(job_events(job, kind), nth - 1);
}

int64_t event_integer(const json_t *event, const char *field) {
    const json_t *value = json_object_get(event, field);
    if (!json_is_integer(value)) cr_assert_fail("the event has no integer \"%s\"", field);
    return json_integer_value(value);
}

const char *event_text(const json_t *event, const char *field) {
    const json_t *value = json_object_get(event, field);
    if (!json_is_string(value)) cr_assert_fail("the event has no text \"%s\"", field);
    return json_string_value(value);
}

pid_t job_pid(const struct job *job) { return job->reaper.command_pid; }

pid_t job_executor_pid(struct job *job, unsigned executor) {
    const char *what = test_format("executor %u came up", executor);
    for (;; await_more(job, what)) {
        const json_t *ups = job_events(job, "executor_up");
        for (size_t i = json_array_size(ups); i-- > 0;)
            if (event_integer(json_array_get(ups, i), "executor") == executor)
                return (pid_t)event_integer(json_array_get(ups, i), "pid");
    }
}

pid_t job_find_process(const struct job *job, const char *name) {
    struct process processes[MOST_PROCESSES];
    size_t count = process_list_descendants(job->reaper.pid, processes, MOST_PROCESSES);
    for (size_t i = 0; i < count; i++)
        if (strcmp(processes[i].name, name) == 0) return processes[i].pid;
    return 0;
}

bool job_signal(const struct job *job, pid_t pid, int signal) {
    struct process process;
    return !job->reaper.all_ended && process_read_descendant(job->reaper.pid, pid, &process) &&
           kill(pid, signal) == 0;
}

void job_write(struct job *job, const char *text) {
    signal(SIGPIPE, SIG_IGN);
    ssize_t size = (ssize_t)strlen(text);
    cr_assert(write(job->input, text, (size_t)size) == size || errno == EPIPE,
              "cannot write to the job: %s", strerror(errno));
}

void job_close_input(struct job *job) {
    if (job->input >= 0) close(job->input);
    job->input = -1;
}

const char *job_scratch(const struct job *job) { return job->paths.scratch; }
const char *job_event_log(const struct job *job) { return job->paths.event_log; }

void assert_contains_at(const char *text, const char *part, bool wanted, const char *file,
                        int line) {
    cr_assert((strstr(text, part) != NULL) == wanted, "%s:%d: \"%s\" is %s in:\n%.*s", file, line,
              part, wanted ? "not" : "unexpectedly", SHOWN_BYTES, text);
}
