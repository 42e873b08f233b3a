/* The whole-job harness: launches a real program, watches it, and checks what it leaves behind.
 *
 *   struct job *job = JOB_START(.program = "cache", .arguments = LIST("evict"), .mode = mode,
 *                               .settings = LIST("RDD_MEMORY=64M"));
 *   job_await_event(job, "job_end", 1);
 *   job_signal(job, job_executor_pid(job, 2), SIGKILL);
 *   job_succeeds(job);
 *   assert_contains(job_output(job), "sum 55\n");
 *
 * A job runs in the test's folder (folders.h), with its own scratch folder and event log and no
 * inherited RDD_* setting. A call that cannot do its work, or passes the time limit, fails the test
 * and shows the job's output. Everything is freed, and every process of the job killed, when the
 * test ends. The test's main thread. */
#ifndef SUPPORT_JOB_H
#define SUPPORT_JOB_H

#include "support/folders.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/types.h>

enum job_mode { JOB_LOCAL, JOB_MPIRUN_TCP, JOB_MPIRUN_MPI, JOB_RDD_RUN, JOB_MODE_COUNT };

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

struct job_options {
    const char
        *program; /* in tests/jobs, else in bin ("rdd", an example), else a path or command */
    const char *const *arguments;
    enum job_mode mode;
    unsigned executors; /* 0 means 2; a launcher gets one rank more */
    /* "NAME=VALUE" sets a variable and "NAME" unsets it. RDD_THREADS is 2 unless set here. */
    const char *const *settings;
    const char *const *launcher_options; /* for mpirun or `rdd run` */
    const char *const *wrapper;          /* words before the whole command, as LIST("srun") */
    const char *input;                   /* the start of standard input */
    bool interactive;                    /* standard input stays open for job_write */
    bool terminal; /* all three streams are one pseudo-terminal, read with job_output */
    /* Otherwise stragglers are waited for, as a busy machine would upset counts of work and copies.
     */
    bool speculates;
    unsigned seconds; /* the time limit; 0 means 60, and a sanitized build gets four times this */
};

struct job *job_start(const struct job_options *options);
#define JOB_START(...) job_start(&(struct job_options){__VA_ARGS__})
/* Starts a job and expects it to succeed. */
#define JOB_RUN(...) job_succeeds(JOB_START(__VA_ARGS__))

/* Waits for the command, and returns its exit status, or 128 plus the signal that ended it. Fails
 * the test if a process or scratch file stays behind, or if any process wrote a sanitizer report.
 */
int job_wait(struct job *job);
/* job_wait, expecting status 0. Both return `job`. */
struct job *job_succeeds(struct job *job);
/* job_wait, expecting another status and `message` on standard error. */
struct job *job_fails(struct job *job, const char *message);
bool job_is_running(struct job *job);

/* What it has printed so far. */
const char *job_output(struct job *job);
const char *job_errors(struct job *job);
/* The command and both streams, for a failure's message. */
const char *job_describe(struct job *job);
/* Waits until either stream has a whole line that contains `text`, and returns what follows `text`
 * on that line. Each call goes on after the last line found in that stream. */
const char *job_await_line(struct job *job, const char *text);

/* Waits for the log's nth event of a kind, counting from 1. */
json_t *job_await_event(struct job *job, const char *kind, size_t nth);
/* An array of the events of a kind so far; of every kind if `kind` is NULL. */
json_t *job_events(struct job *job, const char *kind);
size_t job_event_count(struct job *job, const char *kind);
/* How many of the RDDs that the job has made have this label. */
size_t job_rdd_count(struct job *job, const char *label);
/* These fail the test if the field is missing. */
int64_t event_integer(const json_t *event, const char *field);
const char *event_text(const json_t *event, const char *field);

/* The command that was started: the driver, or its launcher. */
pid_t job_pid(const struct job *job);
/* From the executor's latest executor_up, which it waits for if there is none. */
pid_t job_executor_pid(struct job *job, unsigned executor);
/* A live process of this job by its name, such as "rdd-super-2"; 0 if there is none. */
pid_t job_find_process(const struct job *job, const char *name);
/* Signals a process of this job. False, with nothing sent, if `pid` is not (or no longer) one. */
bool job_signal(const struct job *job, pid_t pid, int signal);
void job_write(struct job *job, const char *text);
void job_close_input(struct job *job);

const char *job_scratch(const struct job *job);   /* RDD_LOCAL_DIR */
const char *job_event_log(const struct job *job); /* RDD_EVENT_LOG */

const char *job_mode_name(enum job_mode mode);
/* The path that `program` in the options stands for. */
const char *job_program(const char *name);
const char *job_mpirun(void);
/* These describe the MPI that the tests were built with: Open MPI 5, or MPICH. */
bool job_mpirun_is_version_5(void);
bool job_mpirun_is_mpich(void);
/* A setting that gives a job this process's PATH. A job's own begins with mpirun's folder, which
 * may hold other compilers. */
const char *own_path(void);
/* Programs carry a sanitizer, so their memory use says nothing about the library's. */
bool jobs_are_sanitized(void);
/* Skips the test under ThreadSanitizer, which aborts a process that starts threads after it was
 * forked from one with threads. rdd_run forks from a rank, and MPI has threads. */
void require_rdd_run(void);

void assert_contains_at(const char *text, const char *part, bool wanted, const char *file,
                        int line);
#define assert_contains(text, part) assert_contains_at(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) assert_contains_at(text, part, false, __FILE__, __LINE__)

/* Each defines one test per launch mode, with `mode` in scope:
 *   TestOnBothTransports(cache, survives_eviction) { JOB_RUN(.program = "cache", .mode = mode); }
 */
#define TestOnBothTransports(suite, name)             \
    static void suite##_##name(enum job_mode mode);   \
    TEST_IN_MODE(suite, name, locally, JOB_LOCAL)     \
    TEST_IN_MODE(suite, name, on_mpi, JOB_MPIRUN_MPI) \
    static void suite##_##name(enum job_mode mode)
/* The modes in which a killed executor is restarted. */
#define TestInSupervisedModes(suite, name)                  \
    static void suite##_##name(enum job_mode mode);         \
    TEST_IN_MODE(suite, name, locally, JOB_LOCAL)           \
    TEST_IN_MODE(suite, name, under_mpirun, JOB_MPIRUN_TCP) \
    TEST_IN_MODE(suite, name, under_rdd_run, JOB_RDD_RUN)   \
    static void suite##_##name(enum job_mode mode)
#define TestInEveryMode(suite, name)                  \
    static void suite##_##name(enum job_mode mode);   \
    TEST_IN_MODE(suite, name, on_mpi, JOB_MPIRUN_MPI) \
    TestInSupervisedModes(suite, name)
#define TEST_IN_MODE(suite, name, suffix, mode) \
    Test(suite, name##_##suffix) { suite##_##name(mode); }

#endif
