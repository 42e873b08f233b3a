/* Scanning a Parquet file: which row groups to read, and their wanted columns side by side. */
#include "storage/formats/parquet/column_reader.h"
#include "storage/formats/parquet/parquet.h"

#include <math.h>
#include <strings.h>

struct parquet_scan {
    struct file_scan *scan;
    struct arena arena;
    struct parquet_footer footer;
    struct page_codecs codecs;
    struct column_reader *readers; /* one for each column of the batches */
    struct batch_view view;
};

bool parquet_describe(struct file_reader *reader, struct arena *arena,
                      struct file_description *description) {
    struct arena scratch = {0};
    struct parquet_footer footer;
    bool described = parquet_footer_read(reader, &scratch, &footer);
    if (described) {
        rdd_table_column *columns = ARENA_ARRAY(arena, rdd_table_column, footer.column_count);
        *description = (struct file_description){columns, .column_count = footer.column_count};
        uint64_t row_bytes = 0, page_bytes = 0;
        for (uint32_t i = 0; i < footer.column_count; i++) {
            const char *name = footer.columns[i].name;
            rdd_sql_type type = footer.columns[i].type.sql;
            columns[i] = (rdd_table_column){arena_copy(arena, name, strlen(name)), type};
            row_bytes += type == RDD_STRING ? 16 : column_type(type)->size;
        }
        for (size_t i = 0; i < footer.metadata.row_groups.count; i++) {
            description->rows += (uint64_t)footer.metadata.row_groups.items[i].num_rows;
            page_bytes += (uint64_t)footer.metadata.row_groups.items[i].total_byte_size;
        }
        /* Pages understate a column with a dictionary, and the guess one of long strings. */
        description->bytes = MAX(page_bytes, description->rows * row_bytes);
    }
    arena_fini(&scratch);
    return described;
}

/* The files of a table may order their columns differently, so each is found by its name. A column
 * that this file lacks gives NULL. */
static bool find_column(struct parquet_scan *parquet, uint32_t index,
                        const struct parquet_column **found) {
    rdd_table_column wanted = parquet->scan->table.columns[index];
    const struct parquet_footer *footer = &parquet->footer;
    const struct parquet_column *column = NULL;
    for (uint32_t i = 0; i < footer->column_count; i++) {
        const struct parquet_column *next = &footer->columns[(index + i) % footer->column_count];
        if (strcasecmp(next->name, wanted.name) != 0) continue;
        column = next;
        if (strcmp(next->name, wanted.name) == 0) break;
    }
    *found = column;
    struct file_reader *reader = &parquet->scan->reader;
    if (!column) return true;
    if (column->problem) return file_refuse(reader, "column %s %s", column->name, column->problem);
    return parquet_type_widens(column->type.sql, wanted.type) ||
           file_refuse(reader,
                       "column %s is %s here, but %s in the table; declare the table's columns, "
                       "or read files of different types apart",
                       column->name, rdd_sql_type_name(column->type.sql),
                       rdd_sql_type_name(wanted.type));
}

/* NULL if the statistic is not usable. The value may borrow from `memory`. */
static rdd_value statistic_value(const struct parquet_type *type, rdd_sql_type to, rdd_bytes stored,
                                 struct converted *memory) {
    const uint32_t offsets[] = {0, (uint32_t)stored.size};
    rdd_column column = {.data = stored.data, .width = type->width};
    if (!type->width) column = (rdd_column){stored.data, offsets, .ends = offsets + 1};
    if ((type->width && stored.size != type->width) ||
        !parquet_convert(type, to, &column, 1, memory))
        return rdd_null();
    if (to == RDD_BOOLEAN) return rdd_bool(stored.data[0] & 1);
    rdd_value value = value_in(&column, 0, to);
    return to == RDD_DOUBLE && isnan(value.real) ? rdd_null() : value;
}

