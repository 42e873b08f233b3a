/* The public calls that move a table to and from an Arrow stream. A stream belongs to one thread at
 * a time. */
#include "storage/formats/arrow.h"

#include "driver/api/transformations.h"
#include "driver/sql/catalog.h"
#include "runtime/data/value.h"

#include <errno.h>

/* What the driver aims to hold at a time of a table that it exports. */
#define EXPORT_BYTES (128 * MIB)
/* Arrow's offsets are signed 32-bit numbers. */
#define MAX_ARRAY_BYTES ((size_t)INT32_MAX)
/* An imported table is parallelized in pieces of this size, so that it is never held twice. */
#define IMPORT_BYTES (256 * MIB)

/* ---- Export ---- */

struct exporter {
    rdd *source;
    struct arena arena;
    rdd_table_column *columns;
    uint32_t next_partition;
    uint32_t partitions_per_job;
    struct builder rows; /* of the last job */
    uint32_t rows_given;
    struct error error;
};

static int export_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    const struct exporter *exporter = stream->private_data;
    arrow_export_schema(exporter->columns, exporter->source->schema.count, schema);
    return 0;
}

/* The first job runs one partition. Each later one runs as many as should fit, judging by the last.
 */
static bool run_next_job(struct exporter *exporter) {
    rdd *source = exporter->source;
    uint32_t count =
        MIN(exporter->partitions_per_job, source->partitions - exporter->next_partition);
    struct job_request request = {"to_arrow", .first_partition = exporter->next_partition,
                                  .partition_count = count};
    builder_clear(&exporter->rows);
    exporter->rows_given = 0;
    if (!action_run(source, request, &exporter->rows, &exporter->error)) return false;
    exporter->next_partition += count;
    size_t fitting = EXPORT_BYTES / (builder_bytes(&exporter->rows) / count + 1);
    exporter->partitions_per_job =
        (uint32_t)MAX(1, MIN(fitting, source->context->capacity.threads));
    return true;
}

static int export_next(struct ArrowArrayStream *stream, struct ArrowArray *array) {
    struct exporter *exporter = stream->private_data;
    *array = (struct ArrowArray){0};
    if (error_is_set(&exporter->error)) return EIO;
    while (exporter->rows_given == exporter->rows.out.count) {
        if (exporter->next_partition == exporter->source->partitions) return 0;
        if (!run_next_job(exporter)) return EIO;
    }
    const rdd_batch *rows = builder_batch(&exporter->rows);
    struct batch_view part = {0};
    uint32_t count = rows->count - exporter->rows_given;
    while (batch_bytes(batch_view_slice(&part, rows, exporter->rows_given, count)) >
               MAX_ARRAY_BYTES &&
           count > 1)
        count /= 2;
    arrow_export_batch(exporter->columns, &part.batch, array);
    exporter->rows_given += count;
    batch_view_fini(&part);
    return 0;
}

static const char *export_error(struct ArrowArrayStream *stream) {
    const struct exporter *exporter = stream->private_data;
    return error_is_set(&exporter->error) ? exporter->error.message : NULL;
}

static void export_release(struct ArrowArrayStream *stream) {
    struct exporter *exporter = stream->private_data;
    builder_fini(&exporter->rows);
    handle_release(exporter->source);
    arena_fini(&exporter->arena);
    free(exporter);
    stream->release = NULL;
}

bool rdd_table_to_arrow(rdd_table *table, struct ArrowArrayStream *stream) {
    *stream = (struct ArrowArrayStream){0};
    rdd *source = rdd_table_to_rdd(table);
    if (source->error) {
        context_fail(source->context, "%s", source->error);
        handle_release(source);
        return false;
    }
    uint32_t count;
    const rdd_table_column *columns = rdd_table_schema(table, &count);
    struct exporter *exporter = xmalloc(sizeof *exporter);
    *exporter = (struct exporter){.source = source, .partitions_per_job = 1};
    exporter->columns = ARENA_ARRAY(&exporter->arena, rdd_table_column, count);
    for (uint32_t i = 0; i < count; i++)
        exporter->columns[i] = (rdd_table_column){
            arena_format(&exporter->arena, "%s", columns[i].name), columns[i].type};
    builder_init(&exporter->rows, source->schema, NULL);
    *stream = (struct ArrowArrayStream){export_schema, export_next, export_error, export_release,
                                        exporter};
    return true;
}

