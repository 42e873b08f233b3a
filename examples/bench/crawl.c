/* crawl JOB [RUN_MS STOP_MS]: times a job of 200 tasks, calmly and then, if the times are given,
 * while executor 2 is stopped for STOP_MS of every RUN_MS + STOP_MS. JOB is map, shuffle, cache,
 * replicate, or skew, in which one task has 80 times the work. The tasks mostly sleep, so that four
 * executors do not compete for two cores. */
#include <rdd.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { PARTITIONS = 200, RECORDS_EACH = 10000, SKEWED_PARTITION = 150, SKEW = 80 };

struct duty_cycle {
    pid_t pid;
    long run_ms, stop_ms;
    atomic_bool done;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

RDD_MAP(work, (i64, number), (i64, i64)) {
    const bool *skewed = rdd_env(task);
    bool is_large = *skewed && number / RECORDS_EACH == SKEWED_PARTITION;
    if (number % 1000 == 0) usleep(is_large ? SKEW * 2000 : 2000);
    rdd_emit(number * 2654435761 % 100003, number);
}

static void *throttle(void *argument) {
    struct duty_cycle *cycle = argument;
    while (!cycle->done) {
        kill(cycle->pid, SIGSTOP);
        usleep((useconds_t)cycle->stop_ms * 1000);
        kill(cycle->pid, SIGCONT);
        usleep((useconds_t)cycle->run_ms * 1000);
    }
    return NULL;
}

static int64_t run(rdd_context *context, const char *job, const char *label) {
    double start = now();
    bool skewed = strcmp(job, "skew") == 0;
    rdd *numbers = rdd_range(context, 0, (int64_t)PARTITIONS * RECORDS_EACH, 1, PARTITIONS);
    rdd *pairs = rdd_map(numbers, RDD_WITH(work, skewed));
    if (strcmp(job, "shuffle") == 0) pairs = rdd_reduce_by_key(pairs, RDD_SUM, PARTITIONS);
    if (strcmp(job, "cache") == 0) rdd_persist(pairs, RDD_MEMORY_ONLY);
    if (strcmp(job, "replicate") == 0) rdd_persist(pairs, RDD_MEMORY_ONLY_2);
    int64_t count = rdd_count(pairs);
    fprintf(stderr, "time %s %.6f\n", label, now() - start);
    return count;
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    rdd_executor executors[2];
    if ((argc != 2 && argc != 4) || rdd_executors(context, executors, 2) < 2) {
        fputs("usage: RDD_EXECUTORS=4 crawl JOB [RUN_MS STOP_MS]\n", stderr);
        rdd_stop(context);
        return 2;
    }
    int64_t calm = run(context, argv[1], "calm");
    if (argc == 2) {
        sleep(1); /* so that an attempt that lost ends, and is logged */
        return rdd_stop(context);
    }

    struct duty_cycle cycle = {.pid = executors[1].pid,
                               .run_ms = strtol(argv[2], NULL, 10),
                               .stop_ms = strtol(argv[3], NULL, 10)};
    pthread_t thread;
    if (pthread_create(&thread, NULL, throttle, &cycle) != 0) return 1;
    int64_t slow = run(context, argv[1], "slow");
    cycle.done = true;
    pthread_join(thread, NULL);
    return rdd_stop(context) || slow != calm;
}
