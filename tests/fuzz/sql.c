/* Parses, analyses, optimizes and compiles any script, and runs each step's expressions over a
 * small table. */
#include "driver/sql/physical/lower.h"

static const char set_up[] =
    "CREATE TEMP VIEW t (i, x, s, d, b) AS VALUES (1, 1.5, 'añb', DATE '2024-02-29', true), "
    "(NULL, NULL, NULL, NULL, NULL), (-9223372036854775808, -1e308, '', DATE '0001-01-01', false), "
    "(9223372036854775807, double('NaN'), ' 12 ', DATE '9999-12-31', true), (0, 0, '%_\\\\', NULL, "
    "NULL)";

static bool nests(const struct plan *plan) {
    bool found = plan->kind == PLAN_FILTER && plan->condition->nests;
    for (uint32_t i = 0; plan->kind == PLAN_PROJECT && i < plan->column_count; i++)
        found |= plan->outputs[i]->nests;
    return found;
}

static bool exercise(const struct plan *plan, RDD__UNUSED void *state) {
    static uint32_t slots[MAX_COLUMNS];
    for (uint32_t i = 0; !slots[MAX_COLUMNS - 1] && i < MAX_COLUMNS; i++) slots[i] = i;
    struct buffer text = {0};
    bool filters = plan->kind == PLAN_FILTER;
    if ((filters || plan->kind == PLAN_PROJECT) && plan->input->kind == PLAN_ROWS &&
        plan->input->rows->count && !nests(plan)) {
        compile_program(filters ? &plan->condition : plan->outputs,
                        filters ? 1 : plan->column_count, slots, 0, &text);
        struct evaluator evaluator;
        rdd_batch rows = *plan->input->rows;
        rows.count = MIN(rows.count, 16);
        evaluator_init(&evaluator, (const void *)text.data, rows.count, 64 * KIB);
        evaluator_run(&evaluator, &rows, &(struct error){0});
        evaluator_fini(&evaluator);
    }
    buffer_fini(&text);
    return false;
}

/* The others need a job. */
static bool runs_alone(rdd_bytes text) {
    struct arena arena = {0};
    const struct statement *statement =
        parse_statement(&(struct sql_text){text, &arena, &(struct error){""}});
    bool alone = !statement ||
                 (!statement->format && (statement->kind != STATEMENT_CACHE || statement->lazy));
    arena_fini(&arena);
    return alone;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct catalog *catalog = catalog_new(NULL);
    rdd_session *session = session_new(catalog);
    enum statement_kind kind;
    if (statement_run(session, rdd_text(set_up), &kind)->error) abort();
    rdd_bytes rest = {(const char *)data, size}, text;
    for (bool more = true; more;) {
        more = next_statement(&rest, &text);
        if (!runs_alone(text)) continue;
        rdd_table *table = statement_run(session, text, &kind);
        if (table->error && !*table->error) abort();
        if (table->error) continue;
        struct buffer explanation = {0};
        explain_plan(catalog, table->relation->plan, &explanation);
        buffer_fini(&explanation);
        plan_any(table->relation->plan, exercise, NULL);
    }
    catalog_free(catalog);
    return 0;
}
