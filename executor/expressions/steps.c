#include "executor/expressions/steps.h"

#include "executor/operators/subset.h"
#include "executor/task/invocation.h"

void refuse_data(rdd_task *task, const char *message) {
    task->stopped = true;
    task_fail(invocation_of(task)->step->task, TASK_REFUSED, "%s", message);
}

struct evaluation {
    struct evaluator evaluator;
    struct batch_view slice;
    struct subset subset;
    uint32_t kept[BATCH_ROWS];
};

static void *evaluation_new(rdd_task *task) {
    struct evaluation *evaluation = xcalloc(1, sizeof *evaluation);
    evaluator_init(&evaluation->evaluator, rdd_env(task), BATCH_ROWS, GIB);
    return evaluation;
}

static void evaluation_free(void *state, RDD__UNUSED rdd_task *task) {
    struct evaluation *evaluation = state;
    evaluator_fini(&evaluation->evaluator);
    batch_view_fini(&evaluation->slice);
    subset_fini(&evaluation->subset);
    free(evaluation);
}

bool emit_batch(struct builder *out, const rdd_batch *batch) {
    out->pushed += batch->count;
    if (out->sink->push(out->sink, batch)) return true;
    out->stopped = true;
    if (out->stop) *out->stop = true;
    return false;
}

typedef bool emitter(struct evaluation *evaluation, uint32_t count, struct builder *out);

/* Runs the program on as many rows from `from` on as it takes at once, and returns how many.
 * Returns 0 at the end of the batch, or after it has failed the task. */
static uint32_t run_slice(struct evaluation *evaluation, const rdd_batch *batch, uint32_t from,
                          rdd_task *task) {
    uint32_t count = MIN(evaluation->evaluator.rows, batch->count - from);
    if (!count) return 0;
    const rdd_batch *slice =
        count == batch->count ? batch : batch_view_slice(&evaluation->slice, batch, from, count);
    struct error error;
    if (evaluator_run(&evaluation->evaluator, slice, &error)) return count;
    refuse_data(task, error.message);
    return 0;
}

static void evaluate(const rdd_batch *batch, rdd_out *out, rdd_task *task, emitter *emit) {
    struct evaluation *evaluation = rdd_partition_state(task);
    for (uint32_t from = 0, count; (count = run_slice(evaluation, batch, from, task));
         from += count)
        if (!emit(evaluation, count, builder_of(out))) return;
}

static bool emit_all(struct evaluation *evaluation, uint32_t count, struct builder *out) {
    rdd_batch batch = {count, out->schema.count, .columns = evaluation->evaluator.outputs};
    return emit_batch(out, &batch);
}

static bool emit_kept(struct evaluation *evaluation, uint32_t count, struct builder *out) {
    const rdd_column *condition = evaluation->evaluator.outputs;
    const uint8_t *flags = (const uint8_t *)condition->data;
    uint32_t kept = memchr(flags, 0, count) ? true_rows(flags, count, evaluation->kept) : count;
    for (uint32_t i = 0; i < out->schema.count; i++)
        if (!out->schema.types[i].optional) evaluation->evaluator.outputs[i + 1].nulls = NULL;
    rdd_batch all = {count, out->schema.count, .columns = condition + 1};
    if (kept == 0 || kept == count) return !kept || emit_batch(out, &all);
    return emit_batch(
        out, subset_of(&evaluation->subset, &all, evaluation->kept, kept, out->sink->wanted));
}

static void run_project(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    evaluate(batch, out, task, emit_all);
}

static void run_condition(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    evaluate(batch, out, task, emit_kept);
}

static uint32_t run_test(const rdd_batch *batch, uint32_t *kept, rdd_task *task) {
    struct evaluation *evaluation = rdd_partition_state(task);
    uint32_t found = 0;
    for (uint32_t from = 0, count; (count = run_slice(evaluation, batch, from, task));
         from += count) {
        uint32_t more = true_rows((const uint8_t *)evaluation->evaluator.outputs->data, count,
                                  evaluation->kept);
        for (uint32_t i = 0; i < more; i++) kept[found++] = from + evaluation->kept[i];
    }
    return found;
}

static void run_measure(const rdd_batch *batch, rdd_out *out, RDD__UNUSED rdd_task *task) {
    int64_t rows = batch->count, bytes = (int64_t)batch_packed_size(batch);
    rdd_bytes cells[] = {{(const char *)&rows, sizeof rows}, {(const char *)&bytes, sizeof bytes}};
    builder_add_cells(builder_of(out), cells);
}

