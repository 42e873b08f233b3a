#include "driver/report/history_events.h"

#include "driver/report/fields.h"
#include "driver/report/wording.h"

#include <math.h>

enum { LOG_VERSION = 1, LONGEST_TEXT = 2000 };

/* A copy in the arena, with a space for each character that a terminal would take as a command. */
static const char *text_in(struct history *history, const json_t *object, const char *field) {
    const char *text = word_in(object, field);
    unsigned char *copy = (unsigned char *)wording_shorten(&history->arena, text, LONGEST_TEXT);
    for (unsigned char *at = copy; *at; at++) {
        if (at[0] == 0xc2 && at[1] < 0xa0) at[0] = at[1] = ' ';
        if (*at < ' ' || *at == 0x7f) *at = ' ';
    }
    return (const char *)copy;
}

#define FIND(list, event, field) map_get(&(list).by_id, id_in(event, field))
/* Points `item` at a new, zeroed item of an ID_LIST. */
#define ADD_WITH_ID(history, list, item, number)                                    \
    (item = arena_zeroed(&(history)->arena, sizeof *(item)), (item)->id = (number), \
     array_push(&(history)->list.all, item), map_put(&(history)->list.by_id, (item)->id, item))

static void add_incident(struct history *history, const char *text) {
    array_push(&history->incidents, (struct logged_incident){history->seconds, text});
}

/* ---- Executors ---- */

static void on_log_end(struct history *history, const json_t *event) {
    (void)event;
    history->finished = true;
}

static struct logged_executor *executor_in(struct history *history, const json_t *event) {
    uint32_t number = id_in(event, "executor");
    struct logged_executor *executor = map_get(&history->executors.by_id, number);
    if (!executor) {
        ADD_WITH_ID(history, executors, executor, number);
        executor->host = "";
    }
    return executor;
}

static void on_executor_up(struct history *history, const json_t *event) {
    struct logged_executor *executor = executor_in(history, event);
    executor->host = text_in(history, event, "host");
    executor->threads = id_in(event, "threads");
    executor->memory = count_in(event, "memory");
    if (executor->outages.count == 0) return;
    array_last(&executor->outages).end = history->seconds;
    add_incident(history,
                 arena_format(&history->arena, "Executor %u is back, empty", executor->id));
}

static void remove_copy(struct logged_block *block, uint32_t executor) {
    for (size_t i = block->copies.count; i-- > 0;)
        if (block->copies.items[i].executor == executor) array_swap_remove(&block->copies, i);
}

static void remove_copies(struct logged_cache *cache, uint32_t executor) {
    if (cache->ended) return;
    map_each (entry, &cache->blocks) remove_copy(entry->value, executor);
}

static void on_executor_lost(struct history *history, const json_t *event) {
    struct logged_executor *executor = executor_in(history, event);
    struct logged_outage outage = {.start = history->seconds,
                                   .end = -1,
                                   .reason = text_in(history, event, "reason"),
                                   .blocks = count_in(event, "blocks")};
    outage.drained = strcmp(outage.reason, "it was drained") == 0;
    array_push(&executor->outages, outage);
    if (!outage.drained)
        add_incident(history,
                     arena_format(&history->arena, "Executor %u was lost with %s: %s", executor->id,
                                  wording_count(&history->arena, outage.blocks, "block"),
                                  outage.reason));
    array_each (cache, &history->caches) remove_copies(*cache, executor->id);
    array_each (outputs, &history->map_outputs) remove_copies(*outputs, executor->id);
}

static void add_executor_incident(struct history *history, const json_t *event, const char *verb) {
    add_incident(history,
                 arena_format(&history->arena, "Executor %u %s: %s", id_in(event, "executor"), verb,
                              text_in(history, event, "reason")));
}

static void on_executor_died(struct history *history, const json_t *event) {
    add_executor_incident(history, event, "died");
}

static void on_executor_retired(struct history *history, const json_t *event) {
    add_executor_incident(history, event, "was retired");
}

static void on_warning(struct history *history, const json_t *event) {
    add_incident(history,
                 arena_format(&history->arena, "Warning: %s", text_in(history, event, "message")));
}

