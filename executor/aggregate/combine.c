/* Folds values into one total per key, or into one in all. When the totals outgrow the working
 * memory, they go downstream if a shuffle will merge them. Otherwise they are spilled by the hash
 * of their keys, and each bucket is then merged on its own. */
#include "executor/aggregate/key_memo.h"
#include "executor/aggregate/totals.h"
#include "executor/operators/subset.h"
#include "executor/shuffle/spill.h"
#include "runtime/plan/parameters.h"

/* Before a shuffle, keys that seldom repeat are not worth a table larger than the processor's
 * cache. If the first TRIAL_KEYS keys show that, the next records get a table of FEW_KEYS, or none
 * if a total for each is cheap. After RECORDS_BETWEEN_TRIALS of them, a large table is tried again.
 */
enum { TRIAL_KEYS = 64 * 1024, FEW_KEYS = 4 * 1024, RECORDS_BETWEEN_TRIALS = 32 * TRIAL_KEYS };

struct combine {
    const struct step *step;
    const struct combine_parameters *parameters;
    struct invocation functions[NODE_FUNCTIONS];
    struct batch_view zero;
    struct builder output;
};

/* One pass over the input, or over totals that have been spilled `level` times. */
struct pass {
    struct sink sink;
    struct combine *combine;
    unsigned level;
    struct group_table groups;
    struct key_memo memo;
    struct totals totals;
    struct spill *spill;
    uint64_t records;    /* since the table was last emptied */
    int64_t until_trial; /* records before a large table is tried again; if above 0, keys seldom
                            repeat */
};

/* Initialises `made` with a total for each of the values. */
static bool run_create(struct pass *pass, const rdd_batch *values, struct builder *made) {
    struct invocation *create = &pass->combine->functions[COMBINE_CREATE];
    builder_init(made, pass->totals.schema, NULL);
    create->batch = values;
    CODE_OF(create, rdd_map_code)(values, &made->out, &create->handle);
    create->batch = NULL;
    if (made->out.count != values->count)
        rdd_fail(&create->handle, "`create` must emit exactly one total");
    return !create->handle.stopped;
}

static bool create_totals(struct pass *pass, const rdd_batch *values, const uint32_t *rows,
                          uint32_t count) {
    struct subset firsts = {0};
    struct builder made;
    bool created = run_create(pass, subset_of(&firsts, values, rows, count, NULL), &made);
    if (created) totals_append(&pass->totals, builder_batch(&made)->columns, NULL, count);
    subset_fini(&firsts);
    return step_finish(pass->combine->step, &made, created);
}

/* Starts the totals of new keys, whose first records are the rows in `fresh`. A record that becomes
 * a total gets the id RDD__SKIP, so that it is not folded in as well. */
static bool start_totals(struct pass *pass, const rdd_batch *values, const uint32_t *fresh,
                         uint32_t count, uint32_t *ids) {
    static const uint32_t FIRST_ROW[BATCH_ROWS];
    struct combine *combine = pass->combine;
    if (count == 0) return true;
    if (pass->level == 0 && combine->zero.batch.count) {
        totals_append(&pass->totals, combine->zero.batch.columns, FIRST_ROW, count);
        return true;
    }
    for (uint32_t i = 0; i < count; i++) ids[fresh[i]] = RDD__SKIP;
    if (pass->level == 0 && combine->functions[COMBINE_CREATE].function->code)
        return create_totals(pass, values, fresh, count);
    totals_append(&pass->totals, values->columns, fresh, count);
    return true;
}

static bool empty_into(struct pass *pass, struct builder *output) {
    rdd_batch keys = key_memo_keys(&pass->memo);
    bool wanted = totals_emit(&pass->totals, &keys, output);
    totals_clear(&pass->totals);
    pass->records = 0;
    return wanted;
}

static bool empty_into_spill(struct pass *pass) {
    const struct step *step = pass->combine->step;
    if (!pass->spill)
        pass->spill = spill_new(step, step->node->schema, pass->groups.key.count, pass->level);
    struct builder spilled;
    builder_init(&spilled, step->node->schema, &pass->spill->sink);
    return step_finish(step, &spilled, empty_into(pass, &spilled));
}

static bool keys_seldom_repeat(struct pass *pass) {
    uint32_t keys = pass->totals.count;
    if (pass->until_trial > 0) return keys >= FEW_KEYS;
    if (keys < TRIAL_KEYS || pass->records > keys + keys / 4) return false;
    pass->until_trial = RECORDS_BETWEEN_TRIALS;
    return true;
}

/* Whether a record is its own total, so that it may skip the table. */
static bool records_are_totals(const struct combine *combine) {
    return !combine->zero.batch.count && !combine->functions[COMBINE_CREATE].function->code;
}

/* Passes each record on as a total of its own, which `create` makes. */
static bool pass_as_totals(struct pass *pass, const rdd_batch *keys, const rdd_batch *values) {
    struct builder made;
    bool wanted = run_create(pass, values, &made);
    struct pick picks[] = {{keys->columns, keys->column_count, NULL, 0},
                           {builder_batch(&made)->columns, made.schema.count, NULL, 0}};
    wanted =
        wanted && builder_add_picks(&pass->combine->output, picks, COUNT_OF(picks), keys->count);
    return step_finish(pass->combine->step, &made, wanted);
}