static const rdd_code test_code = {"condition", RDD_ROLE_FILTER, .run = (void (*)(void))run_test};
static const rdd_code measure_code = {"measure", RDD_ROLE_MAP, .run = (void (*)(void))run_measure};
static const rdd_code project_code = {"project", RDD_ROLE_MAP, .run = (void (*)(void))run_project};
static const rdd_code filter_code = {"filter", RDD_ROLE_MAP, .run = (void (*)(void))run_condition};

const rdd_fn project_step = {&project_code, .hooks = {.partition_setup = evaluation_new,
                                                      .partition_teardown = evaluation_free}};
const rdd_fn filter_step = {&filter_code, .hooks = {.partition_setup = evaluation_new,
                                                    .partition_teardown = evaluation_free}};
const rdd_fn condition_test = {&test_code, .hooks = {.partition_setup = evaluation_new,
                                                     .partition_teardown = evaluation_free}};
const rdd_fn measure_step = {.code = &measure_code};

/* ---- A partition's rows, if they are few ---- */

struct capping {
    struct cap passed;
    bool is_over;
    struct batch_view view;
};

static void *capping_new(RDD__UNUSED rdd_task *task) { return xcalloc(1, sizeof(struct capping)); }

static void capping_free(void *state, RDD__UNUSED rdd_task *task) {
    batch_view_fini(&((struct capping *)state)->view);
    free(state);
}

static void run_capped(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    static const bool falses[BATCH_ROWS + PADDING], one_true[1 + PADDING] = {true};
    const struct cap *cap = rdd_env(task);
    struct capping *capping = rdd_partition_state(task);
    if (capping->is_over) return;
    capping->passed.rows += batch->count;
    capping->passed.bytes += batch_packed_size(batch);
    capping->is_over = capping->passed.rows > cap->rows || capping->passed.bytes > cap->bytes;
    rdd_column flags = {.data = (const char *)(capping->is_over ? one_true : falses), .width = 1};
    rdd_batch rows = *batch, added = {.column_count = 1, .columns = &flags};
    if (capping->is_over) rows.count = 1;
    emit_batch(builder_of(out), batch_view_join(&capping->view, &rows, &added));
}

static const rdd_code capped_code = {"cap", RDD_ROLE_MAP, .run = (void (*)(void))run_capped};
const rdd_fn capped_step = {
    &capped_code, .hooks = {.partition_setup = capping_new, .partition_teardown = capping_free}};

/* ---- From an RDD's numbers ---- */

#define WIDEN(T, wide) \
    for (uint32_t row = 0; row < count; row++) ((wide *)room)[row] = (wide)rdd__get_##T(column, row)

/* Points `column` at its values as BIGINT or DOUBLE, which it writes to `room` if they differ.
 * False if a u64 is too large. */
static bool widen(rdd_column *column, rdd_kind kind, uint32_t count, void *room) {
    switch (kind) {
    case RDD_KIND_I8: WIDEN(i8, int64_t); break;
    case RDD_KIND_I16: WIDEN(i16, int64_t); break;
    case RDD_KIND_I32: WIDEN(i32, int64_t); break;
    case RDD_KIND_U8: WIDEN(u8, int64_t); break;
    case RDD_KIND_U16: WIDEN(u16, int64_t); break;
    case RDD_KIND_U32: WIDEN(u32, int64_t); break;
    case RDD_KIND_F32: WIDEN(f32, double); break;
    case RDD_KIND_U64:
        for (uint32_t row = 0; row < count; row++)
            if (rdd__get_i64(column, row) < 0) return false;
        return true;
    default: return true;
    }
    column->data = room;
    column->width = sizeof(int64_t);
    return true;
}

static void run_widen(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    const rdd_kind *kinds = rdd_env(task);
    size_t stride = (size_t)batch->count * sizeof(int64_t);
    rdd_column *columns =
        rdd_scratch(task, batch->column_count * (sizeof *columns + stride) + PADDING);
    char *room = (char *)(columns + batch->column_count);
    for (uint32_t i = 0; i < batch->column_count; i++) {
        columns[i] = batch->columns[i];
        if (widen(&columns[i], kinds[i], batch->count, room + i * stride)) continue;
        refuse_data(task, "a u64 of the RDD overflows BIGINT; map it to f64 or bytes first");
        return;
    }
    emit_batch(builder_of(out),
               &(rdd_batch){batch->count, batch->column_count, .columns = columns});
}

static const rdd_code widen_code = {"widen", RDD_ROLE_MAP, .run = (void (*)(void))run_widen};
const rdd_fn widen_step = {.code = &widen_code};
