/* Parquet through `rdd sql`. tests/data/parquet/make.py says what its files hold. */
#include "support/job.h"

static struct job *start_sql(const char *script) {
    return JOB_START(.program = "rdd", .arguments = LIST("sql", "--format", "csv", "-e", script));
}

/* The rows of the script's one query, without their header. */
static const char *rows_of(const char *script) {
    return strchr(job_output(job_succeeds(start_sql(script))), '\n') + 1;
}

static const char *sample(const char *name) {
    return test_format("parquet.`%s/%s.parquet`", source_path("tests/data/parquet"), name);
}

Test(parquet, reads_every_encoding_codec_and_page_version) {
    const char *expected =
        rows_of("SELECT id, "
                "CASE WHEN id % 7 <> 3 THEN (id * id - 9000) * 1000000000000 END, "
                "CASE WHEN id % 7 <> 3 THEN id / 4 END, "
                "CASE WHEN id % 7 <> 3 THEN id % 3 = 0 END, "
                "CASE WHEN id % 7 <> 3 THEN concat('word', id div 5) END "
                "FROM range(300)");
    for (const char *const *name =
             LIST("dictionary-snappy", "plain-gzip", "delta-v2", "split-zstd-v2", "overflow-lz4");
         *name; name++)
        cr_assert_str_eq(rows_of(test_format("SELECT * FROM %s", sample(*name))), expected, "%s",
                         *name);
}

Test(parquet, reads_every_flat_type_and_refuses_others_only_when_used) {
    cr_assert_str_eq(
        rows_of(
            test_format("SELECT i8, u32, u64, f16, f32, narrow, wide, day, millis, nanos, clock, "
                        "fixed, uuid, nothing, last FROM %s",
                        sample("types"))),
        "-128,4294967295,18446744073709551615,-1.5,0.25,-12.34,-999999999999999999999999999999.5,"
        "2024-02-29,1969-12-31 23:59:58.765,1969-12-31 23:59:58.765432,23:59:58.765432,abc,"
        "00000000-0000-0000-0000-000000000abc,,é\n,,,,,,,,,,,,,,\n");
    cr_assert_str_eq(rows_of(test_format("SELECT max(moment) FROM %s", sample("int96"))),
                     "1969-12-31 23:59:58.765432\n");
    job_fails(start_sql(test_format("SELECT * FROM %s", sample("types"))),
              "types.parquet: column nested is a list, map or struct");
    job_fails(start_sql(test_format("SELECT * FROM %s", sample("brotli"))),
              "compressed with Brotli");
}

/* `late` repeats at first and then stops, so its dictionary overflows partway through a chunk. */
#define EVERY_TYPE                                                                                 \
    "SELECT id, nullif(id % 3, 0) = 1 AS flag, IF(id % 11 = 0, double('NaN'), id / 7) AS real, "   \
    "nullif(concat('w', id % 9), 'w4') AS word, concat('text ', IF(id < 30000, 0, id), "           \
    "repeat('.', 40)) AS late, "                                                                   \
    "DATE '1969-12-25' + id % 1000 AS day, timestamp_micros(id * 1001 - 5000) AS moment, "         \
    "CAST(-id / 8 AS DECIMAL(9, 3)) AS small, CAST(id % 5 AS DECIMAL(18, 2)) AS medium, "          \
    "CAST(50 - id AS DECIMAL(38, 25)) AS wide, NULL AS nothing, '' AS empty FROM range(0, 70000, " \
    "1, 1)"

Test(parquet, what_it_writes_reads_back_the_same_with_each_codec) {
    const char *script = "CACHE TABLE t AS " EVERY_TYPE ";", *checks = "";
    for (const char *const *codec = LIST("snappy", "zstd", "gzip", "lz4", "none"); *codec;
         codec++) {
        script =
            test_format("%s INSERT OVERWRITE DIRECTORY '%s' USING parquet OPTIONS (compression "
                        "'%s') SELECT * FROM t;",
                        script, *codec, *codec);
        checks = test_format("%s UNION ALL SELECT * FROM parquet.`%s`", checks, *codec);
    }
    cr_assert_str_eq(rows_of(test_format("%s SELECT n, count(*) FROM (SELECT *, count(*) AS n FROM "
                                         "(SELECT * FROM t %s) GROUP BY ALL) GROUP BY n",
                                         script, checks)),
                     "6,70000\n");
}

static void flip_byte(const char *name, long offset) {
    FILE *file = fopen(test_path(name), "r+");
    cr_assert(file && fseek(file, offset, offset < 0 ? SEEK_END : SEEK_SET) == 0);
    int byte = fgetc(file);
    fseek(file, -1, SEEK_CUR);
    fputc(byte ^ 0x40, file);
    fclose(file);
}

