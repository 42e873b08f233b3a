#include "driver/report/tables.h"

#include "driver/report/wording.h"

#include <math.h>

enum { MOST_COLUMNS = 10 };

struct row {
    const char *cells[MOST_COLUMNS];
};

static const char *number(struct arena *arena, uint64_t value) {
    return wording_count(arena, value, NULL);
}

static const char *result_name(enum logged_result result) {
    static const char *const names[] = {"unfinished", "ok", "failed"};
    return names[result];
}

static double cache_weight(const struct history *history, size_t index) {
    struct cache_totals totals = history_cache_totals(history->caches.items[index]);
    return (double)totals.memory + (double)totals.disk;
}

static struct row cache_row(struct arena *arena, const struct history *history, size_t index) {
    const struct logged_cache *cache = history->caches.items[index];
    struct cache_totals totals = history_cache_totals(cache);
    uint32_t partitions = cache->rdd->partitions;
    return (struct row){{wording_rdd(arena, cache->rdd), cache->level,
                         arena_format(arena, "%s/%s (%.0f%%)", number(arena, totals.cached),
                                      number(arena, partitions),
                                      floor(100.0 * (double)totals.cached / MAX(partitions, 1))),
                         wording_bytes(arena, totals.memory), wording_bytes(arena, totals.disk),
                         number(arena, cache->memory_hits + cache->disk_hits + cache->peer_hits),
                         number(arena, cache->evictions), number(arena, cache->recomputed),
                         cache->ended || cache->dropped ? "freed" : "held"}};
}

static double automatic_weight(const struct history *history, size_t index) {
    return history->automatic_caches.items[index]->saved_seconds;
}

static struct row automatic_row(struct arena *arena, const struct history *history, size_t index) {
    static const char *const meanings[AUTO_OUTCOME_COUNT] = {
        [AUTO_FITS] = "in memory, where there was room",
        [AUTO_MAKES_ROOM] = "compressed, to make room",
        [AUTO_FASTER_THAN_COMPUTING] = "on disk, which is faster than computing",
        [AUTO_CHEAPER] = "not kept, as computing is cheaper than keeping",
        [AUTO_UNREAD] = "not kept, as nothing read them lately",
        [AUTO_DISK_FULL] = "not kept, as the disk was full"};
    const struct logged_cache *cache = history->automatic_caches.items[index];
    uint64_t counts[AUTO_OUTCOME_COUNT] = {0};
    map_each (entry, &cache->blocks) counts[((const struct logged_block *)entry->value)->choice]++;
    const char *choices = "";
    for (enum auto_outcome choice = AUTO_FITS; choice < AUTO_OUTCOME_COUNT; choice++)
        if (counts[choice])
            choices = arena_format(arena, "%s%s%s %s", choices, *choices ? "; " : "",
                                   number(arena, counts[choice]), meanings[choice]);
    return (struct row){{wording_rdd(arena, cache->rdd),
                         wording_seconds(arena, fmax(0, cache->saved_seconds)), choices}};
}

static double job_weight(const struct history *history, size_t index) {
    const struct logged_job *job = history->jobs.all.items[index];
    return job->result == LOGGED_SUCCEEDED ? job->seconds : INFINITY;
}

static struct row job_row(struct arena *arena, const struct history *history, size_t index) {
    const struct logged_job *job = history->jobs.all.items[index];
    return (struct row){
        {number(arena, job->id),
         job->internal ? arena_format(arena, "%s (internal)", job->action) : job->action,
         wording_rdd(arena, job->rdd), wording_seconds(arena, job->start),
         wording_seconds(arena, job->seconds), number(arena, job->stages),
         number(arena, job->skipped_stages), number(arena, job->tasks), result_name(job->result)}};
}

static double stage_weight(const struct history *history, size_t index) {
    const struct logged_stage *stage = history->stages.all.items[index];
    return stage->result == LOGGED_SUCCEEDED && !stage->failed_tasks ? stage->seconds : INFINITY;
}

static struct row stage_row(struct arena *arena, const struct history *history, size_t index) {
    const struct logged_stage *stage = history->stages.all.items[index];
    double slowest = 0;
    array_each (task, &stage->tasks) slowest = fmax(slowest, (*task)->seconds);
    return (struct row){{number(arena, stage->id), number(arena, stage->job),
                         stage->shuffle ? "shuffle" : "result", wording_rdd(arena, stage->rdd),
                         wording_seconds(arena, stage->seconds),
                         arena_format(arena, "%s/%s", number(arena, stage->tasks.count),
                                      number(arena, stage->planned_tasks)),
                         number(arena, stage->failed_tasks), wording_seconds(arena, slowest),
                         result_name(stage->result)}};
}

static double executor_weight(const struct history *history, size_t index) {
    return (double)history->executors.all.items[index]->outages.count;
}

static struct row executor_row(struct arena *arena, const struct history *history, size_t index) {
    const struct logged_executor *executor = history->executors.all.items[index];
    double busy = 0;
    size_t losses = 0;
    array_each (outage, &executor->outages) losses += !outage->drained;
    array_each (task, &executor->tasks) busy += (*task)->seconds;
    return (struct row){{number(arena, executor->id), executor->host,
                         number(arena, executor->threads), wording_bytes(arena, executor->memory),
                         number(arena, executor->tasks.count), wording_seconds(arena, busy),
                         number(arena, losses), number(arena, executor->repairs.count)}};
}

