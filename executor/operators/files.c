/* OP_FILES: opens each range of a partition, and has its format read or survey it. */
#include "executor/task/task.h"
#include "storage/formats/folder_keys.h"
#include "storage/formats/parameters.h"
#include "storage/formats/survey.h"

/* A sketch reads at about this many places in a partition, evenly spaced. */
enum { SKETCH_PLACES = 128 };
#define SMALLEST_SKETCHED MIB

/* Adds a table's constant columns to the batches that a format reads: those from folders' names, or
 * the one VOID column of a scan that only counts rows. */
struct widener {
    struct sink sink;
    struct sink *consumer;
    struct table_request request;
    uint32_t *keys; /* the constant columns, as indexes into the request's */
    rdd_value *values;
    rdd_bytes *cells;
    struct builder constants; /* the current file's, repeated as often as a batch has needed */
    struct batch_view view;
};

struct source {
    const struct step *step;
    struct scan_plan plan;
    const struct file_format *format;
    struct file_scan scan;
    struct widener widener;
    struct arena arena;
    struct error error;
};

static bool widen(struct sink *sink, const rdd_batch *batch) {
    struct widener *widener = (struct widener *)sink;
    const struct table_request *request = &widener->request;
    while (widener->constants.out.count < batch->count)
        builder_add_cells(&widener->constants, widener->cells);
    const rdd_column *constant = builder_batch(&widener->constants)->columns;
    const rdd_column *stored = batch->columns;
    uint32_t count = MAX(request->output_count, 1);
    rdd_column *columns = batch_view_reset(&widener->view, batch->count, count);
    for (uint32_t i = 0; i < count; i++) {
        bool is_stored = request->output_count && request->outputs[i] < request->stored_count;
        columns[i] = is_stored ? *stored++ : *constant++;
    }
    return widener->consumer->push(widener->consumer, &widener->view.batch);
}

/* Divides a table's output columns between the format and the widener. */
static void plan_table(struct source *source) {
    struct widener *widener = &source->widener;
    struct arena *arena = &source->arena;
    struct table_request request = widener->request =
        table_request_decode(source->plan.table, arena);
    uint32_t most = request.output_count + 1, stored = 0, constant = 0;
    uint32_t *wanted = ARENA_ARRAY(arena, uint32_t, most);
    rdd_type *stored_types = ARENA_ARRAY(arena, rdd_type, most);
    rdd_type *constant_types = ARENA_ARRAY(arena, rdd_type, most);
    widener->keys = ARENA_ARRAY(arena, uint32_t, most);
    widener->values = ARENA_ARRAY(arena, rdd_value, most);
    widener->cells = ARENA_ARRAY(arena, rdd_bytes, most);
    for (uint32_t i = 0; i < request.output_count; i++) {
        uint32_t column = request.outputs[i];
        const rdd_type *type = column_type(request.columns[column].type);
        if (column < request.stored_count) {
            wanted[stored] = column;
            stored_types[stored++] = *type;
        } else {
            widener->keys[constant] = column;
            constant_types[constant++] = *type;
        }
    }
    if (!request.output_count) constant_types[constant++] = *column_type(RDD_VOID);
    if (constant)
        builder_init(&widener->constants, (struct schema){constant_types, constant}, NULL);
    source->scan.schema = (struct schema){stored_types, stored};
    source->scan.table = (struct table_scan){request.columns, request.stored_count, wanted,
                                             request.bounds, request.bounds_count};
}

/* The driver has checked that every file has the table's keys, with values of their types. */
static void set_constants(struct widener *widener, const struct pinned_file *file,
                          struct arena *arena) {
    const struct table_request *request = &widener->request;
    builder_clear(&widener->constants);
    for (uint32_t i = 0; request->output_count && i < widener->constants.schema.count; i++) {
        folder_value(file, request->columns[widener->keys[i]], arena, &widener->values[i]);
        widener->cells[i] = value_cell(&widener->values[i]);
    }
}

