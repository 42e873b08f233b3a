/* DataFrames and SQL. Part of <rdd.h>; include that instead.
 *
 * An rdd_table is Spark's DataFrame: lazy, immutable, and run as RDDs. Expressions are SQL text. As
 * with RDDs, a call that fails returns a table that carries the error, and the action on it fails.
 * The context owns tables and sessions, and any thread may use them. */
#ifndef RDD_TABLE_H
#define RDD_TABLE_H

#include <stdio.h>

#include "files.h"
#include "functions.h"

RDD__BEGIN

typedef struct rdd_session rdd_session;
typedef struct rdd_table rdd_table;

/* Any value may be NULL. The comments give the type of the column in batches and RDDs. */
typedef enum rdd_sql_type {
    RDD_VOID,      /* boolean_opt; the type of a bare NULL */
    RDD_BOOLEAN,   /* boolean_opt */
    RDD_BIGINT,    /* i64_opt */
    RDD_DOUBLE,    /* f64_opt */
    RDD_STRING,    /* bytes_opt */
    RDD_DATE,      /* i32_opt, days since 1970-01-01 */
    RDD_TIMESTAMP, /* i64_opt, microseconds since 1970-01-01 00:00:00 UTC */
    RDD_DECIMAL,   /* the number times 10^scale: i64_opt up to 18 digits, and i128_opt above */
    RDD__EVERY_TYPE = 0xffffff
} rdd_sql_type;

/* The type of a decimal also holds its precision and scale. rdd_sql_kind leaves them out, so it
 * gives one of the names above for any type. */
#define RDD_DECIMAL_OF(precision, scale) \
    ((rdd_sql_type)(RDD_DECIMAL | (precision) << 8 | (scale) << 16))
RDD__INLINE rdd_sql_type rdd_sql_kind(rdd_sql_type type) { return (rdd_sql_type)(type & 0xff); }
RDD__INLINE int rdd_precision(rdd_sql_type type) { return (int)(type >> 8 & 0xff); }
RDD__INLINE int rdd_scale(rdd_sql_type type) { return (int)(type >> 16 & 0xff); }

/* The record type i128, which is high * 2^64 + low. As a key it has the order of that number. */
typedef struct rdd_i128 {
    int64_t high;
    uint64_t low;
} rdd_i128;
RDD__CONSTANT rdd_field rdd__fields_i128[] = {{"high", &rdd__type_i64, 0, 8},
                                              {"low", &rdd__type_u64, 8, 8}};
RDD__CONSTANT rdd_layout rdd__layout_i128 = {"i128", rdd__fields_i128, 2};
RDD__ELEMENT(i128, RDD_KIND_STRUCT, &rdd__layout_i128)

/* "BIGINT", "DECIMAL(10,2)" and so on. */
RDD_API const char *rdd_sql_type_name(rdd_sql_type type);

typedef struct rdd_decimal_parts {
    double real;       /* the nearest double, which rdd_value's own `real` also gives */
    rdd_i128 unscaled; /* the number times 10^scale */
} rdd_decimal_parts;

typedef struct rdd_value {
    rdd_sql_type type; /* RDD_VOID for NULL */
    union {
        bool boolean;
        int64_t bigint;
        double real;
        rdd_bytes string;
        int32_t date;
        int64_t timestamp;
        rdd_decimal_parts decimal;
    };
} rdd_value;

RDD_API rdd_value rdd_null(void);
RDD_API rdd_value rdd_bool(bool value);
RDD_API rdd_value rdd_bigint(int64_t value);
RDD_API rdd_value rdd_double(double value);
RDD_API rdd_value rdd_timestamp(int64_t microseconds);
/* rdd_decimal(1999, 2) is 19.99. */
RDD_API rdd_value rdd_decimal(int64_t unscaled, int scale);
/* Borrows `text`. It also suits a DATE, TIMESTAMP or DECIMAL column: "2024-02-29", "19.99". */
RDD_API rdd_value rdd_string(const char *text);
/* Writes what CAST(value AS STRING) gives, or "NULL". As snprintf does, it writes at most `size`
 * bytes with a terminator, and returns the whole length. */
