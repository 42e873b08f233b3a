#include "driver/api/files_source.h"

#include "storage/formats/listing.h"

#include <unistd.h>

static const struct schema bytes_schema = {RDD_TYPE(bytes), 1};

const char *current_folder(struct arena *arena) {
    char *here = getcwd(NULL, 0);
    const char *copy = here ? arena_copy(arena, here, strlen(here)) : "/proc/self/cwd";
    free(here);
    return copy;
}

static const struct file_set *pack_files(const struct file_source *source, struct buffer *to) {
    return file_set_pack(source->list.files.items, source->list.files.count, to);
}

static uint32_t partitions_of(const struct file_source *source, const struct file_set *files) {
    const struct capacity *capacity = &source->context->capacity;
    struct split_request request = {source->partitions, capacity->threads, capacity->memory};
    return source->keeps_partitions ? source->partitions : file_set_partitions(files, request);
}

uint32_t source_partitions(const struct file_source *source) {
    struct buffer files = {0};
    uint32_t partitions = partitions_of(source, pack_files(source, &files));
    buffer_fini(&files);
    return partitions;
}

static void source_encode(const struct file_source *source, struct buffer *to) {
    struct buffer files = {0};
    struct scan_plan plan = source->plan;
    pack_files(source, &files);
    plan.files = buffer_bytes(&files);
    scan_plan_encode(&plan, to);
    buffer_fini(&files);
}

rdd *source_rdd(const struct file_source *source, uint64_t estimated_bytes) {
    struct buffer parameters = {0};
    source_encode(source, &parameters);
    struct scan_plan plan = scan_plan_decode(buffer_bytes(&parameters));
    const struct file_set *files = scan_plan_files(&plan);
    struct rdd_spec spec = {.node = {.op = OP_FILES,
                                     .partitions = partitions_of(source, files),
                                     .schema = source->schema,
                                     .parameters = buffer_bytes(&parameters),
                                     .label = source->label},
                            .estimated_bytes = estimated_bytes ? estimated_bytes : files->length};
    rdd *made = handle_new(source->context, &spec);
    buffer_fini(&parameters);
    return made;
}

void handle_become_files(rdd *handle, const struct file_source *source,
                         enum source_records records) {
    struct buffer parameters = {0};
    source_encode(source, &parameters);
    handle_become_source(handle, OP_FILES, buffer_bytes(&parameters), records);
    buffer_fini(&parameters);
}

/* ---- Surveys. storage/formats/survey.h describes the method ---- */

/* Returns the number of partitions. */
static uint32_t plan_ranges(const struct file_source *source, struct survey_result *result) {
    struct buffer packed = {0};
    const struct file_set *files = pack_files(source, &packed);
    uint32_t partitions = partitions_of(source, files);
    for (uint32_t i = 0; i < partitions; i++) {
        struct file_walk walk = file_walk(files, i, partitions);
        for (struct file_range range; file_walk_next(&walk, &range);)
            array_push(&result->ranges, (struct surveyed_range){.range = range, .partition = i});
    }
    buffer_fini(&packed);
    return partitions;
}

static void take_report(struct surveyed_range *range, rdd_bytes record, struct arena *arena) {
    struct reader from = {.rest = {arena_copy(arena, record.data, record.size), record.size}};
    read_into(&from, &range->report, sizeof range->report);
    range->problem = read_aligned(&from).data;
    range->findings = read_aligned(&from);
}

/* Reports come in the order of the ranges that `starts` asks for. */
static bool run_round(const struct file_source *source, const uint64_t *starts, uint32_t partitions,
                      struct survey_result *result, struct error *error) {
    struct file_source surveyor = *source;
    surveyor.schema = bytes_schema;
    surveyor.plan.survey_starts = (rdd_bytes){(const char *)starts, partitions * sizeof *starts};
    rdd *reports = source_rdd(&surveyor, 0);
    struct builder rows;
    builder_init(&rows, bytes_schema, NULL);
    struct job_request request = {source->label, .partition_count = partitions, .internal = true};
    bool ok = action_run(reports, request, &rows, error);
    const rdd_column *records = builder_batch(&rows)->columns;
    for (size_t i = 0, row = 0; ok && i < result->ranges.count; i++) {
        struct surveyed_range *range = &result->ranges.items[i];
        uint64_t start = starts[range->partition];
        bool is_first = i == 0 || range[-1].partition != range->partition;
        if (start == SURVEY_ALL_RANGES || (start != SURVEY_NOTHING && is_first))
            take_report(range, rdd_cell(records, row++), &result->arena);
    }
    builder_fini(&rows);
    handle_release(reports);
    return ok;
}

static void make_empty(struct surveyed_range *range, uint64_t offset) {
    range->report = (struct survey_report){.start = offset, .end.offset = offset};
    range->findings = (rdd_bytes){0};
}

/* Joins each range to the one before, and sets `starts` for those that must be surveyed again.
 * After such a one, the rest go by where it ended this time, which is usually right; the next round
 * checks that. Returns whether all are settled. */
