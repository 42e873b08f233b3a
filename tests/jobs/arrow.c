/* Tables through Arrow's C stream interface. The arrays that come in are laid out by hand, as
 * Arrow's specification has them. */
#include "support/check.h"

#include <rdd/arrow.h>

static const char QUERY[] =
    "SELECT id, id % 3 = 0 AS flag, nullif(id % 5, 2) / 4 AS `a ``real```, "
    "nullif(concat('é', id % 7), 'é1') AS word, DATE '2024-02-28' + id % 3 AS day, "
    "TIMESTAMP '1969-12-31 23:59:59.5' AS moment, CAST(-id / 8 AS DECIMAL(9, 3)) AS narrow, "
    "CAST(id AS DECIMAL(38, 20)) AS wide FROM numbers ORDER BY id";

static rdd_table *sample_table(rdd_session *session) {
    rdd_table_create_view(rdd_table_range(session, 0, 40000, 1, 5), session, "numbers");
    return rdd_sql(session, QUERY);
}

static void check_row(const rdd_batch *rows, size_t row, const char *wanted) {
    char text[512], *end = text;
    for (uint32_t i = 0; i < rows->column_count; i++) {
        end += rdd_format_value(end, 64, rdd_table_value(rows, i, row));
        *end++ = i + 1 < rows->column_count ? '|' : 0;
    }
    CHECK_THAT(strcmp(text, wanted) == 0, "row %zu is %s, not %s", row, text, wanted);
}

static void exported(rdd_context *context, char **arguments) {
    (void)arguments;
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    struct ArrowArray array;
    CHECK_OK(context, rdd_table_to_arrow(sample_table(rdd_session_new(context)), &stream));
    CHECK(stream.get_schema(&stream, &schema) == 0 && stream.get_next(&stream, &array) == 0);
    stream.release(&stream);
    const char *formats[] = {"l", "b", "g", "u", "tdD", "tsu:UTC", "d:9,3", "d:38,20"};
    CHECK_EQUAL(schema.n_children, 8);
    for (int i = 0; i < 8; i++) CHECK(strcmp(schema.children[i]->format, formats[i]) == 0);
    CHECK(strcmp(schema.children[2]->name, "a `real`") == 0);
    struct ArrowArray **columns = array.children;
    CHECK_EQUAL(*(const uint8_t *)columns[1]->buffers[1], 0x49);
    CHECK_EQUAL(*(const uint8_t *)columns[2]->buffers[0], 0x7b);
    CHECK_EQUAL(((const int32_t *)columns[3]->buffers[1])[3], 6);
    CHECK(memcmp(columns[3]->buffers[2], "é0é2", 6) == 0);
    CHECK_EQUAL(((const int64_t *)columns[5]->buffers[1])[1], -500000);
    CHECK_EQUAL(((const int64_t *)columns[6]->buffers[1])[2], -125);
    CHECK_EQUAL(((const int64_t *)columns[6]->buffers[1])[3], -1);
    array.release(&array);
    schema.release(&schema);
}

static void round_trip(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_session *session = rdd_session_new(context);
    struct ArrowArrayStream stream;
    CHECK_OK(context, rdd_table_to_arrow(sample_table(session), &stream));
    rdd_table *back = rdd_table_from_arrow(session, &stream);
    CHECK(stream.release == NULL);
    rdd_batch *rows = rdd_table_collect(rdd_table_filter(back, "`a ``real``` IS NOT NULL"));
    CHECK_OK(context, rows && rows->count == 32000);
    check_row(rows, 1,
              "1|false|0.25|NULL|2024-02-29|1969-12-31 23:59:59.5|-0.125|1.00000000000000000000");
    check_row(rows, 31999,
              "39999|true|1.0|NULL|2024-02-28|1969-12-31 "
              "23:59:59.5|-4999.875|39999.00000000000000000000");
    rdd_batch_free(rows);

    CHECK(rdd_table_to_arrow(rdd_sql(session, "SELECT 1 div (id - 9) FROM numbers"), &stream));
    CHECK_EQUAL(rdd_table_count(rdd_table_from_arrow(session, &stream)), -1);
    CHECK_ERROR(context, "from_arrow: the stream failed: ");
    CHECK(!rdd_table_to_arrow(rdd_sql(session, "SELECT missing"), &stream));
    CHECK_ERROR(context, "missing");
}

