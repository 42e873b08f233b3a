/* Advice on stages that leave threads idle. */
#include "driver/report/adviser.h"
#include "driver/report/wording.h"

#include <math.h>

/* A shorter delay, in seconds, is noise. */
#define LEAST_DELAY 0.1
#define SLOW_FACTOR 4
/* The share of the run that a stage of one task must take to be worth mentioning. */
#define LEAST_SINGLE_SHARE 0.25

enum { FEWEST_TASKS = 3 };

static int compare_durations(const void *left, const void *right) {
    double a = (*(struct logged_task *const *)left)->seconds;
    double b = (*(struct logged_task *const *)right)->seconds;
    return (a > b) - (a < b);
}

static void advise_rebalancing(struct adviser *adviser, const struct logged_task *slow,
                               const struct logged_task *median) {
    struct arena *arena = adviser->arena;
    const char *cause =
        slow->records >= 2 * median->records && slow->records > 0
            ? arena_format(arena, "It has %s against %s; repartition, or split its most common key",
                           wording_count(arena, slow->records, "record"),
                           wording_count(arena, median->records, NULL))
            : arena_format(arena,
                           "It has no more than twice the usual records, so look for a costly "
                           "record, or for other load on executor %u",
                           slow->executor);
    const char *text = arena_format(
        arena, "Partition %u of %s took %s in stage %u, where the median took %s. %s.",
        slow->partition, wording_rdd(arena, slow->slowest), wording_seconds(arena, slow->seconds),
        slow->stage, wording_seconds(arena, median->seconds), cause);
    advise(adviser,
           (struct advice){"Rebalance", slow->slowest, text, slow->seconds - median->seconds, 0});
}

/* Tasks are compared with those that did the same: a recomputed partition is no straggler among
 * cached ones. The slow one must also stand apart from all but a few. */
static void find_slow_partition(struct adviser *adviser, const struct logged_stage *stage,
                                enum task_kind kind) {
    ARRAY(struct logged_task *) tasks = {0};
    array_each (task, &stage->tasks)
        if ((*task)->kind == kind) array_push(&tasks, *task);
    if (tasks.count >= FEWEST_TASKS) {
        qsort(tasks.items, tasks.count, sizeof *tasks.items, compare_durations);
        const struct logged_task *slow = array_last(&tasks);
        double usual = tasks.items[(tasks.count - 1) * 3 / 4]->seconds;
        double least_delay = fmax(LEAST_DELAY, 0.1 * stage->seconds);
        if (slow->slowest && slow->seconds >= fmax(SLOW_FACTOR * usual, usual + least_delay))
            advise_rebalancing(adviser, slow, tasks.items[(tasks.count - 1) / 2]);
    }
    array_fini(&tasks);
}

/* The oldest RDD of the stage from which on there is only one partition. */
static const struct logged_rdd *first_with_one_partition(const struct logged_rdd *rdd) {
    while (rdd->parents.count > 0 && !rdd->parents.items[0]->shuffle &&
           rdd->parents.items[0]->partitions == 1)
        rdd = rdd->parents.items[0];
    return rdd;
}

static const char *why_one_partition(const struct logged_rdd *rdd) {
    if (strcmp(rdd->step, "files") == 0)
        return "reads its input as one partition, as it must for one file of plain gzip or zstd. "
               "Use several files, BGZF or no compression, or call rdd_repartition before the "
               "costly step";
    if (rdd->parents.count == 0)
        return "was made with one partition. Ask for more, or for 0 to get the default";
    if (rdd->parents.items[0]->shuffle)
        return "shuffles everything into one partition. Ask it for more, or call rdd_repartition "
               "after it";
    return "merges its input into one partition, so the steps before it run in one task too. Use "
           "rdd_repartition instead, which keeps them parallel";
}

static void find_single_task(struct adviser *adviser, const struct logged_stage *stage) {
    const struct history *history = adviser->history;
    uint64_t threads = 0;
    array_each (executor, &history->executors.all) threads += (*executor)->threads;
    if (!stage->rdd || stage->rdd->partitions != 1 || threads < 2 ||
        stage->seconds < fmax(LEAST_DELAY, LEAST_SINGLE_SHARE * history->seconds))
        return;
    struct arena *arena = adviser->arena;
    const struct logged_rdd *cause = first_with_one_partition(stage->rdd);
    const char *text = arena_format(
        arena, "Stage %u ran as one task for %s, %.0f%% of the run, with %s available: %s %s.",
        stage->id, wording_seconds(arena, stage->seconds),
        100 * fmin(1, stage->seconds / history->seconds), wording_count(arena, threads, "thread"),
        wording_rdd(arena, cause), why_one_partition(cause));
    double gain = stage->seconds * (1 - 1 / (double)threads);
    advise(adviser, (struct advice){"Split", cause, text, gain, 0});
}

void find_imbalance(struct adviser *adviser, const struct logged_stage *stage) {
    find_slow_partition(adviser, stage, TASK_KIND_COMPUTED);
    find_slow_partition(adviser, stage, TASK_KIND_CACHED);
    find_single_task(adviser, stage);
}