static void on_digest_mismatch(struct history *history, const json_t *event) {
    add_incident(history,
                 arena_format(&history->arena,
                              "Partition %u of %s gave other records the second time",
                              id_in(event, "partition"),
                              wording_rdd(&history->arena, FIND(history->rdds, event, "rdd"))));
}

static void on_repair(struct history *history, const json_t *event) {
    struct logged_executor *executor = executor_in(history, event);
    if (flag_in(event, "ok")) array_push(&executor->repairs, history->seconds);
}

/* ---- RDDs and blocks ---- */

static struct logged_cache *live_cache(const struct logged_rdd *rdd) {
    return rdd && rdd->cache && !rdd->cache->ended ? rdd->cache : NULL;
}

/* Where the RDD's block events go. */
static struct logged_cache *live_blocks(const struct logged_rdd *rdd) {
    return rdd && rdd->map_outputs ? rdd->map_outputs : live_cache(rdd);
}

static void end_cache(const struct history *history, struct logged_cache *cache) {
    if (!cache) return;
    cache->ended = true;
    cache->ended_job = history->jobs.all.count;
}

static void set_level(struct history *history, struct logged_rdd *rdd, const json_t *event) {
    struct logged_cache *cache = live_cache(rdd);
    if (cache && word_is(event, "level", cache->level)) return;
    end_cache(history, cache);
    if (rdd->shuffle || word_is(event, "level", "NONE") || word_is(event, "level", "")) return;
    rdd->cache = arena_new(&history->arena, sizeof *rdd->cache);
    *rdd->cache = (struct logged_cache){.rdd = rdd,
                                        .level = text_in(history, event, "level"),
                                        .wanted_copies = id_in(event, "copies"),
                                        .uses_disk = flag_in(event, "disk"),
                                        .serialized = flag_in(event, "serialized")};
    array_push(&history->caches, rdd->cache);
}

/* A checkpoint drops an RDD's parents, but the report keeps the lineage that made it. */
static void set_parents(struct history *history, struct logged_rdd *rdd, const json_t *parents) {
    for (size_t i = 0; i < json_array_size(parents); i++) {
        uint64_t id = (uint64_t)json_integer_value(json_array_get(parents, i));
        struct logged_rdd *parent = map_get(&history->rdds.by_id, id);
        if (parent && parent != rdd) array_push(&rdd->parents, parent);
    }
}

static void attribute_intermediate_rdds(struct logged_rdd *result) {
    ARRAY(struct logged_rdd *) pending = {0};
    array_push(&pending, result);
    while (pending.count > 0) {
        const struct logged_rdd *rdd = array_pop(&pending);
        array_each (parent, &rdd->parents) {
            if ((*parent)->handle || (*parent)->made_for) continue;
            (*parent)->made_for = result;
            array_push(&pending, *parent);
        }
    }
    array_fini(&pending);
}

static void on_rdd(struct history *history, const json_t *event) {
    uint32_t number = id_in(event, "rdd");
    struct logged_rdd *rdd = map_get(&history->rdds.by_id, number);
    const json_t *parents = json_object_get(event, "parents");
    if (!rdd) {
        ADD_WITH_ID(history, rdds, rdd, number);
        rdd->index = history->rdds.all.count - 1;
        rdd->made_job = history->jobs.all.count;
        rdd->released_job = rdd->cut_job = SIZE_MAX;
        set_parents(history, rdd, parents);
    } else if (json_array_size(parents) == 0) {
        rdd->cut_job = MIN(rdd->cut_job, history->jobs.all.count);
    }
    rdd->step = text_in(history, event, "operator");
    rdd->label = text_in(history, event, word_is(event, "label", "") ? "operator" : "label");
    rdd->name = text_in(history, event, "name");
    rdd->site = text_in(history, event, "site");
    rdd->function = text_in(history, event, "function");
    rdd->partitions = id_in(event, "partitions");
    rdd->shuffle = flag_in(event, "shuffle");
    if (rdd->shuffle && !rdd->map_outputs) {
        rdd->map_outputs = ARENA_ARRAY(&history->arena, struct logged_cache, 1);
        rdd->map_outputs->rdd = rdd;
        array_push(&history->map_outputs, rdd->map_outputs);
    }
    set_level(history, rdd, event);
    rdd->handle = flag_in(event, "returned") || rdd->name[0] || rdd->cache;
    if (rdd->handle) attribute_intermediate_rdds(rdd);
}

