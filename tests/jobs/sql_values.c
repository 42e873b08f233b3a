/* SQL's types, functions and aggregates, through the public calls. */
#include "support/check.h"

static rdd_context *context;
static rdd_session *session;

static void begin(rdd_context *started) {
    context = started;
    session = rdd_session_new(context);
}

/* The rows as "1,a;2,NULL;", or else "error: " and the message. The caller frees it. */
static char *answer_of(rdd_table *table) {
    rdd_batch *rows = rdd_table_collect(table);
    char *text, value[200];
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!rows) fprintf(stream, "error: %s", rdd_error(context));
    for (size_t row = 0; rows && row < rows->count; row++) {
        for (uint32_t i = 0; i < rows->column_count; i++) {
            rdd_format_value(value, sizeof value, rdd_table_value(rows, i, row));
            fprintf(stream, "%s%c", value, i + 1 < rows->column_count ? ',' : ';');
        }
    }
    fclose(stream);
    rdd_batch_free(rows);
    return text;
}

/* For an error, `wanted` is "error: " and any part of the message. */
static bool gives(rdd_table *table, const char *wanted, const char *what) {
    static const char error[] = "error: ";
    char *got = answer_of(table);
    bool right =
        strncmp(wanted, error, strlen(error)) == 0
            ? strncmp(got, error, strlen(error)) == 0 && strstr(got, wanted + strlen(error))
            : strcmp(got, wanted) == 0;
    if (!right) fprintf(stderr, "%s\n  gives %s\n  not   %s\n", what, got, wanted);
    free(got);
    return right;
}

/* Runs a file in which each statement takes a line. One that starts with "=> " has the answer to
 * the query before it, and one that starts with "--" is a comment. */
static void answers(rdd_context *started, char **arguments) {
    begin(started);
    FILE *file = fopen(arguments[0], "r");
    CHECK(file);
    char *line = NULL, *query = NULL;
    size_t capacity = 0, checked = 0, wrong = 0;
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = 0;
        if (!line[0] || strncmp(line, "--", 2) == 0) continue;
        bool is_answer = strncmp(line, "=> ", 3) == 0;
        CHECK(query || !is_answer);
        if (is_answer)
            wrong += !gives(rdd_sql(session, query), line + 3, query);
        else if (query)
            CHECK_OK(context, rdd_sql_run(session, query));
        checked += is_answer;
        free(query);
        query = is_answer ? NULL : strdup(line);
    }
    free(line);
    fclose(file);
    CHECK(!query && checked && !wrong);
}

int main(int argc, char **argv) { return RUN_SCENARIO(argc, argv, SCENARIO(answers)); }