static double incident_weight(const struct history *history, size_t index) {
    return history->incidents.items[index].time;
}

static struct row incident_row(struct arena *arena, const struct history *history, size_t index) {
    const struct logged_incident *incident = &history->incidents.items[index];
    return (struct row){{wording_seconds(arena, incident->time), incident->text}};
}

static double running_weight(const struct history *history, size_t index) {
    return history->running.items[index].task.seconds;
}

static struct row running_row(struct arena *arena, const struct history *history, size_t index) {
    const struct running_task *running = &history->running.items[index];
    return (struct row){{number(arena, running->task.stage), number(arena, running->task.partition),
                         wording_rdd(arena, running->rdd), number(arena, running->task.executor),
                         wording_seconds(arena, running->task.seconds)}};
}

static const struct layout {
    const char *title;
    const char *alignment;
    struct row headings;
    const char *kept; /* what the weight favours */
    double (*weight)(const struct history *history, size_t index);
    struct row (*row)(struct arena *arena, const struct history *history, size_t index);
} layouts[] = {
    [TABLE_STORAGE] = {"Storage",
                       "llrrrrrrl",
                       {{"RDD", "Level", "Cached", "Memory", "Disk", "Hits", "Evictions",
                         "Recomputed", "Now"}},
                       "largest",
                       cache_weight,
                       cache_row},
    [TABLE_JOBS] = {"Jobs",
                    "rllrrrrrl",
                    {{"Job", "Action", "On", "Start", "Took", "Stages", "Skipped", "Tasks",
                      "Result"}},
                    "slowest or unsuccessful",
                    job_weight,
                    job_row},
    [TABLE_STAGES] = {"Stages",
                      "rrllrrrrl",
                      {{"Stage", "Job", "Ends in", "For", "Took", "Tasks", "Failed", "Slowest",
                        "Result"}},
                      "slowest or troubled",
                      stage_weight,
                      stage_row},
    [TABLE_EXECUTORS] = {"Executors",
                         "rlrrrrrr",
                         {{"Executor", "Host", "Threads", "Budget", "Tasks", "Busy", "Lost",
                           "Copies restored"}},
                         "first or most often lost",
                         executor_weight,
                         executor_row},
    [TABLE_INCIDENTS] = {"Losses and warnings",
                         "rl",
                         {{"At", "What happened"}},
                         "latest",
                         incident_weight,
                         incident_row},
    [TABLE_RUNNING] = {"Running tasks",
                       "rrlrr",
                       {{"Stage", "Partition", "Of", "Executor", "For"}},
                       "longest",
                       running_weight,
                       running_row},
    [TABLE_AUTO] = {"What AUTO chose",
                    "lrl",
                    {{"RDD", "Task time saved", "Partitions"}},
                    "most useful",
                    automatic_weight,
                    automatic_row},
};

struct candidate {
    size_t index;
    double weight;
};

static int compare_indexes(const void *left, const void *right) {
    const struct candidate *a = left;
    const struct candidate *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

static int compare_weights(const void *left, const void *right) {
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->weight == b->weight) return compare_indexes(a, b);
    return a->weight > b->weight ? -1 : 1;
}

struct report_table report_table_make(struct arena *arena, const struct history *history,
                                      enum report_table_kind kind, size_t most_rows) {
    const size_t counts[] = {[TABLE_STORAGE] = history->caches.count,
                             [TABLE_JOBS] = history->jobs.all.count,
                             [TABLE_STAGES] = history->stages.all.count,
                             [TABLE_EXECUTORS] = history->executors.all.count,
                             [TABLE_INCIDENTS] = history->incidents.count,
                             [TABLE_RUNNING] = history->running.count,
                             [TABLE_AUTO] = history->automatic_caches.count};
    const struct layout *layout = &layouts[kind];
    size_t count = counts[kind];
    size_t shown = MIN(count, most_rows);
    struct candidate *candidates = xcalloc(count + 1, sizeof *candidates);
    for (size_t i = 0; i < count; i++)
        candidates[i] = (struct candidate){i, layout->weight(history, i)};
    qsort(candidates, count, sizeof *candidates, compare_weights);
    qsort(candidates, shown, sizeof *candidates, compare_indexes);

    struct report_table table = {.title = layout->title,
                                 .alignment = layout->alignment,
                                 .columns = strlen(layout->alignment),
                                 .rows = shown + 1};
    table.cells = arena_new(arena, table.rows * table.columns * sizeof *table.cells);
    for (size_t i = 0; i < table.rows; i++) {
        struct row row =
            i ? layout->row(arena, history, candidates[i - 1].index) : layout->headings;
        memcpy(&table.cells[i * table.columns], row.cells, table.columns * sizeof *table.cells);
    }
    if (shown < count)
        table.note = arena_format(arena, "These are the %zu %s of %s.", shown, layout->kept,
                                  number(arena, count));
    free(candidates);
    return table;
}