/* The first page of `id` is damaged, so a query succeeds only if it does not read that page. */
Test(parquet, reads_only_the_wanted_columns_and_row_groups) {
    job_succeeds(
        start_sql("INSERT OVERWRITE DIRECTORY 'out' USING parquet SELECT id, id % 2 AS odd, "
                  "IF(id = 0, double('NaN'), id) AS real FROM range(0, 600000, 1, 1)"));
    flip_byte("out/part-00000.parquet", 1000);
    cr_assert_str_eq(rows_of("SELECT count(*), sum(odd) FROM parquet.`out`"), "600000,300000\n");
    cr_assert_str_eq(rows_of("SELECT count(id) FROM parquet.`out` WHERE id >= 262144"), "337856\n");
    cr_assert_str_eq(rows_of("SELECT count(*) FROM parquet.`out` WHERE real > 1e9"), "1\n");
    job_fails(start_sql("SELECT count(id) FROM parquet.`out` WHERE id >= 262143"),
              "part-00000.parquet: it is damaged: the checksum of a page of column id");
}

Test(parquet, finds_columns_by_name_in_each_file) {
    job_succeeds(
        start_sql("INSERT OVERWRITE DIRECTORY 'a' USING parquet SELECT 1 AS id, 2.5D AS price;"
                  "INSERT OVERWRITE DIRECTORY 'b' USING parquet SELECT 7 AS PRICE, 2 AS id;"
                  "INSERT OVERWRITE DIRECTORY 'c' USING parquet SELECT 3 AS id;"
                  "INSERT OVERWRITE DIRECTORY 'd' USING parquet SELECT 'x' AS id"));
    cr_assert_str_eq(rows_of("SELECT * FROM parquet.`c,b,a` ORDER BY id"), "1,2.5\n2,7.0\n3,\n");
    job_fails(start_sql("SELECT * FROM parquet.`a,d`"), "STRING");
}

Test(parquet, finds_a_column_that_only_one_of_many_files_has) {
    job_succeeds(start_sql(
        "INSERT OVERWRITE DIRECTORY 'a' USING parquet SELECT id FROM range(0, 40, 1, 40);"
        "INSERT OVERWRITE DIRECTORY 'c' USING parquet SELECT id FROM range(-41, 0, 1, 41);"
        "INSERT OVERWRITE DIRECTORY 'b' USING parquet SELECT 40 AS id, 'x' AS added"));
    cr_assert_str_eq(rows_of("SELECT * FROM parquet.`a,b,c` WHERE id > 38 ORDER BY id"),
                     "39,\n40,x\n");
}

Test(parquet, gives_a_column_a_type_that_holds_each_files_values) {
    job_succeeds(start_sql("INSERT OVERWRITE DIRECTORY 'a' USING parquet SELECT 1.5 AS price, "
                           "7 AS n, 0.5 AS x, DATE '2024-01-01' AS at;"
                           "INSERT OVERWRITE DIRECTORY 'b' USING parquet SELECT 1234.25 AS price, "
                           "0.5 AS n, 2D AS x, TIMESTAMP '2024-01-01 05:00:00' AS at"));
    for (const char *const *path = LIST("a,b", "b,a"); *path; path++)
        cr_assert_str_eq(
            rows_of(test_format("SELECT * FROM parquet.`%s` WHERE price > 1 ORDER BY at", *path)),
            "1.50,7.0,0.5,2024-01-01 00:00:00\n1234.25,0.5,2.0,2024-01-01 05:00:00\n");
}

Test(parquet, names_a_file_that_is_not_whole) {
    test_write("text.parquet", "id,name\n1,one\n2,two\n");
    test_write("cut.parquet", "PAR1 and then the start of a page");
    test_write("empty.parquet", "");
    job_fails(start_sql("SELECT * FROM parquet.`text.parquet`"),
              "text.parquet: it is not a Parquet");
    job_fails(start_sql("SELECT * FROM parquet.`cut.parquet`"),
              "cut.parquet: it is a Parquet file that is cut off");
    job_fails(start_sql("SELECT * FROM parquet.`empty.parquet`"), "empty.parquet: it is too short");
    job_succeeds(start_sql("INSERT OVERWRITE DIRECTORY 'out' USING parquet SELECT 1 AS id"));
    flip_byte("out/part-00000.parquet", -5);
    job_fails(start_sql("SELECT * FROM parquet.`out`"), "its Parquet footer is damaged");
}