RDD_API size_t rdd_format_value(char *to, size_t size, rdd_value value);

/* ---- Sessions ---- */

/* A session has its own temporary views. Global views and caches belong to the context. */
RDD_API rdd_session *rdd_session_new(rdd_context *context);
/* Drops its temporary views. Tables made in it still work. */
RDD_API void rdd_session_free(rdd_session *session);

/* One statement. A query is lazy; any other statement runs now, and gives its few rows, if any. */
RDD_API rdd_table *rdd_sql(rdd_session *session, const char *statement);
/* Runs statements separated by semicolons, up to the first that fails, and discards their rows. */
RDD_API bool rdd_sql_run(rdd_session *session, const char *script);

/* Lets SQL and DataFrame expressions in every session call `fn`, an RDD_MAP that emits one value
 * for each record. Columns of boolean, i64, f64 and bytes need no `signature`. For other types it
 * names each argument and then the result: "start DATE, days, result DATE". If an argument is NULL
 * and its type is not optional, the result is NULL and there is no call. */
RDD_API bool rdd_register_function(rdd_context *context, const char *name, rdd_fn fn,
                                   const char *signature);

/* ---- Sources ---- */

/* `columns` is as "id BIGINT, fruit STRING". Copies `row_count` rows of values, row after row. */
RDD_API rdd_table *rdd_table_from_rows(rdd_session *session, const char *columns,
                                       const rdd_value *values, size_t row_count);
/* One BIGINT column, `id`, as rdd_range. */
RDD_API rdd_table *rdd_table_range(rdd_session *session, int64_t start, int64_t end, int64_t step,
                                   uint32_t partitions);
/* `columns` names the RDD's columns, with types if they are to be cast: "word, seen DATE". Columns
 * may be numbers, booleans and bytes, optional or not. */
RDD_API rdd_table *rdd_table_from_rdd(rdd_session *session, rdd *source, const char *columns);
/* `format` is "csv", "json" or "parquet". `options` is NULL, or as in SQL's OPTIONS: "header
 * 'true', sep ';'". CSV and JSON files are read once now, to check them and find the types. */
RDD_API rdd_table *rdd_table_read(rdd_session *session, const char *format, const char *path,
                                  const char *options);
RDD_API rdd_table *rdd_table_read_csv(rdd_session *session, const char *path, const char *options);

/* ---- Transformations ---- */

/* Expressions may have windows, and subqueries that name the views of the table's session. */

/* "fruit, id + 1 AS next", "*", or "count(*), max(id)". */
RDD_API rdd_table *rdd_table_select(rdd_table *table, const char *expressions);
RDD_API rdd_table *rdd_table_filter(rdd_table *table, const char *condition);
/* Replaces the column of that name, or else adds one. */
RDD_API rdd_table *rdd_table_with_column(rdd_table *table, const char *name,
                                         const char *expression);
/* The keys, then the aggregates: ("fruit", "count(*) AS n, avg(price)"). */
RDD_API rdd_table *rdd_table_group_by(rdd_table *table, const char *keys, const char *aggregates);

typedef enum rdd_join_type {
    RDD_INNER_JOIN,
    RDD_LEFT_JOIN,
    RDD_RIGHT_JOIN,
    RDD_FULL_JOIN,
    RDD_SEMI_JOIN, /* the left rows that have a match */
    RDD_ANTI_JOIN  /* the left rows that have none */
} rdd_join_type;

/* `on` lists columns that both have, as "id, day", or is any condition, as "o.buyer = c.id". NULL
 * stands for all the columns that both have, as in a NATURAL JOIN. */
RDD_API rdd_table *rdd_table_join(rdd_table *left, rdd_table *right, const char *on,
                                  rdd_join_type type);
RDD_API rdd_table *rdd_table_cross_join(rdd_table *left, rdd_table *right);

/* These match columns by position. As in Spark's DataFrames, a union keeps duplicates, and
 * intersect and except do so only in their _all forms. */