static void on_rdd_released(struct history *history, const json_t *event) {
    struct logged_rdd *rdd = FIND(history->rdds, event, "rdd");
    if (rdd) rdd->released_job = history->jobs.all.count;
    end_cache(history, live_blocks(rdd));
}

static void on_rdd_dropped(struct history *history, const json_t *event) {
    struct logged_cache *cache = live_blocks(FIND(history->rdds, event, "rdd"));
    if (cache) cache->dropped = true;
}

void history_clear_blocks(struct logged_cache *cache) {
    map_each (entry, &cache->blocks) array_fini(&((struct logged_block *)entry->value)->copies);
    map_fini(&cache->blocks);
    cache->blocks = (struct map){0};
    cache->dropped = false;
}

static struct logged_block *block_in(struct history *history, struct logged_cache *cache,
                                     const json_t *object) {
    if (cache->dropped) history_clear_blocks(cache);
    uint32_t partition = id_in(object, "partition");
    struct logged_block *block = map_get(&cache->blocks, partition);
    if (!block) {
        block = arena_zeroed(&history->arena, sizeof *block);
        block->partition = partition;
        map_put(&cache->blocks, partition, block);
    }
    return block;
}

static void on_block(struct history *history, const json_t *event) {
    struct logged_cache *cache = live_blocks(FIND(history->rdds, event, "rdd"));
    if (!cache) return;
    struct logged_block *block = block_in(history, cache, event);
    struct logged_copy copy = {.executor = executor_in(history, event)->id,
                               .memory = count_in(event, "memory_bytes"),
                               .off_heap = count_in(event, "off_heap_bytes"),
                               .disk = count_in(event, "disk_bytes")};
    bool computed = word_is(event, "change", "computed");
    bool evicted = word_is(event, "change", "evicted");
    bool spilled = word_is(event, "change", "moved") && !copy.memory && !copy.off_heap;
    cache->evictions += evicted || spilled;
    if (computed) cache->last_read_job = history->jobs.all.count;
    if (computed) block->had_no_room_before = block->has_no_room;
    remove_copy(block, copy.executor);
    if (copy.memory || copy.off_heap || copy.disk) array_push(&block->copies, copy);
    block->has_no_room = (computed || evicted) && block->copies.count == 0;
}

static void on_auto_choice(struct history *history, const json_t *event) {
    static const char *const reasons[AUTO_OUTCOME_COUNT] = {"",
                                                            "fits",
                                                            "makes_room",
                                                            "faster_than_computing",
                                                            "cheaper_to_compute",
                                                            "not_read_lately",
                                                            "disk_full"};
    struct logged_cache *cache = live_cache(FIND(history->rdds, event, "rdd"));
    if (!cache) return;
    if (!cache->automatic) array_push(&history->automatic_caches, cache);
    cache->automatic = true;
    struct logged_block *block = block_in(history, cache, event);
    for (enum auto_outcome choice = 0; choice < AUTO_OUTCOME_COUNT; choice++)
        if (word_is(event, "reason", reasons[choice])) block->choice = choice;
}

/* ---- Jobs, stages and tasks ---- */

static enum logged_result result_in(const json_t *event) {
    return flag_in(event, "ok") ? LOGGED_SUCCEEDED : LOGGED_FAILED;
}

static void on_job_start(struct history *history, const json_t *event) {
    struct logged_job *job;
    ADD_WITH_ID(history, jobs, job, id_in(event, "job"));
    job->action = text_in(history, event, "action");
    job->rdd = FIND(history->rdds, event, "rdd");
    job->internal = flag_in(event, "internal");
    job->start = history->seconds;
}

static void on_job_end(struct history *history, const json_t *event) {
    struct logged_job *job = FIND(history->jobs, event, "job");
    if (!job) return;
    job->result = result_in(event);
    job->seconds = seconds_in(event, "seconds");
    if (job->result == LOGGED_FAILED)
        add_incident(history, arena_format(&history->arena, "Job %u failed: %s", job->id,
                                           text_in(history, event, "error")));
}

