#include "killing.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { DETECTION_SECONDS = 60, RESTART_SECONDS = 2 };

rdd_executor *list_executors(rdd_context *context, uint32_t *count) {
    *count = rdd_executors(context, NULL, 0);
    rdd_executor *executors = calloc(*count, sizeof *executors);
    rdd_executors(context, executors, *count);
    return executors;
}

bool is_on_this_host(const rdd_executor *executor) {
    char host[sizeof executor->host] = "";
    return gethostname(host, sizeof host - 1) == 0 && strcmp(host, executor->host) == 0;
}

/* Its parent, if the executor is a process that this one can see; else 0. */
static int supervisor_of(const rdd_executor *executor) {
    char text[256], name[32];
    snprintf(text, sizeof text, "/proc/%d/stat", executor->pid);
    FILE *file = is_on_this_host(executor) ? fopen(text, "r") : NULL;
    if (!file) return 0;
    int length = snprintf(name, sizeof name, "(rdd-exec-%u) S ", executor->id);
    const char *found = fgets(text, sizeof text, file) ? strchr(text, '(') : NULL;
    fclose(file);
    if (!found || strncmp(found, name, (size_t)length - 2) != 0) return 0;
    return (int)strtol(found + length, NULL, 10);
}

static bool is_supervisor(int pid) {
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/comm", pid);
    FILE *file = fopen(text, "r");
    bool found = file && fgets(text, sizeof text, file) && strncmp(text, "rdd-super-", 10) == 0;
    if (file) fclose(file);
    return found;
}

static void kill_one(const rdd_executor *victim, bool with_supervisor) {
    int parent = supervisor_of(victim);
    if (with_supervisor && parent && is_supervisor(parent)) kill(parent, SIGKILL);
    if (parent || victim->pid == getpid()) kill(victim->pid, SIGKILL);
}

/* Does nothing unless it runs in the first victim, which kills the others and then itself. */
RDD_FOREACH(kill_from_within, (i64, number)) {
    const struct victims *victims = rdd_env(task);
    if (rdd_executor_id(task) != victims->list[0].id || getpid() != victims->list[0].pid) return;
    for (uint32_t i = victims->count; i-- > 0;)
        kill_one(&victims->list[i], victims->with_supervisors);
}

static uint32_t count_alive(rdd_context *context, const struct victims *victims, bool restarted) {
    uint32_t count, alive = 0;
    rdd_executor *now = list_executors(context, &count);
    for (const rdd_executor *victim = victims->list; victim < victims->list + victims->count;
         victim++)
        for (uint32_t i = 0; i < count; i++)
            alive += now[i].id == victim->id && now[i].alive &&
                     (now[i].incarnation != victim->incarnation) == restarted;
    free(now);
    return alive;
}

void kill_victims(const struct options *options, const struct victims *victims) {
    if (!victims->with_supervisors && supervisor_of(&victims->list[0])) {
        kill_one(&victims->list[0], false);
        return;
    }
    /* A signal cannot cross hosts, so a task on that host sends it. */
    uint32_t tasks = 4 * rdd_default_parallelism(options->context);
    rdd *numbers = rdd_range(options->context, 0, tasks, 1, tasks);
    double deadline = seconds_now() + DETECTION_SECONDS;
    while (count_alive(options->context, victims, false) == victims->count &&
           seconds_now() < deadline)
        require(options,
                rdd_foreach(numbers, rdd_with(kill_from_within, victims, sizeof *victims)));
    rdd_release(numbers);
}

static bool await_alive(rdd_context *context, const struct victims *victims, bool restarted,
                        double seconds) {
    double deadline = seconds_now() + seconds;
    while (count_alive(context, victims, restarted) != (restarted ? victims->count : 0)) {
        if (seconds_now() > deadline) return false;
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    }
    return true;
}

void await_loss_and_restart(const struct options *options, const struct victims *victims) {
    if (!await_alive(options->context, victims, false, DETECTION_SECONDS))
        quit(options, 1, "executor %u was not reported lost", victims->list[0].id);
    if (!victims->with_supervisors) await_alive(options->context, victims, true, RESTART_SECONDS);
}
