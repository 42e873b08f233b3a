#include "driver/sql/csv_source.h"

#include "driver/api/files.h"
#include "driver/api/transformations.h"

#include <inttypes.h>

/* The files as they were at one moment. */
struct survey {
    struct csv_job job;
    struct buffer files;
    uint64_t lines;
    ARRAY(struct csv_piece) pieces;
};

struct file_table {
    rdd_context *context;
    const char *path;
    const char *name;
    const rdd_table_column *columns;
    uint32_t partitions;  /* asked for */
    pthread_mutex_t lock; /* for `survey`, which a refresh replaces */
    struct survey survey;
};

static const struct file_set *files_of(const struct survey *survey) {
    return (const void *)survey->files.data;
}

static void survey_fini(struct survey *survey) {
    buffer_fini(&survey->files);
    array_fini(&survey->pieces);
}

static rdd *survey_rdd(rdd_context *context, const struct survey *survey, rdd_fn step,
                       const struct csv_column *columns, struct schema schema) {
    struct csv_job job = survey->job;
    job.piece_count = survey->pieces.count;
    job.column_count = columns ? schema.count : 0;
    struct buffer env = {0};
    buffer_append(&env, &job, sizeof job);
    buffer_append(&env, survey->pieces.items, job.piece_count * sizeof(struct csv_piece));
    buffer_append(&env, columns, job.column_count * sizeof *columns);
    buffer_append(&env, survey->files.data, survey->files.size);
    struct rdd_spec spec = {
        .node = {.op = OP_STREAM, .label = "csv", .schema = schema, .partitions = job.partitions},
        .functions = {rdd_with(step, env.data, env.size)},
        .estimated_bytes = 1 + files_of(survey)->bytes / job.field_count * schema.count};
    rdd *made = handle_new(context, &spec);
    buffer_fini(&env);
    return made;
}

/* ---- Surveying ---- */

/* The latest report on a piece. */
struct finding {
    struct file_range range;
    struct csv_report report;
    const uint8_t *types; /* NULL if it has no rows */
    const char *problem;
};

struct surveying {
    struct survey *survey;
    ARRAY(struct finding) findings;
    struct arena arena;
};

static void plan_pieces(struct surveying *surveying, const struct file_table *source) {
    struct survey *survey = surveying->survey;
    struct capacity capacity = source->context->capacity;
    survey->job.partitions = file_set_partitions(
        files_of(survey),
        (struct split_request){source->partitions, capacity.threads, capacity.memory, false});
    for (uint32_t partition = 0; partition < survey->job.partitions; partition++) {
        struct file_walk walk =
            file_walk(files_of(survey), partition, survey->job.partitions, false);
        for (struct file_range range; file_walk_next(&walk, &range);) {
            array_push(&survey->pieces, (struct csv_piece){UNKNOWN_START, .partition = partition});
            array_push(&surveying->findings, (struct finding){.range = range});
        }
    }
}

static bool run_round(struct surveying *surveying, rdd_context *context, struct error *error) {
    const struct survey *survey = surveying->survey;
    rdd *reports =
        survey_rdd(context, survey, csv_survey_step, NULL, (struct schema){RDD_TYPE(bytes), 1});
    struct builder rows;
    builder_init(&rows, (struct schema){RDD_TYPE(bytes), 1}, NULL);
    struct job_request request = {"read_csv", .partition_count = survey->job.partitions,
                                  .internal = true};
    bool done = action_run(reports, request, &rows, error);
    const rdd_batch *batch = builder_batch(&rows);
    for (uint32_t row = 0; done && row < batch->count; row++) {
        rdd_bytes cell = rdd_cell(batch->columns, row);
        const struct csv_report *report =
            (const void *)arena_copy(&surveying->arena, cell.data, cell.size);
        struct finding *finding = &surveying->findings.items[report->piece];
        finding->report = *report;
        finding->types = (const uint8_t *)(report + 1);
        finding->problem = (const char *)finding->types + survey->job.field_count;
    }
    builder_fini(&rows);
    rdd_release(reports);
    return done;
}

enum verdict { SETTLED, SURVEY_AGAIN, BAD_FILE };

/* Joins each piece to the one before. After a piece that must be read again, the rest go by where
 * it ended this time, which is usually right; the next round checks that. */
static enum verdict join_pieces(struct surveying *surveying, struct error *error) {
    enum verdict verdict = SETTLED;
    uint64_t expected = 0, line = 1;
    struct csv_piece *piece = surveying->survey->pieces.items;
    for (size_t i = 0; i < surveying->findings.count; i++, piece++) {
        struct finding *finding = &surveying->findings.items[i];
        if (finding->range.start == 0) expected = 0, line = 1;
        if (finding->range.start > 0 && expected >= finding->range.end && expected != UNKNOWN_START)
            *finding = (struct finding){finding->range, {i, expected, .end = expected}, NULL, ""};
        bool joins = finding->report.start == expected;
        *piece = (struct csv_piece){expected, line, piece->partition,
                                    joins || expected == UNKNOWN_START};
        if (!joins) verdict = SURVEY_AGAIN;
        line += finding->report.lines;
        expected = finding->problem[0] ? UNKNOWN_START : finding->report.end;
        if (verdict == SETTLED && finding->problem[0]) {
            error_set(error, "%s:%" PRIu64 ": %s", finding->range.file.path, line,
                      finding->problem);
            return BAD_FILE;
        }
    }
    return verdict;
}