static void on_stage_start(struct history *history, const json_t *event) {
    struct logged_stage *stage;
    ADD_WITH_ID(history, stages, stage, id_in(event, "stage"));
    stage->job = id_in(event, "job");
    stage->rdd = FIND(history->rdds, event, "rdd");
    stage->shuffle = flag_in(event, "shuffle");
    stage->planned_tasks = id_in(event, "tasks");
    stage->start = history->seconds;
    struct logged_job *job = FIND(history->jobs, event, "job");
    if (job) job->stages++;
}

static void on_stage_skipped(struct history *history, const json_t *event) {
    struct logged_job *job = FIND(history->jobs, event, "job");
    if (job) job->skipped_stages++;
}

static void on_stage_end(struct history *history, const json_t *event) {
    struct logged_stage *stage = FIND(history->stages, event, "stage");
    if (!stage) return;
    stage->result = result_in(event);
    stage->seconds = seconds_in(event, "seconds");
}

static enum task_kind record_computation(struct history *history, struct logged_rdd *rdd,
                                         const json_t *metric) {
    if (!flag_in(metric, "complete")) return TASK_KIND_COMPUTED;
    struct logged_cache *cache = live_cache(rdd);
    double seconds = seconds_in(metric, "seconds");
    bool repeat = map_put(&rdd->computed, id_in(metric, "partition"), rdd) != NULL;
    rdd->repeats += repeat;
    if (!repeat) rdd->first_seconds += seconds;
    if (!repeat) rdd->bytes += count_in(metric, "bytes");
    if (!cache) {
        if (repeat && rdd->shuffle) return TASK_KIND_RECOMPUTED;
        rdd->avoidable += repeat;
        rdd->avoidable_seconds += repeat ? seconds : 0;
        return TASK_KIND_COMPUTED;
    }
    struct logged_block *block = block_in(history, cache, metric);
    block->compute_seconds = seconds;
    if (block->times_computed++ == 0) return TASK_KIND_COMPUTED;
    cache->recomputed++;
    if (block->has_no_room || block->had_no_room_before) {
        cache->recomputed_for_room++;
        cache->no_room_seconds += seconds;
    }
    block->had_no_room_before = false;
    return TASK_KIND_RECOMPUTED;
}

static enum task_kind record_metric(struct history *history, struct logged_rdd *rdd,
                                    const json_t *metric) {
    if (word_is(metric, "access", "computed")) return record_computation(history, rdd, metric);
    struct logged_cache *cache = live_cache(rdd);
    if (!cache) return TASK_KIND_COMPUTED;
    bool from_peer = word_is(metric, "access", "peer");
    const struct logged_block *block = map_get(&cache->blocks, id_in(metric, "partition"));
    if (block) cache->saved_seconds += block->compute_seconds - seconds_in(metric, "seconds");
    cache->peer_hits += from_peer;
    cache->memory_hits += word_is(metric, "access", "memory");
    cache->disk_hits += word_is(metric, "access", "disk");
    return from_peer ? TASK_KIND_FROM_PEER : TASK_KIND_CACHED;
}

static void record_reading(const struct history *history, const struct logged_rdd *rdd) {
    if (live_cache(rdd)) rdd->cache->last_read_job = history->jobs.all.count;
    array_each (parent, &rdd->parents)
        if ((*parent)->map_outputs) (*parent)->map_outputs->last_read_job = history->jobs.all.count;
}

/* The time of an RDD's own step, which is what its parents in the same task do not account for. */
static double own_seconds(const struct logged_rdd *rdd, const struct logged_task *task) {
    double seconds = rdd->task_seconds;
    array_each (parent, &rdd->parents)
        if ((*parent)->last_task == task) seconds -= (*parent)->task_seconds;
    return seconds;
}

static void record_metrics(struct history *history, struct logged_task *task,
                           const json_t *metrics) {
    ARRAY(struct logged_rdd *) touched = {0};
    for (size_t i = 0; i < json_array_size(metrics); i++) {
        const json_t *metric = json_array_get(metrics, i);
        struct logged_rdd *rdd = FIND(history->rdds, metric, "rdd");
        if (!rdd) continue;
        enum task_kind kind = record_metric(history, rdd, metric);
        record_reading(history, rdd);
        task->kind = MAX(task->kind, kind);
        task->records = MAX(task->records, count_in(metric, "records"));
        if (rdd->last_task != task) {
            rdd->last_task = task;
            rdd->task_seconds = 0;
            array_push(&touched, rdd);
        }
        rdd->task_seconds += seconds_in(metric, "seconds");
    }
    array_each (rdd, &touched)
        if (!task->slowest || own_seconds(*rdd, task) > own_seconds(task->slowest, task))
            task->slowest = *rdd;
    array_fini(&touched);
}