/* ---- Import ---- */

struct importer {
    struct ArrowArrayStream *stream;
    struct ArrowSchema schema;
    ARRAY(rdd_type) types;
    struct buffer names; /* as SQL, each in backquotes */
    ARRAY(rdd *) pieces;
    struct error error;
};

static bool stream_failed(struct importer *importer, int code) {
    const char *reason = importer->stream->get_last_error(importer->stream);
    return fail(&importer->error, "the stream failed: %s", reason ? reason : strerror(code));
}

static void append_name(struct buffer *to, const char *name, int64_t index) {
    buffer_printf(to, index ? ", `" : "`");
    if (!name || !*name) buffer_printf(to, "_c%lld", (long long)index);
    for (; name && *name; name++) buffer_printf(to, "%s%c", *name == '`' ? "`" : "", *name);
    buffer_printf(to, "`");
}

static bool import_schema(struct importer *importer) {
    if (!importer->stream || !importer->stream->release)
        return fail(&importer->error, "the stream has been released");
    struct ArrowSchema *schema = &importer->schema;
    int code = importer->stream->get_schema(importer->stream, schema);
    if (code) {
        schema->release = NULL;
        return stream_failed(importer, code);
    }
    if (strcmp(schema->format, "+s") != 0 || schema->n_children < 1 ||
        schema->n_children > MAX_COLUMNS)
        return fail(&importer->error, "the stream must be of record batches, with 1 to %d columns",
                    MAX_COLUMNS);
    for (int64_t i = 0; i < schema->n_children; i++) {
        rdd_sql_type type;
        if (!arrow_field_type(schema->children[i], &type, &importer->error)) return false;
        array_push(&importer->types, *column_type(type));
        append_name(&importer->names, schema->children[i]->name, i);
        /* Without its type, an RDD's column of days would be taken for numbers. */
        if (type == RDD_DATE) buffer_printf(&importer->names, " DATE");
    }
    return true;
}

static void add_piece(struct importer *importer, rdd_context *context, struct builder *rows) {
    array_push(&importer->pieces, make_parallel(context, builder_batch(rows), rows->schema, 0));
    builder_clear(rows);
}

/* One array may hold a whole table, so it is imported in slices. */
static bool import_array(struct importer *importer, rdd_context *context,
                         const struct ArrowArray *array, struct builder *rows) {
    for (int64_t first = 0; first < array->length; first += 8 * BATCH_ROWS) {
        struct ArrowArray slice = *array;
        slice.offset += first;
        slice.length = MIN(array->length - first, 8 * BATCH_ROWS);
        if (!arrow_import_batch(&importer->schema, &slice, rows, &importer->error)) return false;
        if (builder_bytes(rows) >= IMPORT_BYTES) add_piece(importer, context, rows);
    }
    return true;
}

static bool import_arrays(struct importer *importer, rdd_context *context) {
    struct builder rows;
    builder_init(&rows, (struct schema){importer->types.items, (uint32_t)importer->types.count},
                 NULL);
    bool imported = true;
    for (struct ArrowArray array; imported;) {
        int code = importer->stream->get_next(importer->stream, &array);
        if (code) imported = stream_failed(importer, code);
        if (code || !array.release) break;
        imported = import_array(importer, context, &array, &rows);
        array.release(&array);
    }
    if (imported && (rows.out.count || !importer->pieces.count))
        add_piece(importer, context, &rows);
    builder_fini(&rows);
    return imported;
}

rdd_table *rdd_table_from_arrow(rdd_session *session, struct ArrowArrayStream *stream) {
    rdd_context *context = session->catalog->context;
    struct importer importer = {.stream = stream};
    rdd *rows = import_schema(&importer) && import_arrays(&importer, context)
                    ? rdd_union_all(context, importer.pieces.items, (uint32_t)importer.pieces.count)
                    : handle_error(context, "from_arrow: %s", importer.error.message);
    rdd_table *table =
        rdd_table_from_rdd(session, rows, importer.names.size ? importer.names.data : "c");
    handle_release(rows);
    array_each (piece, &importer.pieces) handle_release(*piece);
    array_fini(&importer.pieces);
    array_fini(&importer.types);
    buffer_fini(&importer.names);
    if (importer.schema.release) importer.schema.release(&importer.schema);
    if (stream && stream->release) stream->release(stream);
    return table;
}