static rdd_sql_type inferred_type(const struct surveying *surveying, uint32_t field) {
    static const rdd_sql_type preferred[] = {RDD_BOOLEAN, RDD_BIGINT, RDD_DOUBLE, RDD_DATE};
    unsigned types = EVERY_TYPE;
    array_each (finding, &surveying->findings)
        types &= finding->types ? finding->types[field] : EVERY_TYPE;
    for (size_t i = 0; i < COUNT_OF(preferred) && types != EVERY_TYPE; i++)
        if (types & TYPE_BIT(preferred[i])) return preferred[i];
    return RDD_STRING;
}

/* Such a column sorts and compares as text, which its other values would not suggest. */
static void warn_of_stray(const struct surveying *surveying, const rdd_table_column *columns) {
    for (size_t i = 0; i < surveying->findings.count; i++) {
        const struct finding *finding = &surveying->findings.items[i];
        const struct csv_stray *stray = &finding->report.stray;
        if (!stray->size) continue;
        struct buffer shown = {0};
        quote_value(&shown, (rdd_value){RDD_STRING, .string = {stray->text, stray->size}});
        buffer_printf(&shown, " makes the column ");
        quote_value(&shown, rdd_string(columns[stray->field].name));
        fprintf(stderr,
                "rdd: warning: %s:%" PRIu64 ": %s a STRING, unlike the rows before it; set "
                "nullValue if it stands for NULL, or give a schema\n",
                finding->range.file.path,
                surveying->survey->pieces.items[i].first_line + stray->line, shown.data);
        buffer_fini(&shown);
        return;
    }
}

/* Fills in the survey's pieces and, if it infers, the columns' types. */
static bool run_survey(const struct file_table *source, struct survey *survey,
                       rdd_table_column *columns, struct error *error) {
    struct surveying surveying = {.survey = survey};
    plan_pieces(&surveying, source);
    enum verdict verdict = SURVEY_AGAIN;
    while (verdict == SURVEY_AGAIN)
        verdict = run_round(&surveying, source->context, error) ? join_pieces(&surveying, error)
                                                                : BAD_FILE;
    if (verdict == SETTLED && columns && survey->job.infers) {
        for (uint32_t i = 0; i < survey->job.field_count; i++)
            columns[i].type = inferred_type(&surveying, i);
        warn_of_stray(&surveying, columns);
    }
    survey->lines = 0;
    array_each (finding, &surveying.findings) survey->lines += finding->report.lines;
    array_fini(&surveying.findings);
    arena_fini(&surveying.arena);
    return verdict == SETTLED;
}

/* ---- The source ---- */

static void source_fini(void *resource) {
    struct file_table *source = resource;
    survey_fini(&source->survey);
    pthread_mutex_destroy(&source->lock);
}

/* `path` with each part of its comma list made absolute, so that it still means the same later. */
static const char *pinned_path(struct arena *arena, const char *path, struct error *error) {
    struct stat status;
    const char *separators = stat(path, &status) == 0 || strchr(path, '{') ? "" : ",";
    const char *pinned = "";
    do {
        size_t size = strcspn(path, separators);
        char *part = absolute_path(arena_copy(arena, path, size), error);
        if (!part) return NULL;
        pinned = arena_format(arena, "%s%s%s", pinned, *pinned ? "," : "", part);
        free(part);
        path += size;
    } while (*path++);
    return pinned;
}

/* The same however a file or folder is named. */
static digest path_digest(const char *path) {
    char *real = realpath(path, NULL);
    digest result = XXH3_128bits(real ? real : path, strlen(real ? real : path));
    free(real);
    return result;
}

static rdd_table_column *declared_columns(const struct sql_text *text, struct syntax_list declared,
                                          struct csv_job *job) {
    rdd_table_column *columns = ARENA_ARRAY(text->arena, rdd_table_column, declared.count),
                     *next = columns;
    if (declared.count > MAX_COLUMNS)
        return refuse(text, (struct span){0}, "a table may have at most %d columns", MAX_COLUMNS);
    syntax_each (column, declared) {
        if (!column->type)
            return refuse(text, (struct span){0}, "the column %s needs a type", column->name);
        *next++ = (rdd_table_column){column->name, column->type};
    }
    job->field_count = declared.count;
    job->infers = false;
    if (!job->format.separator) job->format.separator = ',';
    return columns;
}

