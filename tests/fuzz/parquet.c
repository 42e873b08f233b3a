/* Reads any bytes as Parquet. Whatever can be read must come back the same after it is written. */
#include "fuzz/files.h"

/* A few bytes can stand for any number of rows. */
enum { MOST_COLUMNS = 16, MOST_BATCHES = 8 };

struct copier {
    struct printer printer;
    struct file_output *output; /* NULL to only print */
    uint32_t batches;
};

static bool copy_batch(struct sink *sink, const rdd_batch *batch) {
    struct copier *copier = (struct copier *)sink;
    if (copier->output && (copier->batches++ == MOST_BATCHES || batch_bytes(batch) > MIB))
        return false;
    if (copier->output) require(parquet_format.write(copier->output, batch));
    return print_batch(sink, batch);
}

static bool scan_file(rdd_bytes bytes, const rdd_table_column *column, struct file_output *output,
                      const struct column_bounds *bounds, struct buffer *text) {
    struct error error = {0};
    struct pinned_file file = file_with(bytes);
    struct file_scan scan = {.range.end = END_OF_FILE,
                             .schema = {column_type(column->type), 1},
                             .table = {column, 1, &(uint32_t){0}, bounds, bounds != NULL}};
    struct copier copier = {{{.push = copy_batch}, scan.schema, text}, output, 0};
    bool ok =
        file_open(&scan.reader, &file, &error) && parquet_format.read(&scan, &copier.printer.sink);
    file_close(&scan.reader);
    return ok;
}

static void check_column(rdd_bytes bytes, const rdd_table_column *column, uint32_t codec) {
    struct buffer first = {0}, second = {0};
    struct file_output output = {.schema = {column_type(column->type), 1},
                                 .columns = column,
                                 .codec = codec,
                                 .working_memory = 32 * KIB};
    require(parquet_format.write_begin(&output));
    scan_file(bytes, column, &output, &(struct column_bounds){0}, &first);
    require(parquet_format.write_end(&output, true));
    require(scan_file(buffer_bytes(&output.pending), column, NULL, NULL, &second));
    require(rdd_equal(buffer_bytes(&first), buffer_bytes(&second)));
    buffer_fini(&first);
    buffer_fini(&second);
    buffer_fini(&output.pending);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rdd_bytes bytes = {(const char *)data, size};
    struct error error = {0};
    struct arena arena = {0};
    struct file_reader reader;
    struct file_description description = {0};
    struct pinned_file file = file_with(bytes);
    bool ok =
        file_open(&reader, &file, &error) && parquet_format.describe(&reader, &arena, &description);
    file_close(&reader);
    require(ok || error_is_set(&error));
    for (uint32_t i = 0; i < MIN(description.column_count, MOST_COLUMNS); i++)
        check_column(bytes, &description.columns[i], (uint32_t)(size + i) % 5);
    arena_fini(&arena);
    return 0;
}
