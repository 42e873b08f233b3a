#include "common/driver_loss.h"
#include "common/killing.h"
#include "common/points.h"

#include <stdarg.h>
#include <stdlib.h>

static const char usage[] =
    "failover [IN] [--level LEVEL]... [--json]\n"
    "Persists points, kills an executor that holds some, and adds them up again. The levels are\n"
    "MEMORY_ONLY_2, then MEMORY_ONLY, unless given. Without IN it makes its own points.\n"
    "  --driver        kill the driver of another job instead, and resume it with RDD_RESUME\n"
    "  --whole-host    kill every executor and supervisor of another host; needs `rdd run`";

enum { REPAIR_SECONDS = 60 };

/* With --json, standard output holds nothing else. */
__attribute__((format(printf, 2, 3))) static void say(const struct options *options,
                                                      const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!(options->flags & FLAG_JSON)) vprintf(format, arguments);
    va_end(arguments);
}

static uint32_t copies_on(const rdd_block *block, const rdd_executor *executors, uint32_t count) {
    uint32_t copies = 0;
    for (uint32_t i = 0; i < block->copy_count; i++)
        for (uint32_t j = 0; j < count; j++) copies += block->copies[i].executor == executors[j].id;
    return copies;
}

static uint32_t count_live_executors(rdd_context *context) {
    uint32_t count, living = 0;
    rdd_executor *executors = list_executors(context, &count);
    for (uint32_t i = 0; i < count; i++) living += executors[i].alive;
    free(executors);
    return living;
}

/* The executor that holds the most copies, and with --whole-host the others on its host. */
static void choose_victims(const struct options *options, const rdd_storage *storage,
                           struct victims *victims) {
    uint32_t count, most = 0;
    rdd_executor *executors = list_executors(options->context, &count);
    bool whole_host = options->flags & FLAG_WHOLE_HOST;
    *victims = (struct victims){.with_supervisors = whole_host};
    for (const rdd_executor *executor = executors; executor < executors + count; executor++) {
        uint32_t held = 0;
        for (uint32_t i = 0; i < storage->partitions; i++)
            held += copies_on(&storage->blocks[i], executor, 1);
        if (!executor->alive || held < most || (whole_host && is_on_this_host(executor))) continue;
        most = held;
        victims->list[0] = *executor;
        victims->count = 1;
    }
    for (uint32_t i = 0; whole_host && victims->count && i < count && victims->count < MAX_VICTIMS;
         i++)
        if (executors[i].alive && executors[i].id != victims->list[0].id &&
            strcmp(executors[i].host, victims->list[0].host) == 0)
            victims->list[victims->count++] = executors[i];
    free(executors);
}

static void show_copies(const struct options *options, const rdd_storage *storage) {
    for (uint32_t i = 0; i < storage->partitions; i++) {
        const rdd_block *block = &storage->blocks[i];
        say(options, "  partition %2u  %s", i,
            block->copy_count == 0   ? "not stored"
            : block->copy_count == 1 ? "on executor"
                                     : "on executors");
        for (uint32_t j = 0; j < block->copy_count; j++)
            say(options, "%s %u", j ? "," : "", block->copies[j].executor);
        say(options, "\n");
    }
}

struct outcome {
    struct pass healthy, after_kill;
    uint32_t from_replica, recomputed;
};

static void show_recovery(const struct options *options, const rdd_storage *before,
                          const rdd_storage *after, const struct victims *victims,
                          struct outcome *outcome) {
    for (uint32_t i = 0; i < after->partitions; i++) {
        const rdd_block *old = &before->blocks[i], *block = &after->blocks[i];
        say(options, "  partition %2u  ", i);
        if (after->level == RDD_NONE || block->times_computed > old->times_computed) {
            outcome->recomputed++;
            say(options, "recomputed from lineage\n");
        } else if (copies_on(old, victims->list, victims->count) == 0) {
            say(options, "lost no copy\n");
        } else {
            outcome->from_replica++;
            say(options, "%s executor %u\n",
                block->last_access == RDD_FROM_PEER ? "served from a replica, fetched by"
                                                    : "served from the replica on",
                block->last_executor);
        }
    }
}

