/* The tests run one after another, and each reads only its own columns. Once enough rows have been
 * dropped, the later tests gather just the rows that are left, so a selective filter reads little
 * of the other columns. The tests that have dropped the most rows for their cost go first. Their
 * order never changes the result. */
#include "executor/expressions/conjunction.h"

#include "executor/expressions/steps.h"
#include "executor/operators/subset.h"

/* What it costs to list and gather a row, in the units of a test's cost. */
enum { GATHER_COST = 4, BATCHES_BETWEEN_SORTS = 8 };

struct test {
    struct evaluator evaluator;
    bool *reads; /* for each column of the input */
    uint32_t cost;
    double seen, dropped; /* rows */
};

struct selector {
    struct test tests[MOST_TESTS];
    uint32_t test_count;
    uint32_t most_rows; /* that every evaluator takes at once */
    uint64_t batches;
    struct batch_view slice, outputs;
    struct subset subset;

    /* The candidates are the listed rows of the batch, or all its rows while none is left out. Of
     * those, `alive` have passed every test so far, and have their flag set. */
    uint32_t candidates, alive;
    uint32_t rows[BATCH_ROWS];
    uint8_t flags[BATCH_ROWS + PADDING];
};

static void *selector_new(rdd_task *task) {
    const struct conjunction *conjunction = rdd_env(task);
    struct selector *selector = xcalloc(1, sizeof *selector);
    selector->test_count = conjunction->test_count;
    selector->most_rows = BATCH_ROWS;
    for (uint32_t i = 0; i < conjunction->test_count; i++) {
        struct test *test = &selector->tests[i];
        const void *start = (const char *)conjunction + conjunction->tests[i].program;
        const struct program *program = start;
        *test = (struct test){.reads = xcalloc(MAX_COLUMNS, sizeof(bool)),
                              .cost = conjunction->tests[i].cost};
        evaluator_init(&test->evaluator, program, BATCH_ROWS, GIB);
        selector->most_rows = MIN(selector->most_rows, test->evaluator.rows);
        const struct instruction *code = (const void *)(program + 1);
        for (uint32_t at = 0; at < program->instruction_count; at++)
            if (code[at].kind == LOAD_COLUMN) test->reads[code[at].in[0]] = true;
    }
    return selector;
}

static void selector_free(void *state, RDD__UNUSED rdd_task *task) {
    struct selector *selector = state;
    for (uint32_t i = 0; i < selector->test_count; i++) {
        evaluator_fini(&selector->tests[i].evaluator);
        free(selector->tests[i].reads);
    }
    batch_view_fini(&selector->slice);
    batch_view_fini(&selector->outputs);
    subset_fini(&selector->subset);
    free(selector);
}

/* A test that has seen no row yet is taken to drop half. */
static double worth_of(const struct test *test) {
    return (test->dropped + 1) / (test->seen + 2) / test->cost;
}

static int most_worth_first(const void *a, const void *b) {
    return (worth_of(a) < worth_of(b)) - (worth_of(a) > worth_of(b));
}

/* Leaves only the candidates that are alive. */
static void narrow(struct selector *selector, const rdd_batch *batch) {
    if (selector->alive == selector->candidates) return;
    if (selector->candidates == batch->count) {
        true_rows(selector->flags, batch->count, selector->rows);
    } else {
        uint32_t kept[BATCH_ROWS];
        uint32_t count = true_rows(selector->flags, selector->candidates, kept);
        for (uint32_t i = 0; i < count; i++) selector->rows[i] = selector->rows[kept[i]];
    }
    selector->candidates = selector->alive;
    memset(selector->flags, 1, selector->candidates);
}

static const rdd_batch *candidates_of(struct selector *selector, const rdd_batch *batch,
                                      const bool *wanted) {
    if (selector->candidates == batch->count) return batch;
    return subset_of(&selector->subset, batch, selector->rows, selector->candidates, wanted);
}

/* Clears the flags of the rows that did not pass, and counts those that remain. It counts in
 * blocks whose total fits a byte, which makes the best use of vectors. */
static uint32_t keep_passed(uint8_t *restrict flags, const uint8_t *passed, size_t count) {
    enum { BLOCK = 128 };
    uint32_t alive = 0;
    for (size_t from = 0; from < count; from += BLOCK) {
        uint8_t in_block = 0;
        for (size_t i = from, end = MIN(from + BLOCK, count); i < end; i++) {
            flags[i] &= passed[i];
            in_block += flags[i];
        }
        alive += in_block;
    }
    return alive;
}

static bool run_test(struct selector *selector, struct test *test, const rdd_batch *batch,
                     struct error *error) {
    uint32_t before = selector->alive;
    if (before * GATHER_COST < (selector->candidates - before) * test->cost)
        narrow(selector, batch);
    if (!evaluator_run(&test->evaluator, candidates_of(selector, batch, test->reads), error))
        return false;
    selector->alive = keep_passed(selector->flags, (const uint8_t *)test->evaluator.outputs->data,
                                  selector->candidates);
    test->seen += before;
    test->dropped += before - selector->alive;
    return true;
}

static bool select_rows(struct selector *selector, const rdd_batch *batch, struct builder *out,
                        rdd_task *task) {
    if (selector->batches++ % BATCHES_BETWEEN_SORTS == 1)
        qsort(selector->tests, selector->test_count, sizeof *selector->tests, most_worth_first);
    selector->alive = selector->candidates = batch->count;
    memset(selector->flags, 1, batch->count);
    struct error error;
    for (uint32_t i = 0; i < selector->test_count && selector->alive; i++) {
        if (run_test(selector, &selector->tests[i], batch, &error)) continue;
        refuse_data(task, error.message);
        return false;
    }
    if (!selector->alive) return true;
    narrow(selector, batch);
    const struct conjunction *conjunction = rdd_env(task);
    rdd_column *columns = batch_view_reset(&selector->outputs, batch->count, out->schema.count);
    for (uint32_t i = 0; i < out->schema.count; i++)
        columns[i] = batch->columns[conjunction->columns[i]];
    return emit_batch(out, candidates_of(selector, &selector->outputs.batch, out->sink->wanted));
}

static void run_conjunction(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    struct selector *selector = rdd_partition_state(task);
    for (uint32_t from = 0; from < batch->count; from += selector->most_rows) {
        uint32_t count = MIN(selector->most_rows, batch->count - from);
        const rdd_batch *slice = batch_view_slice(&selector->slice, batch, from, count);
        if (!select_rows(selector, slice, builder_of(out), task)) return;
    }
}

static const rdd_code conjunction_code = {"filter", RDD_ROLE_MAP,
                                          .run = (void (*)(void))run_conjunction};
const rdd_fn conjunction_step = {&conjunction_code, .hooks = {.partition_setup = selector_new,
                                                              .partition_teardown = selector_free}};