static bool may_match(const struct parquet_column *column, rdd_sql_type type,
                      const struct row_group *group, const struct column_bounds *bounds) {
    if (!column || column->type.sql == RDD_VOID) return false;
    const struct parquet_type *stored = &column->type;
    const struct parquet_statistics *known =
        &group->columns.items[column->leaf].meta_data.statistics;
    if (known->present & HAS_NULL_COUNT && known->null_count == group->num_rows) return false;
    bool newer = known->present & (HAS_MIN_VALUE | HAS_MAX_VALUE);
    bool compared_as_signed =
        stored->physical < PHYSICAL_BYTE_ARRAY && stored->meaning != MEANS_UNSIGNED;
    if (!stored->ordered || (!newer && !compared_as_signed)) return true;
    /* Writers leave NaN out of the statistics, and to SQL it is the greatest number. */
    bool may_have_nan =
        stored->sql == RDD_DOUBLE && (!(known->present & HAS_NAN_COUNT) || known->nan_count);
    struct converted low_memory = {0}, high_memory = {0};
    rdd_value low = {0}, high = {0};
    if (known->present & (newer ? HAS_MIN_VALUE : HAS_MIN))
        low = statistic_value(stored, type, newer ? known->min_value : known->min, &low_memory);
    if (known->present & (newer ? HAS_MAX_VALUE : HAS_MAX) && !may_have_nan)
        high = statistic_value(stored, type, newer ? known->max_value : known->max, &high_memory);
    bool overlaps = bounds_overlap(bounds, low, high);
    converted_fini(&low_memory);
    converted_fini(&high_memory);
    return overlaps;
}

static bool is_excluded(struct parquet_scan *parquet, const struct row_group *group,
                        bool *excluded) {
    const struct table_scan *table = &parquet->scan->table;
    *excluded = false;
    for (uint32_t i = 0; i < table->bounds_count && !*excluded; i++) {
        const struct column_bounds *bounds = &table->bounds[i];
        const struct parquet_column *column;
        if (!find_column(parquet, bounds->column, &column)) return false;
        *excluded = !may_match(column, table->columns[bounds->column].type, group, bounds);
    }
    return true;
}

/* A row group belongs to the range that holds its middle. */
static bool is_in_range(const struct file_scan *scan, const struct row_group *group) {
    uint64_t size = 0;
    for (size_t i = 0; i < group->columns.count; i++)
        size += (uint64_t)group->columns.items[i].meta_data.total_compressed_size;
    uint64_t middle = chunk_offset(&group->columns.items[0].meta_data) + size / 2;
    middle = MIN(middle, scan->reader.file.size - 1);
    return middle >= scan->range.start && middle < scan->range.end;
}

/* A batch ends where any column's page does, so that strings need not be copied out of pages. */
static bool read_row_group(struct parquet_scan *parquet, const struct row_group *group,
                           struct sink *sink) {
    uint32_t width = parquet->scan->schema.count;
    for (uint32_t i = 0; i < width; i++)
        if (!column_reader_start(&parquet->readers[i], group)) return false;
    for (uint64_t left = (uint64_t)group->num_rows; left > 0;) {
        uint32_t count = (uint32_t)MIN(left, BATCH_ROWS);
        for (uint32_t i = 0; i < width; i++) {
            if (!column_reader_fill(&parquet->readers[i])) return false;
            count = (uint32_t)MIN(count, parquet->readers[i].rows);
        }
        rdd_column *columns = batch_view_reset(&parquet->view, count, width);
        for (uint32_t i = 0; i < width; i++)
            if (!column_reader_next(&parquet->readers[i], count, &columns[i])) return false;
        if (!sink->push(sink, &parquet->view.batch)) return false;
        left -= count;
    }
    return true;
}

static bool read_row_groups(struct parquet_scan *parquet, struct sink *sink) {
    struct file_scan *scan = parquet->scan;
    if (!parquet_footer_read(&scan->reader, &parquet->arena, &parquet->footer)) return false;
    for (uint32_t i = 0; i < scan->schema.count; i++) {
        uint32_t index = scan->table.wanted[i];
        struct column_reader *reader = &parquet->readers[i];
        *reader = (struct column_reader){&scan->reader, &parquet->codecs,
                                         .type = scan->table.columns[index].type};
        if (!find_column(parquet, index, &reader->column)) return false;
    }
    for (size_t i = 0; i < parquet->footer.metadata.row_groups.count; i++) {
        const struct row_group *group = &parquet->footer.metadata.row_groups.items[i];
        if (group->num_rows == 0 || !is_in_range(scan, group)) continue;
        bool excluded;
        if (!is_excluded(parquet, group, &excluded)) return false;
        if (!excluded && !read_row_group(parquet, group, sink)) return false;
    }
    return true;
}

bool parquet_read(struct file_scan *scan, struct sink *sink) {
    struct parquet_scan parquet = {.scan = scan};
    parquet.readers = ARENA_ARRAY(&parquet.arena, struct column_reader, scan->schema.count);
    bool complete = read_row_groups(&parquet, sink);
    for (uint32_t i = 0; i < scan->schema.count; i++) column_reader_fini(&parquet.readers[i]);
    batch_view_fini(&parquet.view);
    page_codecs_fini(&parquet.codecs);
    arena_fini(&parquet.arena);
    return complete;
}