RDD_API rdd_table *rdd_table_union(rdd_table *first, rdd_table *second);
RDD_API rdd_table *rdd_table_intersect(rdd_table *first, rdd_table *second);
RDD_API rdd_table *rdd_table_intersect_all(rdd_table *first, rdd_table *second);
RDD_API rdd_table *rdd_table_except(rdd_table *first, rdd_table *second);
RDD_API rdd_table *rdd_table_except_all(rdd_table *first, rdd_table *second);

/* Lets expressions name its columns as `alias.column`. */
RDD_API rdd_table *rdd_table_alias(rdd_table *table, const char *alias);
/* "price DESC NULLS FIRST, fruit". */
RDD_API rdd_table *rdd_table_order_by(rdd_table *table, const char *keys);
RDD_API rdd_table *rdd_table_limit(rdd_table *table, uint64_t count);
/* Leaves out the first `count` rows. */
RDD_API rdd_table *rdd_table_offset(rdd_table *table, uint64_t count);
RDD_API rdd_table *rdd_table_distinct(rdd_table *table);
/* A new handle, with the column types that rdd_sql_type lists. */
RDD_API rdd *rdd_table_to_rdd(rdd_table *table);

/* Gives up the handle. Views, caches and other tables made from it stay. */
RDD_API void rdd_table_release(rdd_table *table);

/* ---- Actions ---- */

RDD_API int64_t rdd_table_count(rdd_table *table);
/* Read it with rdd_table_value or RDD_GET, and free it with rdd_batch_free. */
RDD_API rdd_batch *rdd_table_collect(rdd_table *table);
/* One value of a collected table. A string is borrowed from `rows`. */
RDD_API rdd_value rdd_table_value(const rdd_batch *rows, uint32_t column, size_t row);
/* Prints Spark's box to standard output: 20 rows, with values cut to 20 characters. */
RDD_API bool rdd_table_show(rdd_table *table);
/* The same with other limits. A `width` of 0 cuts nothing. */
RDD_API bool rdd_table_print(rdd_table *table, FILE *stream, size_t rows, size_t width);
/* Writes part-NNNNN files to a new folder. `format` and `options` are as for rdd_table_read, with
 * such options as "partitionBy 'year, country', mode 'overwrite'". */
RDD_API bool rdd_table_write(rdd_table *table, const char *format, const char *folder,
                             const char *options);
RDD_API bool rdd_table_write_csv(rdd_table *table, const char *folder, const char *options);
/* Creates or replaces a temporary view; a global one if `name` is as "global_temp.v". */
RDD_API bool rdd_table_create_view(rdd_table *table, rdd_session *session, const char *name);

typedef struct rdd_table_column {
    const char *name;
    rdd_sql_type type;
} rdd_table_column;

/* The columns, which last as long as the table. NULL if the table carries an error. */
RDD_API const rdd_table_column *rdd_table_schema(rdd_table *table, uint32_t *count);
RDD_API bool rdd_table_print_schema(rdd_table *table, FILE *stream);
/* Prints the steps that an action would run now, and marks reads from a cache. */
RDD_API bool rdd_table_explain(rdd_table *table, FILE *stream);

/* ---- Caching. A cache serves every query that contains the same plan, however it was built ----
 */

/* Lazy. A table that is already cached keeps its level, with a warning. These return `table`. */
RDD_API rdd_table *rdd_table_persist(rdd_table *table, rdd_level level);
/* Persists at RDD_MEMORY_AND_DISK. */
RDD_API rdd_table *rdd_table_cache(rdd_table *table);
RDD_API rdd_table *rdd_table_unpersist(rdd_table *table);
RDD_API rdd_level rdd_table_level(rdd_table *table);
/* The persisted RDD that holds the cache, for rdd_storage_status and rdd_await_copies: a new
 * reference, which carries an error if the table is not cached. */
RDD_API rdd *rdd_table_cached_rdd(rdd_table *table);
/* Lists the table's files again. Caches made from them are emptied, and refill when next read. */
RDD_API bool rdd_table_refresh(rdd_table *table);

RDD__END

#endif