static void on_running(struct history *history, const json_t *event) {
    const json_t *tasks = json_object_get(event, "tasks");
    history->running.count = 0;
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *listed = json_array_get(tasks, i);
        struct logged_task task = {.stage = id_in(listed, "stage"),
                                   .partition = id_in(listed, "partition"),
                                   .executor = executor_in(history, listed)->id,
                                   .kind = TASK_KIND_RUNNING,
                                   .start =
                                       fmax(0, history->seconds - seconds_in(listed, "seconds"))};
        array_push(&history->running, (struct running_task){count_in(listed, "task"), task,
                                                            FIND(history->rdds, listed, "rdd")});
    }
}

static void on_task_end(struct history *history, const json_t *event) {
    size_t kept = 0;
    array_each (running, &history->running)
        if (running->id != count_in(event, "task")) history->running.items[kept++] = *running;
    history->running.count = kept;
    struct logged_executor *executor = executor_in(history, event);
    struct logged_task *task = arena_new(&history->arena, sizeof *task);
    *task = (struct logged_task){.stage = id_in(event, "stage"),
                                 .partition = id_in(event, "partition"),
                                 .executor = executor->id,
                                 .kind = TASK_KIND_COMPUTED,
                                 .start = seconds_in(event, "start"),
                                 .seconds = seconds_in(event, "seconds")};
    array_push(&executor->tasks, task);
    history->task_count++;
    history->task_seconds += task->seconds;
    struct logged_job *job = FIND(history->jobs, event, "job");
    struct logged_stage *stage = FIND(history->stages, event, "stage");
    if (job) job->tasks++;
    if (word_is(event, "outcome", "ok")) {
        record_metrics(history, task, json_object_get(event, "metrics"));
        if (stage) array_push(&stage->tasks, task);
    } else if (word_is(event, "outcome", "cancelled")) {
        task->kind = TASK_KIND_CANCELLED;
    } else {
        task->kind = TASK_KIND_FAILED;
        if (stage) stage->failed_tasks++;
    }
}

/* ---- Choosing the handler ---- */

static const struct {
    const char *kind;
    void (*apply)(struct history *history, const json_t *event);
} handlers[] = {
    {"task_end", on_task_end},
    {"running", on_running},
    {"block", on_block},
    {"auto_choice", on_auto_choice},
    {"rdd", on_rdd},
    {"rdd_dropped", on_rdd_dropped},
    {"rdd_released", on_rdd_released},
    {"job_start", on_job_start},
    {"job_end", on_job_end},
    {"stage_start", on_stage_start},
    {"stage_skipped", on_stage_skipped},
    {"stage_end", on_stage_end},
    {"executor_up", on_executor_up},
    {"executor_lost", on_executor_lost},
    {"executor_died", on_executor_died},
    {"executor_retired", on_executor_retired},
    {"repair", on_repair},
    {"digest_mismatch", on_digest_mismatch},
    {"warning", on_warning},
    {"log_end", on_log_end},
};

bool history_apply_first(struct history *history, const json_t *event, struct error *error) {
    if (!word_is(event, "event", "log_start"))
        return fail(error, "it is not an event log; give the file that RDD_EVENT_LOG named");
    if (id_in(event, "version") != LOG_VERSION)
        return fail(error,
                    "it has version %u, and this rdd reads version %d; use the job's own rdd",
                    id_in(event, "version"), LOG_VERSION);
    history->title = word_is(event, "name", "")
                         ? wording_file_name(text_in(history, event, "program"))
                         : text_in(history, event, "name");
    return true;
}

void history_apply(struct history *history, const json_t *event) {
    history->seconds = fmax(history->seconds, seconds_in(event, "time"));
    const char *kind = word_in(event, "event");
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (strcmp(kind, handlers[i].kind) == 0) handlers[i].apply(history, event);
}