static void show_repair(const struct options *options, rdd *points) {
    uint32_t wanted = rdd_level_copies(rdd_get_level(points)),
             living = count_live_executors(options->context);
    if (wanted == 0) return;
    if (living < wanted)
        say(options, "Too few executors are left for %u copies:\n", wanted);
    else
        say(options, "%s:\n",
            rdd_await_copies(points, REPAIR_SECONDS) ? "Copies restored"
                                                     : "Some copies are still missing");
    rdd_storage *storage = rdd_storage_status(points);
    show_copies(options, storage);
    free(storage);
}

static struct outcome kill_and_ask_again(const struct options *options, rdd *points) {
    static struct victims victims;
    struct outcome outcome = {.healthy = sum_points(options, points)};
    rdd_storage *before = rdd_storage_status(points);
    show_copies(options, before);
    choose_victims(options, before, &victims);
    if (victims.count == 0 || victims.count == count_live_executors(options->context)) {
        free(before);
        quit(options, 1,
             "there is nothing it can kill and still go on; --whole-host needs executors on two "
             "hosts:\n"
             "  rdd run -n 5 --host a:1,b:2,c:2 failover --whole-host");
    }
    for (const rdd_executor *victim = victims.list; victim < victims.list + victims.count; victim++)
        say(options, "Sending SIGKILL to executor %u (pid %d on %s)%s.\n", victim->id, victim->pid,
            victim->host, victims.with_supervisors ? " and its supervisor" : "");
    fflush(stdout);

    double killed = seconds_now();
    kill_victims(options, &victims);
    outcome.after_kill.sum = sum_points(options, points).sum;
    outcome.after_kill.seconds = seconds_now() - killed;

    rdd_storage *after = rdd_storage_status(points);
    show_recovery(options, before, after, &victims, &outcome);
    free(before);
    free(after);
    await_loss_and_restart(options, &victims);
    return outcome;
}

static bool demonstrate(const struct options *options, rdd *points, rdd_level level) {
    struct pass first = sum_points(options, rdd_persist(points, level));
    say(options, "== %s: computed in %.1f ms ==\n", rdd_level_name(level), first.seconds * 1e3);
    struct outcome got = kill_and_ask_again(options, points);
    bool equal = got.after_kill.sum == got.healthy.sum && got.healthy.sum == first.sum;
    say(options, "Before the kill: sum %.17g in %.1f ms\n", got.healthy.sum,
        got.healthy.seconds * 1e3);
    say(options, "After the kill:  sum %.17g in %.1f ms\n", got.after_kill.sum,
        got.after_kill.seconds * 1e3);
    say(options, "The answers %s: %u partitions from replicas, %u recomputed.\n",
        equal ? "are equal" : "DIFFER", got.from_replica, got.recomputed);
    show_repair(options, points);
    if (options->flags & FLAG_JSON)
        printf("{\"level\": \"%s\", \"healthy_s\": %.6f, \"after_kill_s\": %.6f, \"sum_before\": "
               "%.17g, "
               "\"sum_after\": %.17g, \"from_replica\": %u, \"recomputed\": %u}\n",
               rdd_level_name(level), got.healthy.seconds, got.after_kill.seconds, got.healthy.sum,
               got.after_kill.sum, got.from_replica, got.recomputed);
    rdd_unpersist(points);
    return equal;
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    struct options options =
        read_options(context, argv,
                     (struct usage){usage, .most = 1, .levels = MAX_LEVELS,
                                    .flags = FLAG_JSON | FLAG_WHOLE_HOST | FLAG_DRIVER});
    if (options.flags & FLAG_DRIVER) {
        demonstrate_driver_loss(&options);
        return rdd_stop(context);
    }
    if (count_live_executors(context) < 2)
        quit(&options, 2,
             "it needs at least two executors; start it in one of these ways:\n"
             "  mpirun --oversubscribe -n 4 %s\n  RDD_EXECUTORS=3 %s",
             argv[0], argv[0]);
    if (options.level_count == 0) {
        options.levels[0] = RDD_MEMORY_ONLY_2;
        options.levels[1] = RDD_MEMORY_ONLY;
        /* A killed host does not come back, so it can be lost only once. */
        options.level_count = options.flags & FLAG_WHOLE_HOST ? 1 : 2;
    }
    rdd *points = read_or_make_points(&options);
    for (uint32_t i = 0; i < options.level_count; i++) {
        if (i > 0) say(&options, "\n");
        if (!demonstrate(&options, points, options.levels[i]))
            quit(&options, 1, "the answers differ");
    }
    return rdd_stop(context);
}
