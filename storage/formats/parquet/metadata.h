/* The parts of Parquet's footer and page headers that we read or write. Names and numbers are those
 * of the format's specification, parquet.thrift. Each HAS_ constant is the `present` bit of an
 * optional field. */
#ifndef STORAGE_FORMATS_PARQUET_METADATA_H
#define STORAGE_FORMATS_PARQUET_METADATA_H

#include "storage/formats/parquet/thrift.h"

/* A file is this, its row groups, the footer, the footer's size in 4 bytes, and this again. */
#define PARQUET_MAGIC "PAR1"
enum { PARQUET_MAGIC_SIZE = 4 };

enum physical_type {
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTE_ARRAY,
    PHYSICAL_FIXED_LEN_BYTE_ARRAY
};

enum repetition { REPETITION_REQUIRED, REPETITION_OPTIONAL, REPETITION_REPEATED };

/* The older way to say what a physical type means. */
enum converted_type {
    CONVERTED_UTF8 = 0,
    CONVERTED_DECIMAL = 5,
    CONVERTED_DATE = 6,
    CONVERTED_TIME_MILLIS = 7,
    CONVERTED_TIME_MICROS = 8,
    CONVERTED_TIMESTAMP_MILLIS = 9,
    CONVERTED_TIMESTAMP_MICROS = 10,
    CONVERTED_UINT_8 = 11,
    CONVERTED_UINT_64 = 14,
    CONVERTED_INTERVAL = 21
};

enum parquet_encoding {
    PARQUET_PLAIN = 0,
    PARQUET_PLAIN_DICTIONARY = 2,
    PARQUET_RLE = 3,
    PARQUET_BIT_PACKED = 4,
    PARQUET_DELTA_BINARY_PACKED = 5,
    PARQUET_DELTA_LENGTH_BYTE_ARRAY = 6,
    PARQUET_DELTA_BYTE_ARRAY = 7,
    PARQUET_RLE_DICTIONARY = 8,
    PARQUET_BYTE_STREAM_SPLIT = 9
};

enum parquet_codec {
    PARQUET_UNCOMPRESSED,
    PARQUET_SNAPPY,
    PARQUET_GZIP,
    PARQUET_LZO,
    PARQUET_BROTLI,
    PARQUET_LZ4,
    PARQUET_ZSTD,
    PARQUET_LZ4_RAW
};

enum page_type { PAGE_DATA, PAGE_INDEX, PAGE_DICTIONARY, PAGE_DATA_V2 };

/* A union whose members have no fields, so that `present` says it all. */
struct thrift_choice {
    uint32_t present;
};

enum { HAS_MILLIS = THRIFT_BIT(1), HAS_MICROS = THRIFT_BIT(2), HAS_NANOS = THRIFT_BIT(3) };
enum { HAS_TYPE_ORDER = THRIFT_BIT(1) };

struct decimal_type {
    uint32_t present;
    int64_t scale, precision;
};

struct time_type {
    uint32_t present;
    int64_t is_adjusted_to_utc;
    struct thrift_choice unit;
};

struct int_type {
    uint32_t present;
    int64_t bit_width, is_signed;
};

struct logical_type {
    uint32_t present;
    struct decimal_type decimal;
    struct time_type time, timestamp;
    struct int_type integer;
};

enum {
    HAS_STRING = THRIFT_BIT(1),
    HAS_DECIMAL = THRIFT_BIT(5),
    HAS_DATE = THRIFT_BIT(6),
    HAS_TIME = THRIFT_BIT(7),
    HAS_TIMESTAMP = THRIFT_BIT(8),
    HAS_INTEGER = THRIFT_BIT(10),
    HAS_UNKNOWN = THRIFT_BIT(11),
    HAS_UUID = THRIFT_BIT(14),
    HAS_FLOAT16 = THRIFT_BIT(15)
};

