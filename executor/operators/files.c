/* OP_FILES: which parts of which files a partition reads. */
#include "executor/operators/scan.h"

/* A sketch reads about this many windows of a partition, evenly spaced. */
enum { SKETCH_WINDOWS = 128, SKETCH_BYTES = 1024 };
#define SMALLEST_SKETCHED MIB

struct source {
    const struct step *step;
    const struct files_parameters *parameters;
    struct scan scan;
    uint64_t stride; /* between a sketch's windows; 0 to read everything */
    uint64_t gap;    /* before its next window */
};

static bool sketch_range(struct source *source, const struct file_range *range, struct sink *sink) {
    struct scan *scan = &source->scan;
    uint64_t at = range->start + source->gap;
    for (; at < range->end; at += source->stride) {
        if (at > range->start + source->gap && at <= scan_position(scan)) continue;
        if (!scan_seek(scan, at, range->end) ||
            !scan_push(scan, MIN(range->end, scan_position(scan) + SKETCH_BYTES), sink))
            return false;
    }
    source->gap = at - range->end;
    return true;
}

static bool push_range(struct source *source, const struct file_range *range, struct sink *sink) {
    const struct files_parameters *parameters = source->parameters;
    struct scan *scan = &source->scan;
    if (parameters->format == FILES_WHOLE) return scan_push_whole(scan, sink);
    if (source->stride) return sketch_range(source, range, sink);
    uint64_t end = range->file.gzip ? UINT64_MAX : range->end;
    if (range->start == 0) end = MAX(end, scan_position(scan) + 1); /* past a byte order mark */
    if (!scan_seek(scan, range->start, end)) return false;
    if (parameters->format == FILES_LINE_GROUPS && range->start > 0 && scan_position(scan) < end) {
        const uint64_t *before = placed_data(parameters, parameters->lines_before);
        uint64_t lines = before[source->step->partition];
        if (!scan_skip_lines(scan, round_up(lines, parameters->unit) - lines)) return false;
    }
    return scan_push(scan, end, sink);
}

static bool read_range(struct source *source, const struct file_range *range, struct sink *sink) {
    if (source->stride && source->gap >= range->end - range->start) {
        source->gap -= range->end - range->start;
        return true;
    }
    bool ok = scan_open(&source->scan, &range->file) && push_range(source, range, sink);
    scan_close(&source->scan);
    return ok;
}

static bool read_ranges(struct source *source, struct file_walk walk, struct sink *sink) {
    for (struct file_range range; file_walk_next(&walk, &range);)
        if (!read_range(source, &range, sink)) return false;
    return true;
}

static uint64_t sketch_stride(const struct files_parameters *parameters, struct file_walk walk) {
    if (walk.whole_files || walk.set->gzip_count || parameters->format == FILES_LINE_GROUPS)
        return 0;
    uint64_t bytes = 0;
    for (struct file_range range; file_walk_next(&walk, &range);) bytes += range.end - range.start;
    return bytes < SMALLEST_SKETCHED ? 0 : bytes / SKETCH_WINDOWS;
}

struct counter {
    struct sink sink;
    struct line_count count;
    char padding[PADDING];
};

static bool count_lines(struct sink *sink, const rdd_batch *batch) {
    ((struct counter *)sink)->count.lines += batch->count;
    return true;
}

static bool push_line_count(struct source *source, struct file_walk walk, struct sink *sink) {
    struct counter counter = {.sink.push = count_lines};
    struct file_range last = {0};
    for (struct file_range range; file_walk_next(&walk, &range);) last = range;
    counter.count.starts_file = last.file.path && last.start == 0;
    if (last.end < last.file.size && !read_range(source, &last, &counter.sink)) return false;
    rdd_column column = {.data = (const char *)&counter.count, .width = sizeof counter.count};
    return sink->push(sink, &(rdd_batch){.count = 1, .column_count = 1, .columns = &column});
}

/* Fixed-size records may hold anything, so booleans are checked and struct padding is cleared. */
struct cleaner {
    struct sink sink;
    const struct step *step;
    struct builder output;
};

static bool clean(struct sink *sink, const rdd_batch *batch) {
    struct cleaner *cleaner = (struct cleaner *)sink;
    if (!batch_is_sound(batch, &cleaner->step->node->schema))
        return task_fail(cleaner->step->task, TASK_REFUSED,
                         "cannot read %s: a boolean in it is neither 0 nor 1; read it as u8",
                         batch->origin->path);
    cleaner->output.origin = batch->origin;
    return builder_add_batch(&cleaner->output, batch) && builder_flush(&cleaner->output);
}

static bool read_cleaned(struct source *source, struct file_walk walk, struct sink *sink) {
    struct cleaner cleaner = {.sink.push = clean, .step = source->step};
    builder_init(&cleaner.output, source->step->node->schema, sink);
    return step_finish(source->step, &cleaner.output, read_ranges(source, walk, &cleaner.sink));
}

bool run_files(const struct step *step, struct sink *sink) {
    const struct files_parameters *parameters = PARAMETERS(step->node, struct files_parameters);
    struct file_walk walk = file_walk(placed_data(parameters, parameters->files), step->partition,
                                      step->node->partitions, parameters->format == FILES_WHOLE);
    struct source source = {.step = step,
                            .parameters = parameters,
                            .scan = {.task = step->task, .parameters = parameters},
                            .stride = step->sketching ? sketch_stride(parameters, walk) : 0};
    rdd_kind kind = step->node->schema.types[0].kind;
    bool ok;
    if (parameters->format == FILES_LINE_COUNTS)
        ok = push_line_count(&source, walk, sink);
    else if (kind == RDD_KIND_STRUCT || kind == RDD_KIND_BOOLEAN)
        ok = read_cleaned(&source, walk, sink);
    else
        ok = read_ranges(&source, walk, sink);
    scan_fini(&source.scan);
    return ok;
}