static bool join_ranges(struct survey_result *result, uint64_t *starts, uint32_t partitions) {
    for (uint32_t i = 0; i < partitions; i++) starts[i] = SURVEY_NOTHING;
    bool settled = true, trusted = true, stopped = false;
    struct file_mark expected = {0};
    array_each (range, &result->ranges) {
        if (range->range.start == 0) {
            expected = (struct file_mark){0};
            trusted = true;
            stopped = false;
        }
        if (stopped && !trusted) continue;
        if (stopped || expected.offset >= range->range.end) {
            /* Its own report is kept for as long as the ranges before it may still change. */
            if (trusted) make_empty(range, expected.offset);
            range->first_line = expected.count;
            continue;
        }
        if (range->report.start != expected.offset) {
            starts[range->partition] = expected.offset;
            settled = trusted = false;
        }
        range->first_line = expected.count;
        expected =
            (struct file_mark){range->report.end.offset, expected.count + range->report.end.count};
        stopped = range->report.stopped;
    }
    return settled;
}

static void place_marks(struct file_list *list, const struct survey_result *result) {
    size_t total = 0;
    array_each (range, &result->ranges) total += range->report.mark_count + 1;
    struct file_mark *next = ARENA_ARRAY(&list->arena, struct file_mark, total);
    array_each (range, &result->ranges) {
        const struct survey_report *report = &range->report;
        struct pinned_file *file = &list->files.items[range->range.file];
        if (range->range.start == 0) file->records = (struct file_marks){next, 0};
        for (uint32_t i = 0; file->splittable && i <= report->mark_count; i++) {
            *next = i < report->mark_count ? report->marks[i] : report->end;
            next++->count += range->first_line;
            file->records.count++;
        }
    }
}

bool source_survey(struct file_source *source, struct survey_result *result, struct error *error) {
    uint32_t partitions = plan_ranges(source, result);
    uint64_t *starts = xmalloc(partitions * sizeof *starts);
    for (uint32_t i = 0; i < partitions; i++) starts[i] = SURVEY_ALL_RANGES;
    bool ok;
    do {
        ok = run_round(source, starts, partitions, result, error);
    } while (ok && !join_ranges(result, starts, partitions));
    free(starts);
    if (ok) place_marks(&source->list, result);
    return ok;
}

void survey_result_fini(struct survey_result *result) {
    array_fini(&result->ranges);
    arena_fini(&result->arena);
}

/* ---- Listing ---- */

static bool is_unmarked_bgzf(const struct pinned_file *file) {
    return file->compression && file->splittable;
}

/* `stored` is the same file, surveyed as FORMAT_BGZF_BLOCKS. */
static void take_block_marks(struct pinned_file *file, const struct pinned_file *stored,
                             struct arena *arena) {
    file->splittable = stored->splittable;
    if (!file->splittable) return;
    struct file_marks marks = stored->records;
    file->length = array_last(&marks).count;
    size_t count = array_partition_point(mark, &marks, mark->offset < file->size);
    const void *copy = arena_copy(arena, marks.items, count * sizeof *marks.items);
    file->blocks = (struct file_marks){copy, count};
}

/* A file that is BGZF only in part is read as any other gzip file. */
static bool mark_bgzf_blocks(struct file_source *source, struct error *error) {
    struct file_source blocks = {.context = source->context,
                                 .label = source->label,
                                 .plan = {FORMAT_BGZF_BLOCKS, .base = "", .path = ""},
                                 .partitions = source->partitions};
    array_each (file, &source->list.files)
        if (is_unmarked_bgzf(file))
            array_push(&blocks.list.files,
                       (struct pinned_file){file->path, file->size, file->modified, file->size,
                                            .splittable = true});
    struct survey_result result = {0};
    bool ok = !blocks.list.files.count || source_survey(&blocks, &result, error);
    array_each (range, &result.ranges)
        blocks.list.files.items[range->range.file].splittable &= !range->report.stopped;
    const struct pinned_file *stored = blocks.list.files.items;
    array_each (file, &source->list.files)
        if (ok && stored && is_unmarked_bgzf(file))
            take_block_marks(file, stored++, &source->list.arena);
    survey_result_fini(&result);
    file_list_fini(&blocks.list);
    return ok;
}

static bool check_file(const struct file_source *source, const struct pinned_file *file,
                       struct error *error) {
    struct file_scan scan = {.settings = source->plan.settings, .schema = source->schema};
    bool ok =
        file_open(&scan.reader, file, error) && file_format_of(source->plan.format)->check(&scan);
    file_close(&scan.reader);
    return ok;
}

bool source_list(struct file_source *source, struct error *error) {
    const struct file_format *format = file_format_of(source->plan.format);
    if (!list_files(source->plan.base, source->plan.path, format->content, &source->list, error))
        return false;
    bool whole_files = source->whole_files || format->reads_whole_files;
    bool is_one_task = source_partitions(source) == 1;
    array_each (file, &source->list.files)
        if (whole_files || (is_one_task && file->compression)) file->splittable = false;
    if (!mark_bgzf_blocks(source, error)) return false;
    array_each (file, &source->list.files)
        if (format->check && !check_file(source, file, error)) return false;
    return true;
}
