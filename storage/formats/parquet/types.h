/* How Parquet's flat types become SQL's, as docs/parquet.md lists them. Any thread. */
#ifndef STORAGE_FORMATS_PARQUET_TYPES_H
#define STORAGE_FORMATS_PARQUET_TYPES_H

#include "runtime/data/value.h"
#include "storage/formats/parquet/metadata.h"

enum parquet_meaning {
    MEANS_PLAIN, /* what its physical type says */
    MEANS_UNSIGNED,
    MEANS_DECIMAL,
    MEANS_DATE,
    MEANS_TIME,
    MEANS_TIMESTAMP,
    MEANS_FLOAT16,
    MEANS_UUID
};

struct parquet_type {
    rdd_sql_type sql;
    enum physical_type physical;
    uint32_t width; /* of a stored value, with a byte for a BOOLEAN; 0 for BYTE_ARRAY */
    enum parquet_meaning meaning;
    int64_t ticks_per_second; /* of a time or timestamp */
    bool ordered;             /* its statistics follow SQL's order */
};

/* For a leaf of the schema. False if its annotation does not suit its physical type, or it is a
 * decimal of more than 38 digits. */
bool parquet_type_of(const struct schema_element *element, struct parquet_type *type);
/* The reverse, for writing. */
struct schema_element parquet_element_for(rdd_table_column column);

/* Whether a file's column of type `from` can be read as `to`. */
bool parquet_type_widens(rdd_sql_type from, rdd_sql_type to);

/* The memory of converted values. A zeroed one is empty. */
struct converted {
    struct buffer data, offsets, widened;
};

/* Turns `count` stored values into a column of the SQL type `to`, which may borrow from them. False
 * if a value is outside that type's range. */
bool parquet_convert(const struct parquet_type *type, rdd_sql_type to, rdd_column *values,
                     uint32_t count, struct converted *memory);
void converted_fini(struct converted *memory);

#endif