/* The schema is a tree, listed parent first. Its leaves are the columns of each row group. */
struct schema_element {
    uint32_t present;
    int64_t type, type_length, repetition_type;
    rdd_bytes name;
    int64_t num_children, converted_type, scale, precision;
    struct logical_type logical_type;
};

enum {
    HAS_TYPE = THRIFT_BIT(1),
    HAS_TYPE_LENGTH = THRIFT_BIT(2),
    HAS_REPETITION_TYPE = THRIFT_BIT(3),
    HAS_NUM_CHILDREN = THRIFT_BIT(5),
    HAS_CONVERTED_TYPE = THRIFT_BIT(6),
    HAS_SCALE = THRIFT_BIT(7),
    HAS_PRECISION = THRIFT_BIT(8),
    HAS_LOGICAL_TYPE = THRIFT_BIT(10)
};

/* Values are in the plain encoding, without a length. `max` and `min` are older fields, which their
 * writers compared as signed whatever the type. */
struct parquet_statistics {
    uint32_t present;
    rdd_bytes max, min;
    int64_t null_count;
    rdd_bytes max_value, min_value;
    int64_t nan_count;
};

enum {
    HAS_MAX = THRIFT_BIT(1),
    HAS_MIN = THRIFT_BIT(2),
    HAS_NULL_COUNT = THRIFT_BIT(3),
    HAS_MAX_VALUE = THRIFT_BIT(5),
    HAS_MIN_VALUE = THRIFT_BIT(6),
    HAS_NAN_COUNT = THRIFT_BIT(9)
};

struct column_metadata {
    uint32_t present;
    int64_t type;
    THRIFT_LIST_OF(int64_t) encodings;
    THRIFT_LIST_OF(rdd_bytes) path_in_schema;
    int64_t codec, num_values, total_uncompressed_size, total_compressed_size;
    int64_t data_page_offset, dictionary_page_offset;
    struct parquet_statistics statistics;
};

enum { HAS_DICTIONARY_PAGE_OFFSET = THRIFT_BIT(11), HAS_STATISTICS = THRIFT_BIT(12) };

struct column_chunk {
    uint32_t present;
    rdd_bytes file_path;
    int64_t file_offset;
    struct column_metadata meta_data;
};

enum {
    HAS_FILE_OFFSET = THRIFT_BIT(2),
    HAS_META_DATA = THRIFT_BIT(3),
    HAS_CRYPTO_METADATA = THRIFT_BIT(8)
};

struct row_group {
    uint32_t present;
    THRIFT_LIST_OF(struct column_chunk) columns;
    int64_t total_byte_size, num_rows;
};

struct file_metadata {
    uint32_t present;
    int64_t version;
    THRIFT_LIST_OF(struct schema_element) schema;
    int64_t num_rows;
    THRIFT_LIST_OF(struct row_group) row_groups;
    rdd_bytes created_by;
    THRIFT_LIST_OF(struct thrift_choice) column_orders;
};

enum { HAS_CREATED_BY = THRIFT_BIT(6), HAS_COLUMN_ORDERS = THRIFT_BIT(7) };

/* The three kinds of page have different headers, and each fills its own part of this. */
struct page_contents {
    uint32_t present;
    int64_t num_values, encoding;
    int64_t definition_level_encoding, repetition_level_encoding;         /* version 1 */
    int64_t definition_levels_byte_length, repetition_levels_byte_length; /* version 2 */
    int64_t is_compressed;                                                /* version 2 */
};

enum { HAS_IS_COMPRESSED = THRIFT_BIT(7) };

struct page_header {
    uint32_t present;
    int64_t type, uncompressed_page_size, compressed_page_size, crc;
    struct page_contents data, dictionary, data_v2;
};

enum {
    HAS_CRC = THRIFT_BIT(4),
    HAS_DATA = THRIFT_BIT(5),
    HAS_DICTIONARY = THRIFT_BIT(7),
    HAS_DATA_V2 = THRIFT_BIT(8)
};

extern const struct thrift_struct FILE_METADATA, PAGE_HEADER;

#endif