/* ---- A stream of one record batch, which owns nothing ---- */

struct batch {
    struct ArrowSchema schema;
    struct ArrowArray array;
};

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }
static void release_stream(struct ArrowArrayStream *stream) { stream->release = NULL; }

static int give_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    *schema = ((struct batch *)stream->private_data)->schema;
    return 0;
}

static int give_array(struct ArrowArrayStream *stream, struct ArrowArray *array) {
    *array = ((struct batch *)stream->private_data)->array;
    ((struct batch *)stream->private_data)->array.release = NULL;
    return 0;
}

/* A table of one column, `value`: the second and third rows of the array. */
static rdd_batch *import(rdd_context *context, struct ArrowSchema field, struct ArrowArray column) {
    field.name = "value";
    struct batch batch = {{"+s", .n_children = 1, .children = &(struct ArrowSchema *){&field},
                           .release = release_schema},
                          {2, .offset = 1, .n_buffers = 1, .buffers = (const void *[]){NULL},
                           .n_children = 1, .children = &(struct ArrowArray *){&column},
                           .release = release_array}};
    struct ArrowArrayStream stream = {give_schema, give_array, NULL, release_stream, &batch};
    return rdd_table_collect(rdd_table_from_arrow(rdd_session_new(context), &stream));
}

#define FIELD(text) ((struct ArrowSchema){.format = (text)})
#define COLUMN(...)                                                                              \
    ((struct ArrowArray){3, .n_buffers = sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *), \
                         .buffers = (const void *[]){__VA_ARGS__}})

static void check_import(rdd_context *context, struct ArrowSchema field, struct ArrowArray column,
                         const char *first, const char *second) {
    rdd_batch *rows = import(context, field, column);
    CHECK_OK(context, rows && rows->count == 2);
    check_row(rows, 0, first);
    check_row(rows, 1, second);
    rdd_batch_free(rows);
}

static void imported(rdd_context *context, char **arguments) {
    (void)arguments;
    const int64_t ticks[] = {0, -1, INT64_MAX};
    check_import(context, FIELD("c"), COLUMN("\3", "\1\xff\2"), "-1", "NULL");
    check_import(context, FIELD("L"), COLUMN(NULL, ticks), "18446744073709551615",
                 "9223372036854775807");
    check_import(context, FIELD("e"), COLUMN(NULL, "\0\0\0\xbe\0\x7c"), "-1.5", "Infinity");
    check_import(context, FIELD("tss:Europe/Paris"), COLUMN("\3", ticks), "1969-12-31 23:59:59",
                 "NULL");
    check_import(context, FIELD("tdm"), COLUMN("\3", ticks), "1969-12-31", "NULL");
    check_import(context, FIELD("d:5,2,64"), COLUMN("\3", ticks), "-0.01", "NULL");
    check_import(context, FIELD("w:2"), COLUMN(NULL, "abcdef"), "cd", "ef");
    const char views[48] = {[16] = 2, [20] = 'h', 'i', [32] = 13, [44] = 1};
    check_import(context, FIELD("vu"), COLUMN(NULL, views, "-a longer text", NULL), "hi",
                 "a longer text");

    const int64_t offsets[] = {0, 1, 3, 6};
    struct ArrowSchema words = FIELD("U"), indexes = {"s", .dictionary = &words};
    struct ArrowArray dictionary = COLUMN(NULL, offsets, "abbccc");
    struct ArrowArray column = COLUMN(NULL, "\0\0\0\0\1\0\0\0");
    column.dictionary = &dictionary;
    column.offset = dictionary.offset = 1;
    check_import(context, indexes, column, "ccc", "bb");

    CHECK(!import(context, FIELD("tss:"), COLUMN(NULL, ticks)));
    CHECK_ERROR(context, "column value has a value outside the range of TIMESTAMP");
    CHECK(!import(context, FIELD("+l"), COLUMN(NULL, offsets)));
    CHECK_ERROR(context, "nested types are not supported");
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(exported), SCENARIO(round_trip), SCENARIO(imported));
}
