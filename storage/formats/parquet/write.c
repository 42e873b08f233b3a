/* Writing a Parquet file: row groups as large as memory allows, and then the footer. */
#include "storage/formats/parquet/column_writer.h"
#include "storage/formats/parquet/parquet.h"

#include <rdd.h>

/* A row group is the unit that readers share out and skip, so it is kept modest. */
enum { ROW_GROUP_ROWS = 256 * 1024 };
#define ROW_GROUP_BYTES (64 * MIB)

static const char *const CODEC_NAMES[] = {"snappy", "zstd", "gzip", "lz4", "none", NULL};
static const enum parquet_codec CODECS[] = {PARQUET_SNAPPY, PARQUET_ZSTD, PARQUET_GZIP,
                                            PARQUET_LZ4_RAW, PARQUET_UNCOMPRESSED};

struct parquet_writer {
    struct arena arena;
    struct page_compressor compressor;
    struct schema_element *schema; /* the root, and then the columns */
    struct column_writer *columns;
    ARRAY(struct row_group) row_groups;
    int64_t rows, group_rows;
    size_t group_bytes; /* at which a row group ends */
};

static bool parquet_write_begin(struct file_output *output) {
    uint32_t count = output->schema.count;
    struct parquet_writer *writer = output->state = xcalloc(1, sizeof *writer);
    writer->compressor.codec = CODECS[output->codec];
    /* Buffers grow by doubling, and a finished row group is copied once more. */
    writer->group_bytes = MIN(ROW_GROUP_BYTES, output->working_memory / 3);
    size_t page_bytes = MIN(MIB, MAX(writer->group_bytes / 2 / MAX(count, 1), 4 * KIB));
    writer->schema = ARENA_ARRAY(&writer->arena, struct schema_element, count + 1);
    writer->columns = ARENA_ARRAY(&writer->arena, struct column_writer, count);
    writer->schema[0] = (struct schema_element){HAS_NUM_CHILDREN, .name = rdd_text("schema"),
                                                .num_children = count};
    for (uint32_t i = 0; i < count; i++) {
        writer->schema[i + 1] = parquet_element_for(output->columns[i]);
        writer->columns[i] = column_writer(&writer->compressor, &writer->schema[i + 1], page_bytes);
    }
    buffer_append(&output->pending, PARQUET_MAGIC, PARQUET_MAGIC_SIZE);
    return true;
}

static void end_row_group(struct file_output *output) {
    struct parquet_writer *writer = output->state;
    if (writer->group_rows == 0) return;
    uint32_t count = output->schema.count;
    struct row_group group = {
        .columns = {ARENA_ARRAY(&writer->arena, struct column_chunk, count), count},
        .num_rows = writer->group_rows};
    for (uint32_t i = 0; i < count; i++) {
        struct column_chunk *chunk = &group.columns.items[i];
        chunk->present = HAS_FILE_OFFSET | HAS_META_DATA;
        chunk->meta_data = column_writer_finish(&writer->columns[i], &output->pending,
                                                output->drained, &writer->arena);
        chunk->meta_data.path_in_schema.items = &writer->schema[i + 1].name;
        chunk->meta_data.path_in_schema.count = 1;
        group.total_byte_size += chunk->meta_data.total_uncompressed_size;
    }
    array_push(&writer->row_groups, group);
    writer->rows += writer->group_rows;
    writer->group_rows = 0;
}

static bool parquet_write(struct file_output *output, const rdd_batch *batch) {
    struct parquet_writer *writer = output->state;
    size_t bytes = 0;
    for (uint32_t i = 0; i < output->schema.count; i++) {
        column_writer_add(&writer->columns[i], &batch->columns[i], batch->count);
        bytes += column_writer_bytes(&writer->columns[i]);
    }
    writer->group_rows += batch->count;
    if (writer->group_rows >= ROW_GROUP_ROWS || bytes >= writer->group_bytes) end_row_group(output);
    return true;
}

static void write_footer(struct file_output *output) {
    struct parquet_writer *writer = output->state;
    uint32_t count = output->schema.count;
    struct file_metadata metadata = {
        .present = HAS_CREATED_BY | HAS_COLUMN_ORDERS,
        .version = 1,
        .schema = {writer->schema, count + 1},
        .num_rows = writer->rows,
        .row_groups = {writer->row_groups.items, writer->row_groups.count},
        /* Spark's reader trusts statistics only from a writer named in this form. */
        .created_by = rdd_text("librdd version " RDD_VERSION " (build release)"),
        .column_orders = {ARENA_ARRAY(&writer->arena, struct thrift_choice, count), count}};
    for (uint32_t i = 0; i < count; i++) metadata.column_orders.items[i].present = HAS_TYPE_ORDER;
    size_t start = output->pending.size;
    thrift_write(&output->pending, &FILE_METADATA, &metadata);
    write_u32(&output->pending, (uint32_t)(output->pending.size - start));
    buffer_append(&output->pending, PARQUET_MAGIC, PARQUET_MAGIC_SIZE);
}

static bool parquet_write_end(struct file_output *output, bool complete) {
    struct parquet_writer *writer = output->state;
    if (complete) {
        end_row_group(output);
        write_footer(output);
    }
    for (uint32_t i = 0; i < output->schema.count; i++) column_writer_fini(&writer->columns[i]);
    page_codecs_fini(&writer->compressor.codecs);
    buffer_fini(&writer->compressor.page);
    buffer_fini(&writer->compressor.compressed);
    array_fini(&writer->row_groups);
    arena_fini(&writer->arena);
    free(writer);
    return complete;
}

const struct file_format parquet_format = {.name = "parquet",
                                           .suffix = ".parquet",
                                           .content = CONTENT_RAW,
                                           .codecs = CODEC_NAMES,
                                           .describe = parquet_describe,
                                           .read = parquet_read,
                                           .write_begin = parquet_write_begin,
                                           .write = parquet_write,
                                           .write_end = parquet_write_end};
