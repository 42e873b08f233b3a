#include "storage/formats/parquet/metadata.h"

#define REQUIRED THRIFT_REQUIRED
#define OPTIONAL THRIFT_OPTIONAL
#define LIST THRIFT_LIST
#define SCALAR(id, flags, kind, tag, name) \
    {id, THRIFT_##kind, flags, offsetof(struct tag, name), NULL}
#define NESTED(id, flags, type, tag, name) \
    {id, THRIFT_STRUCT, flags, offsetof(struct tag, name), &type}
/* A field of which only the presence matters. */
#define MARKER(id) {id, THRIFT_STRUCT, OPTIONAL, 0, NULL}
#define DESCRIBE(name, tag, ...)                           \
    const struct thrift_struct name = {sizeof(struct tag), \
                                       (const struct thrift_field[]){__VA_ARGS__, {0}}}

/* clang-format off */
static DESCRIBE(TIME_UNIT, thrift_choice,
    MARKER(1),
    MARKER(2),
    MARKER(3));

static DESCRIBE(COLUMN_ORDER, thrift_choice,
    MARKER(1));

static DESCRIBE(DECIMAL_TYPE, decimal_type,
    SCALAR(1, REQUIRED, I32, decimal_type, scale),
    SCALAR(2, REQUIRED, I32, decimal_type, precision));

static DESCRIBE(TIME_TYPE, time_type,
    SCALAR(1, REQUIRED, BOOL, time_type, is_adjusted_to_utc),
    NESTED(2, REQUIRED, TIME_UNIT, time_type, unit));

static DESCRIBE(INT_TYPE, int_type,
    SCALAR(1, REQUIRED, I8, int_type, bit_width),
    SCALAR(2, REQUIRED, BOOL, int_type, is_signed));

static DESCRIBE(LOGICAL_TYPE, logical_type,
    MARKER(1),
    NESTED(5, OPTIONAL, DECIMAL_TYPE, logical_type, decimal),
    MARKER(6),
    NESTED(7, OPTIONAL, TIME_TYPE, logical_type, time),
    NESTED(8, OPTIONAL, TIME_TYPE, logical_type, timestamp),
    NESTED(10, OPTIONAL, INT_TYPE, logical_type, integer),
    MARKER(11),
    MARKER(14),
    MARKER(15));

static DESCRIBE(SCHEMA_ELEMENT, schema_element,
    SCALAR(1, OPTIONAL, I32, schema_element, type),
    SCALAR(2, OPTIONAL, I32, schema_element, type_length),
    SCALAR(3, OPTIONAL, I32, schema_element, repetition_type),
    SCALAR(4, REQUIRED, BINARY, schema_element, name),
    SCALAR(5, OPTIONAL, I32, schema_element, num_children),
    SCALAR(6, OPTIONAL, I32, schema_element, converted_type),
    SCALAR(7, OPTIONAL, I32, schema_element, scale),
    SCALAR(8, OPTIONAL, I32, schema_element, precision),
    NESTED(10, OPTIONAL, LOGICAL_TYPE, schema_element, logical_type));

static DESCRIBE(STATISTICS, parquet_statistics,
    SCALAR(1, OPTIONAL, BINARY, parquet_statistics, max),
    SCALAR(2, OPTIONAL, BINARY, parquet_statistics, min),
    SCALAR(3, OPTIONAL, I64, parquet_statistics, null_count),
    SCALAR(5, OPTIONAL, BINARY, parquet_statistics, max_value),
    SCALAR(6, OPTIONAL, BINARY, parquet_statistics, min_value),
    SCALAR(9, OPTIONAL, I64, parquet_statistics, nan_count));

static DESCRIBE(COLUMN_METADATA, column_metadata,
    SCALAR(1, REQUIRED, I32, column_metadata, type),
    SCALAR(2, REQUIRED | LIST, I32, column_metadata, encodings),
    SCALAR(3, REQUIRED | LIST, BINARY, column_metadata, path_in_schema),
    SCALAR(4, REQUIRED, I32, column_metadata, codec),
    SCALAR(5, REQUIRED, I64, column_metadata, num_values),
    SCALAR(6, REQUIRED, I64, column_metadata, total_uncompressed_size),
    SCALAR(7, REQUIRED, I64, column_metadata, total_compressed_size),
    SCALAR(9, REQUIRED, I64, column_metadata, data_page_offset),
    SCALAR(11, OPTIONAL, I64, column_metadata, dictionary_page_offset),
    NESTED(12, OPTIONAL, STATISTICS, column_metadata, statistics));

static DESCRIBE(COLUMN_CHUNK, column_chunk,
    SCALAR(1, OPTIONAL, BINARY, column_chunk, file_path),
    SCALAR(2, OPTIONAL, I64, column_chunk, file_offset),
    NESTED(3, OPTIONAL, COLUMN_METADATA, column_chunk, meta_data),
    MARKER(8));

static DESCRIBE(ROW_GROUP, row_group,
    NESTED(1, REQUIRED | LIST, COLUMN_CHUNK, row_group, columns),
    SCALAR(2, REQUIRED, I64, row_group, total_byte_size),
    SCALAR(3, REQUIRED, I64, row_group, num_rows));

DESCRIBE(FILE_METADATA, file_metadata,
    SCALAR(1, REQUIRED, I32, file_metadata, version),
    NESTED(2, REQUIRED | LIST, SCHEMA_ELEMENT, file_metadata, schema),
    SCALAR(3, REQUIRED, I64, file_metadata, num_rows),
    NESTED(4, REQUIRED | LIST, ROW_GROUP, file_metadata, row_groups),
    SCALAR(6, OPTIONAL, BINARY, file_metadata, created_by),
    NESTED(7, OPTIONAL | LIST, COLUMN_ORDER, file_metadata, column_orders));

static DESCRIBE(DATA_PAGE, page_contents,
    SCALAR(1, REQUIRED, I32, page_contents, num_values),
    SCALAR(2, REQUIRED, I32, page_contents, encoding),
    SCALAR(3, REQUIRED, I32, page_contents, definition_level_encoding),
    SCALAR(4, REQUIRED, I32, page_contents, repetition_level_encoding));

static DESCRIBE(DICTIONARY_PAGE, page_contents,
    SCALAR(1, REQUIRED, I32, page_contents, num_values),
    SCALAR(2, REQUIRED, I32, page_contents, encoding));

static DESCRIBE(DATA_PAGE_V2, page_contents,
    SCALAR(1, REQUIRED, I32, page_contents, num_values),
    SCALAR(4, REQUIRED, I32, page_contents, encoding),
    SCALAR(5, REQUIRED, I32, page_contents, definition_levels_byte_length),
    SCALAR(6, REQUIRED, I32, page_contents, repetition_levels_byte_length),
    SCALAR(7, OPTIONAL, BOOL, page_contents, is_compressed));

DESCRIBE(PAGE_HEADER, page_header,
    SCALAR(1, REQUIRED, I32, page_header, type),
    SCALAR(2, REQUIRED, I32, page_header, uncompressed_page_size),
    SCALAR(3, REQUIRED, I32, page_header, compressed_page_size),
    SCALAR(4, OPTIONAL, I32, page_header, crc),
    NESTED(5, OPTIONAL, DATA_PAGE, page_header, data),
    NESTED(7, OPTIONAL, DICTIONARY_PAGE, page_header, dictionary),
    NESTED(8, OPTIONAL, DATA_PAGE_V2, page_header, data_v2));
/* clang-format on */