static bool read_range(struct source *source, struct sink *sink) {
    if (!source->widener.constants.schema.count) return source->format->read(&source->scan, sink);
    struct arena arena = {0};
    set_constants(&source->widener, &source->scan.reader.file, &arena);
    source->widener.consumer = sink;
    bool ok = source->format->read(&source->scan, &source->widener.sink);
    arena_fini(&arena);
    return ok;
}

static bool survey_range(struct source *source, uint64_t start, struct sink *sink) {
    const struct file_range *range = &source->scan.range;
    bool is_known = start != SURVEY_ALL_RANGES;
    struct survey survey;
    survey_init(&survey, &source->scan, !is_known && range->start > 0,
                is_known ? start : range->start);
    struct buffer record = {0};
    bool ok = source->format->survey(&source->scan, &survey);
    buffer_append(&record, &survey.report, sizeof survey.report);
    write_aligned(&record, rdd_text(survey.problem.message));
    write_aligned(&record, buffer_bytes(&survey.findings));
    rdd_column column = {.data = record.data, .width = (uint32_t)record.size};
    ok = ok && sink->push(sink, &(rdd_batch){.count = 1, .column_count = 1, .columns = &column});
    buffer_fini(&record);
    buffer_fini(&survey.findings);
    return ok;
}

static uint64_t range_bytes(const struct file_set *files, struct file_range range) {
    return MIN(range.end, file_set_get(files, range.file).length) - range.start;
}

/* 0 if everything must be read. */
static uint64_t sketch_stride(const struct source *source, struct file_walk walk) {
    if (!source->step->sketching || !source->format->sketches || walk.set->compressed_count)
        return 0;
    uint64_t bytes = 0;
    for (struct file_range range; file_walk_next(&walk, &range);)
        bytes += range_bytes(walk.set, range);
    return bytes < SMALLEST_SKETCHED ? 0 : bytes / SKETCH_PLACES;
}

static bool visit_ranges(struct source *source, struct sink *sink) {
    const struct step *step = source->step;
    const struct file_set *files = scan_plan_files(&source->plan);
    const uint64_t *starts = (const void *)source->plan.survey_starts.data;
    bool surveys = source->plan.survey_starts.size > 0;
    uint64_t start = surveys ? starts[step->partition] : SURVEY_ALL_RANGES;
    struct file_scan *scan = &source->scan;
    struct file_walk walk = file_walk(files, step->partition, step->node->partitions);
    scan->sketch_stride = sketch_stride(source, walk);
    bool ok = true;
    while (ok && start != SURVEY_NOTHING && file_walk_next(&walk, &scan->range)) {
        if (scan->sketch_stride && scan->sketch_gap >= range_bytes(files, scan->range)) {
            scan->sketch_gap -= range_bytes(files, scan->range);
            continue;
        }
        struct pinned_file file = file_set_get(files, scan->range.file);
        ok = file_open(&scan->reader, &file, &source->error);
        scan->reader.cancelled = &step->task->cancelled;
        ok = ok && (surveys ? survey_range(source, start, sink) : read_range(source, sink));
        file_close(&scan->reader);
        if (start != SURVEY_ALL_RANGES) start = SURVEY_NOTHING;
    }
    return ok;
}

bool run_files(const struct step *step, struct sink *sink) {
    struct source source = {.step = step,
                            .plan = scan_plan_decode(step->node->parameters),
                            .scan.schema = step->node->schema,
                            .widener.sink.push = widen};
    source.format = file_format_of(source.plan.format);
    source.scan.settings = source.plan.settings;
    if (source.plan.table.size) plan_table(&source);
    bool ok = visit_ranges(&source, sink);
    if (!task_stopped(step->task) && !ok && error_is_set(&source.error))
        task_fail(step->task, source.scan.reader.may_retry ? TASK_FAILED : TASK_REFUSED, "%s",
                  source.error.message);
    builder_fini(&source.widener.constants);
    batch_view_fini(&source.widener.view);
    arena_fini(&source.arena);
    return ok;
}
