#include "executor/join/salt.h"

#include "executor/aggregate/table.h"
#include "executor/expressions/steps.h"
#include "executor/task/invocation.h"

struct salter {
    struct key_table hot;
    uint64_t *seen; /* the rows of each hot key */

    /* The results that have yet to be emitted. */
    uint32_t count;
    uint32_t rows[BATCH_ROWS];
    int64_t salts[BATCH_ROWS + PADDING / sizeof(int64_t)];
};

static void *salter_new(rdd_task *task) {
    const struct salting *salting = rdd_env(task);
    const struct packed_batch *packed = (const void *)(salting + 1);
    struct schema record = invocation_of(task)->step->node->schema;
    struct salter *salter = xcalloc(1, sizeof *salter);
    key_table_init(&salter->hot, schema_slice(record, 0, salting->key_columns), 0);
    struct batch_view keys = {0};
    uint32_t ids[BATCH_ROWS], fresh[BATCH_ROWS];
    if (batch_unpack(&(rdd_bytes){(const char *)packed, packed->size}, &keys))
        key_table_insert(&salter->hot, &keys.batch, ids, fresh);
    batch_view_fini(&keys);
    salter->seen = xcalloc(packed->count, sizeof *salter->seen);
    return salter;
}

static void salter_free(void *state, RDD__UNUSED rdd_task *task) {
    struct salter *salter = state;
    key_table_fini(&salter->hot);
    free(salter->seen);
    free(salter);
}

static bool flush(struct salter *salter, const struct salting *salting, const rdd_batch *batch,
                  rdd_out *out) {
    uint32_t keys = salting->key_columns, count = salter->count;
    rdd_column salts = {.data = (const char *)salter->salts, .width = sizeof *salter->salts};
    struct pick picks[] = {{batch->columns, keys, salter->rows, 0},
                           {&salts, 1, NULL, 0},
                           {batch->columns + keys, batch->column_count - keys, salter->rows, 0},
                           {&salts, salting->marks, NULL, 0}};
    salter->count = 0;
    return builder_add_picks(builder_of(out), picks, COUNT_OF(picks), count);
}

static void run_salt(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    const struct salting *salting = rdd_env(task);
    struct salter *salter = rdd_partition_state(task);
    uint32_t ids[BATCH_ROWS];
    key_table_find(&salter->hot, batch, ids);
    for (uint32_t row = 0; row < batch->count; row++) {
        bool is_hot = ids[row] != RDD__SKIP;
        uint64_t turn = is_hot ? salter->seen[ids[row]]++ : 0;
        if (turn && salting->only_first) continue;
        bool copies = is_hot && salting->copies;
        uint32_t salt = copies || !turn ? 0 : (uint32_t)(turn % salting->salts);
        for (uint32_t end = copies ? salting->salts : salt + 1; salt < end; salt++) {
            salter->rows[salter->count] = row;
            salter->salts[salter->count] = salt;
            if (++salter->count == BATCH_ROWS && !flush(salter, salting, batch, out)) return;
        }
    }
    flush(salter, salting, batch, out);
}

static const rdd_code salt_code = {"salt", RDD_ROLE_MAP, .run = (void (*)(void))run_salt};
const rdd_fn salt_step = {
    &salt_code, .hooks = {.partition_setup = salter_new, .partition_teardown = salter_free}};