const struct relation *csv_relation(struct analysis *analysis, rdd_context *context,
                                    const struct csv_options *options) {
    const struct sql_text *text = &analysis->text;
    struct file_table *source = ARENA_ARRAY(text->arena, struct file_table, 1);
    *source = (struct file_table){context,
                                  pinned_path(text->arena, options->path, text->error),
                                  NULL,
                                  NULL,
                                  options->partitions,
                                  PTHREAD_MUTEX_INITIALIZER,
                                  {.job = {options->format, .infers = options->infers}}};
    workspace_own(analysis->workspace, source_fini, source);
    struct survey *survey = &source->survey;
    if (!source->path || !file_set_list(options->path, &survey->files, text->error)) return NULL;

    rdd_table_column *columns =
        csv_read_head(text->arena, files_of(survey), &survey->job, text->error);
    if (!error_is_set(text->error) && options->columns.count)
        columns = declared_columns(text, options->columns, &survey->job);
    if (!columns || error_is_set(text->error))
        return refuse(text, (struct span){0},
                      "%s has no rows to tell its columns from; give them in the option schema",
                      source->path);
    if (!run_survey(source, survey, columns, text->error)) return NULL;

    source->name = arena_format(text->arena, "csv %s", source->path);
    source->columns = columns;
    digest identity = DIGEST_WITH(path_digest(source->path), survey->job.format);
    struct plan sketch = {PLAN_FILES, DIGEST_WITH(identity, survey->job.header_digest), columns,
                          survey->job.field_count, .files = source};
    return relation_new(analysis, plan_source(text->arena, sketch), NULL);
}

bool file_table_refresh(struct file_table *source, struct error *error) {
    pthread_mutex_lock(&source->lock);
    struct survey fresh = {.job = source->survey.job};
    pthread_mutex_unlock(&source->lock);
    fresh.job.infers = false;
    bool done = file_set_list(source->path, &fresh.files, error);
    if (done && fresh.job.format.header && !fresh.job.header_digest) { /* it was empty till now */
        struct arena arena = {0};
        struct csv_job head = fresh.job;
        csv_read_head(&arena, files_of(&fresh), &head, error);
        fresh.job.header_digest = head.header_digest;
        arena_fini(&arena);
    }
    done = done && !error_is_set(error) && run_survey(source, &fresh, NULL, error);
    pthread_mutex_lock(&source->lock);
    survey_fini(done ? &source->survey : &fresh);
    if (done) source->survey = fresh;
    pthread_mutex_unlock(&source->lock);
    return done;
}

const char *file_table_name(const struct file_table *table) { return table->name; }

struct file_table_size file_table_size(struct file_table *table) {
    pthread_mutex_lock(&table->lock);
    struct file_table_size size = {table->survey.lines, files_of(&table->survey)->bytes};
    pthread_mutex_unlock(&table->lock);
    return size;
}

rdd *file_table_scan(struct file_table *table, const uint32_t *columns, uint32_t column_count,
                     RDD__UNUSED const struct column_bounds *bounds,
                     RDD__UNUSED uint32_t bounds_count) {
    struct csv_column *wanted = xcalloc(column_count + 1, sizeof *wanted);
    rdd_type *types = xcalloc(column_count + 1, sizeof *types);
    for (uint32_t i = 0; i < column_count; i++)
        wanted[i] = (struct csv_column){columns[i], table->columns[columns[i]].type};
    for (uint32_t i = 0; i <= column_count; i++) types[i] = *column_type(wanted[i].type);
    pthread_mutex_lock(&table->lock);
    rdd *made = survey_rdd(table->context, &table->survey, csv_read_step, wanted,
                           (struct schema){types, MAX(column_count, 1)});
    pthread_mutex_unlock(&table->lock);
    free(wanted);
    free(types);
    return made;
}

bool csv_write(rdd *rows, const struct relation *relation, const char *folder,
               const struct csv_options *options, struct error *error) {
    uint32_t count = relation->plan->column_count;
    struct buffer env = {0}, header = {0};
    buffer_append(&env, &(struct csv_job){options->format, .column_count = count},
                  sizeof(struct csv_job));
    for (uint32_t i = 0; i < count; i++) {
        buffer_append(&env, &(struct csv_column){i, relation->plan->columns[i].type},
                      sizeof(struct csv_column));
        if (options->format.header)
            csv_append(&header, &options->format, rdd_string(relation->fields[i].name), i, count);
    }
    rdd *lines = make_map(rows, "write_csv", rdd_with(csv_format_step, env.data, env.size),
                          (struct schema){RDD_TYPE(bytes), 1}, (struct map_parameters){0});
    struct text_output output = {"write_csv", buffer_bytes(&header), ".csv", options->gzip};
    bool saved = save_text(lines, folder, &output, error);
    rdd_release(lines);
    buffer_fini(&env);
    buffer_fini(&header);
    return saved;
}