static bool stay_within_memory(struct pass *pass) {
    struct combine *combine = pass->combine;
    bool partial = combine->parameters->partial;
    size_t bytes = pass->memo.table_bytes + totals_bytes(&pass->totals);
    if (bytes <= combine->step->task->executor->working_memory &&
        !(partial && (keys_seldom_repeat(pass) || totals_have_long_list(&pass->totals))))
        return true;
    if (!partial && (pass->totals.count == 1 || pass->level == MAX_SPILL_LEVEL)) return true;
    key_memo_stop(&pass->memo);
    bool wanted = partial ? empty_into(pass, &combine->output) : empty_into_spill(pass);
    group_table_clear(&pass->groups);
    return wanted;
}

static bool keyed_push(struct sink *sink, const rdd_batch *batch) {
    struct pass *pass = (struct pass *)sink;
    struct builder *output = &pass->combine->output;
    uint32_t key_columns = pass->combine->parameters->key_columns;
    rdd_batch keys = batch_columns(batch, 0, key_columns);
    rdd_batch values = batch_columns(batch, key_columns, batch->column_count - key_columns);
    if (pass->until_trial > 0) {
        pass->until_trial -= batch->count;
        if (records_are_totals(pass->combine))
            return builder_flush(output) && output->sink->push(output->sink, batch);
        if (pass->combine->zero.batch.count &&
            pass->combine->functions[COMBINE_CREATE].function->code)
            return pass_as_totals(pass, &keys, &values);
    }
    uint32_t ids[BATCH_ROWS];
    uint32_t fresh[BATCH_ROWS];
    uint32_t added = key_memo_insert(&pass->memo, batch, ids, fresh);
    struct invocation *fold = &pass->combine->functions[pass->level ? COMBINE_MERGE : COMBINE_ADD];
    pass->records += batch->count;
    return start_totals(pass, &values, fresh, added, ids) &&
           totals_fold(&pass->totals, fold, ids, &values) && stay_within_memory(pass);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_SPILL_LEVEL deep */
static bool combine_by_key(struct combine *combine, struct bucket input, unsigned level) {
    struct schema schema = combine->step->node->schema;
    uint32_t key_columns = combine->parameters->key_columns;
    struct pass pass = {.sink = {.push = keyed_push}, .combine = combine, .level = level};
    group_table_init(&pass.groups, schema_slice(schema, 0, key_columns),
                     combine->step->task->executor->working_memory);
    key_memo_init(&pass.memo, &pass.groups, combine->step->partition,
                  combine->parameters->may_recur);
    totals_init(&pass.totals, schema_from(schema, key_columns), combine->parameters->by_row);
    bool complete = bucket_replay(input, &pass.sink) &&
                    (pass.spill ? empty_into_spill(&pass) && spill_close(pass.spill)
                                : empty_into(&pass, &combine->output));
    totals_fini(&pass.totals);
    key_memo_fini(&pass.memo);
    group_table_fini(&pass.groups);
    for (uint32_t bucket = 0; complete && pass.spill && bucket < SPILL_BUCKETS; bucket++)
        complete = combine_by_key(combine, spill_bucket(pass.spill, bucket), level + 1);
    spill_free(pass.spill);
    return complete;
}

static bool keyless_push(struct sink *sink, const rdd_batch *batch) {
    struct pass *pass = (struct pass *)sink;
    struct invocation *add = &pass->combine->functions[COMBINE_ADD];
    if (totals_have_long_list(&pass->totals)) {
        if (!totals_emit(&pass->totals, &(rdd_batch){0}, &pass->combine->output)) return false;
        totals_clear(&pass->totals);
    }
    if (pass->totals.count) return totals_fold(&pass->totals, add, NULL, batch);
    uint32_t ids[BATCH_ROWS] = {0};
    return start_totals(pass, batch, &(uint32_t){0}, 1, ids) &&
           totals_fold(&pass->totals, add, ids, batch);
}

static bool combine_all(struct combine *combine) {
    struct pass pass = {.sink = {.push = keyless_push}, .combine = combine};
    totals_init(&pass.totals, combine->step->node->schema, false);
    if (combine->zero.batch.count)
        totals_append(&pass.totals, combine->zero.batch.columns, NULL, 1);
    bool complete = step_read(combine->step, 0, &pass.sink) &&
                    totals_emit(&pass.totals, &(rdd_batch){0}, &combine->output);
    totals_fini(&pass.totals);
    return complete;
}

bool run_combine(const struct step *step, struct sink *sink) {
    struct combine combine = {.step = step,
                              .parameters = PARAMETERS(step->node, struct combine_parameters)};
    unpack_after(step->node, sizeof *combine.parameters, &combine.zero);
    builder_init(&combine.output, step->node->schema, sink);
    bool complete = true;
    for (uint32_t i = 0; i < NODE_FUNCTIONS; i++)
        complete &= invocation_init(&combine.functions[i], step, i);
    complete = complete && (combine.parameters->key_columns
                                ? combine_by_key(&combine, (struct bucket){.step = step}, 0)
                                : combine_all(&combine));
    for (uint32_t i = 0; i < NODE_FUNCTIONS; i++) invocation_fini(&combine.functions[i]);
    batch_view_fini(&combine.zero);
    return step_finish(step, &combine.output, complete);
}
