/* Plans rdd_try_map.
 *
 * Each record gets its position. A shuffle deals the records into many small partitions, so that
 * whichever thread is free takes the next and slow records leave no core idle. OP_TRY_MAP runs the
 * function there. A second shuffle returns every outcome to its record's partition, and its map
 * outputs are what the results and the failures are both read from, so that each record runs once.
 * Last, each of the two is sorted by position, which restores the source's order. */
#include "driver/api/functions.h"
#include "driver/api/narrow.h"
#include "driver/api/scope.h"
#include "driver/api/shuffle.h"
#include "driver/api/sort.h"
#include "runtime/base/clock.h"
#include "runtime/base/random.h"

/* The last tasks are then about a sixty-fourth of each thread's work. On a large cluster there are
 * fewer, since even an empty task costs the driver some microseconds. */
enum { TASKS_PER_THREAD = 64, LEAST_TASKS_PER_THREAD = 4, USUAL_MOST_TASKS = 1 << 16 };
/* Longer than any job, and still a number of nanoseconds. */
#define LONGEST_LIMIT 1e9

static const char CALL[] = "try_map";

struct dealing {
    uint32_t sources; /* partitions */
    uint32_t tasks;
};

/* Deals in rounds of one record per task. Each round starts at a random task, so that slow records
 * which recur with some period do not all meet. */
static void deal(const rdd_batch *batch, uint64_t *targets, rdd_task *task) {
    const struct dealing *dealing = rdd_env(task);
    for (uint32_t row = 0; row < batch->count; row++) {
        uint64_t position = RDD_AT(batch, u64, batch->column_count - 1, row);
        uint64_t turn = position_index(position) * dealing->sources + position_partition(position);
        targets[row] = turn % dealing->tasks + (mix64(turn / dealing->tasks) >> 32);
    }
}

RDD_PARTITIONER(source_partition, (u64, position)) { return position_partition(position); }

/* The environment says whether to keep the outcomes that have a reason, or those without. */
static uint32_t keep_outcomes(const rdd_batch *batch, uint32_t *kept, rdd_task *task) {
    const bool *failures = rdd_env(task);
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->count; row++) {
        kept[count] = row;
        count += (RDD_AT(batch, bytes, batch->column_count - 1, row).size > 0) == *failures;
    }
    return count;
}

/* Releases `source`. */
static rdd *shuffle_with(rdd *source, rdd_fn fn, uint32_t partitions) {
    struct partitioner partitioner = {.parameters = {.spread = SPREAD_USER, .reducers = partitions},
                                      .fn = fn};
    return release_and_return(source, make_shuffle(source, CALL, &partitioner));
}

static rdd *deal_with_positions(rdd *source) {
    static const rdd_code DEAL = {"deal", RDD_ROLE_PARTITIONER, .run = (void (*)(void))deal};
    struct columns out = {0};
    columns_add(&out, source->schema);
    array_push(&out.list, *RDD_TYPE(u64));
    struct node node = {.op = OP_INDEX, .label = CALL, .schema = columns_schema(&out)};
    rdd *numbered =
        columns_fini_and_return(&out, handle_new_child(source, (struct rdd_spec){.node = node}));
    uint32_t threads = source->context->capacity.threads;
    struct dealing dealing = {
        source->partitions,
        MAX(MIN(TASKS_PER_THREAD * threads, USUAL_MOST_TASKS), LEAST_TASKS_PER_THREAD * threads)};
    if (dealing.sources >= dealing.tasks) return numbered;
    return shuffle_with(numbered, RDD_WITH((rdd_fn){.code = &DEAL}, dealing), dealing.tasks);
}

/* executor/workers/try_map.c describes the columns. */
static rdd *make_outcomes(rdd *source, rdd_fn fn, uint64_t time_limit) {
    struct columns out = {0};
    array_push(&out.list, *RDD_TYPE(u64));
    columns_add_listed(&out, fn.code->out);
    columns_add(&out, source->schema);
    array_push(&out.list, *RDD_TYPE(bytes));
    struct node node = {.op = OP_TRY_MAP,
                        .label = CALL,
                        .schema = columns_schema(&out),
                        .parameters = AS_PARAMETERS(time_limit)};
    rdd *dealt = deal_with_positions(source);
    rdd *tried = release_and_return(
        dealt, handle_new_child(dealt, (struct rdd_spec){.node = node, .functions = {fn}}));
    return columns_fini_and_return(&out, shuffle_with(tried, source_partition, source->partitions));
}

/* The results or the failures, which are `count` columns of the outcomes from `first` on. */
static rdd *outcomes_in_order(rdd *outcomes, bool failures, uint32_t first, uint32_t count) {
    static const rdd_code KEEP = {"keep", RDD_ROLE_FILTER, .run = (void (*)(void))keep_outcomes};
    if (outcomes->error) return handle_retain(outcomes);
    uint32_t *columns = xcalloc(count + 1, sizeof *columns);
    for (uint32_t i = 0; i < count; i++) columns[i + 1] = first + i;
    rdd *kept = rdd_filter(outcomes, RDD_WITH((rdd_fn){.code = &KEEP}, failures));
    rdd *chosen = release_and_return(kept, make_select(kept, columns, count + 1));
    free(columns);
    rdd *sorted = release_and_return(
        chosen,
        make_locally_sorted(chosen, CALL, &(struct ordering){.key_columns = 1}, UINT64_MAX));
    struct schema schema = schema_slice(outcomes->schema, first, count);
    return release_and_return(sorted, make_slice(sorted, CALL, 1, schema));
}

rdd *rdd_try_map(rdd *source, rdd_fn fn, double seconds, rdd **failed) {
    struct signature signature = {CALL, RDD_ROLE_MAP, source->schema, .emits = true};
    rdd *outcomes = refuse_function(source, fn, &signature);
    if (!outcomes && !(seconds >= 0))
        outcomes = handle_error(source->context, "try_map: the time limit is %g s; give 0 for none",
                                seconds);
    uint32_t emitted = outcomes ? 0 : type_list_length(fn.code->out);
    if (!outcomes) {
        uint64_t limit = (uint64_t)(MIN(seconds, LONGEST_LIMIT) * (double)SECOND);
        outcomes = make_outcomes(source, fn, seconds > 0 ? MAX(limit, 1) : 0);
    }
    if (failed)
        *failed =
            scope_adopt(outcomes_in_order(outcomes, true, 1 + emitted, source->schema.count + 1));
    return release_and_return(outcomes, outcomes_in_order(outcomes, false, 1, emitted));
}
