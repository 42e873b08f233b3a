#include "executor/expressions/join_steps.h"

#include "executor/expressions/steps.h"

struct tester {
    struct evaluator evaluator;
    struct batch_view slice;
};

static void *tester_new(rdd_task *task) {
    struct tester *tester = xcalloc(1, sizeof *tester);
    evaluator_init(&tester->evaluator, rdd_env(task), BATCH_ROWS, GIB);
    return tester;
}

static void tester_free(void *state, RDD__UNUSED rdd_task *task) {
    struct tester *tester = state;
    evaluator_fini(&tester->evaluator);
    batch_view_fini(&tester->slice);
    free(tester);
}

static uint32_t run_test(const rdd_batch *batch, uint32_t *kept, rdd_task *task) {
    struct tester *tester = rdd_partition_state(task);
    uint32_t found = 0;
    for (uint32_t from = 0; from < batch->count; from += tester->evaluator.rows) {
        uint32_t count = MIN(tester->evaluator.rows, batch->count - from);
        struct error error;
        if (!evaluator_run(&tester->evaluator, batch_view_slice(&tester->slice, batch, from, count),
                           &error)) {
            refuse_data(task, error.message);
            return 0;
        }
        const uint8_t *truths = (const uint8_t *)tester->evaluator.outputs->data;
        for (uint32_t row = 0; row < count; row++) {
            kept[found] = from + row;
            found += truths[row];
        }
    }
    return found;
}

static void run_measure(const rdd_batch *batch, rdd_out *out, RDD__UNUSED rdd_task *task) {
    int64_t bytes = (int64_t)batch_packed_size(batch);
    builder_add_cells(builder_of(out), &(rdd_bytes){(const char *)&bytes, sizeof bytes});
}

static const rdd_code test_code = {"condition", RDD_ROLE_FILTER, .run = (void (*)(void))run_test};
static const rdd_code measure_code = {"measure", RDD_ROLE_MAP, .run = (void (*)(void))run_measure};

const rdd_fn condition_test = {
    &test_code, .hooks = {.partition_setup = tester_new, .partition_teardown = tester_free}};
const rdd_fn measure_step = {.code = &measure_code};
