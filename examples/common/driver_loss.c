#include "driver_loss.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 10, KILLED_IN_ROUND = 8, PARTITIONS = 6, DRAWS = 2000000 };

/* ---- The job ---- */

RDD_GENERATE(count_hits, (i64)) {
    int64_t hits = 0;
    for (int i = 0; i < DRAWS; i++) {
        double x = rdd_uniform(task), y = rdd_uniform(task);
        hits += x * x + y * y < 1;
    }
    rdd_emit(hits);
}

/* It has no code for resuming. */
static void estimate_pi(const struct options *options) {
    int64_t all_hits = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        int64_t hits = 0;
        rdd *counts = rdd_generate(options->context, count_hits, PARTITIONS);
        require(options, rdd_fold(counts, RDD_ONE(i64, &hits), RDD_SUM));
        all_hits += hits;
        printf("round %2d: pi is about %.17g\n", round,
               4 * (double)all_hits / ((double)round * PARTITIONS * DRAWS));
        fflush(stdout);
    }
}

/* ---- Running it ---- */

struct run {
    char last_line[100];
    double seconds;
};

/* The environment has none of a launcher's variables, so the child is a job of its own. */
static pid_t start_job(const char *folder, int output) {
    char resume[4200], libraries[4200];
    const char *library_path = getenv("LD_LIBRARY_PATH");
    snprintf(resume, sizeof resume, "RDD_RESUME=%s", folder);
    snprintf(libraries, sizeof libraries, "LD_LIBRARY_PATH=%s", library_path ? library_path : "");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t job;
    int failure = posix_spawn(&job, "/proc/self/exe", &actions, NULL,
                              (char *[]){"failover", "--driver", NULL},
                              (char *[]){resume, "RDD_EXECUTORS=2", libraries, NULL});
    posix_spawn_file_actions_destroy(&actions);
    return failure ? -1 : job;
}

/* Shows the lines from `first_shown` on, and kills the driver after `last_round` unless that is 0.
 */
static struct run run_job(const struct options *options, const char *folder, int first_shown,
                          int last_round) {
    struct run run = {.seconds = -seconds_now()};
    int ends[2];
    fflush(stdout);
    pid_t job = pipe(ends) == 0 ? start_job(folder, ends[1]) : -1;
    if (job < 0) quit(options, 1, "cannot start the job");
    close(ends[1]);
    FILE *lines = fdopen(ends[0], "r");
    if (!lines) quit(options, 1, "cannot read the job's output");
    for (int round = 1; fgets(run.last_line, sizeof run.last_line, lines); round++) {
        if (round >= first_shown) printf("  %s", run.last_line);
        if (round == last_round) printf("Sending SIGKILL to the driver (pid %d).\n", job);
        if (round == last_round) kill(job, SIGKILL);
        if (round == last_round || round == ROUNDS) break;
    }
    int status = 0;
    waitpid(job, &status, 0);
    fclose(lines);
    if (status != 0 && !last_round) quit(options, 1, "the job failed");
    run.seconds += seconds_now();
    return run;
}

void demonstrate_driver_loss(const struct options *options) {
    if (getenv("RDD_RESUME")) {
        estimate_pi(options);
        return;
    }
    char folder[4096];
    snprintf(folder, sizeof folder, "%s/rdd-failover-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(folder)) quit(options, 1, "cannot make a folder like %s", folder);
    printf("== A job of %d rounds, left alone ==\n", ROUNDS);
    struct run calm = run_job(options, folder, ROUNDS, 0);
    printf("\n== The same job, with RDD_RESUME=%s ==\n", folder);
    run_job(options, folder, KILLED_IN_ROUND - 2, KILLED_IN_ROUND - 1);
    printf("\n== The same command again ==\n");
    struct run resumed = run_job(options, folder, KILLED_IN_ROUND - 1, 0);
    rmdir(folder);
    if (strcmp(calm.last_line, resumed.last_line) != 0) quit(options, 1, "the answers differ");
    printf("The answers are equal. The whole job takes %.2f s, and the rerun took %.2f s.\n",
           calm.seconds, resumed.seconds);
}
