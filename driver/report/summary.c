/* The report as text. */
#include "driver/report/advice.h"
#include "driver/report/report.h"
#include "driver/report/tables.h"
#include "driver/report/wording.h"

enum { MOST_ROWS = 12 };

static void write_row(FILE *stream, const struct report_table *table, size_t row,
                      const size_t *widths) {
    for (size_t column = 0; column < table->columns; column++) {
        const char *cell = table->cells[row * table->columns + column];
        int gap = (int)(widths[column] - wording_width(cell));
        if (table->alignment[column] == 'r')
            fprintf(stream, "  %*s%s", gap, "", cell);
        else
            fprintf(stream, "  %s%*s", cell, column + 1 < table->columns ? gap : 0, "");
    }
    fputc('\n', stream);
}

static void write_table(FILE *stream, struct arena *arena, const struct report_table *table) {
    if (table->rows == 1) return;
    size_t *widths = arena_zeroed(arena, table->columns * sizeof *widths);
    for (size_t i = 0; i < table->rows * table->columns; i++)
        widths[i % table->columns] =
            MAX(widths[i % table->columns], wording_width(table->cells[i]));
    fprintf(stream, "\n%s\n", table->title);
    for (size_t row = 0; row < table->rows; row++) write_row(stream, table, row, widths);
    if (table->note) fprintf(stream, "  %s\n", table->note);
}

/* A line each, for grep; a terminal wraps it. */
static void write_advice(FILE *stream, struct arena *arena, const struct history *history) {
    advice_list list = advice_find(arena, history);
    fputs("\nAdvice\n", stream);
    array_each (advice, &list) fprintf(stream, "  %s: %s\n", advice->heading, advice->text);
    if (list.count == 0) fprintf(stream, "  %s\n", NO_ADVICE);
    array_fini(&list);
}

void report_write_summary(FILE *stream, const struct history *history) {
    static const enum report_table_kind kinds[] = {TABLE_RUNNING,   TABLE_JOBS,      TABLE_STAGES,
                                                   TABLE_EXECUTORS, TABLE_INCIDENTS, TABLE_STORAGE,
                                                   TABLE_AUTO};
    struct arena arena = {0};
    fprintf(stream, "%s %s\n", history->title, wording_overview(&arena, history));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        /* With no shuffle, the stages would only repeat the jobs. */
        if (kinds[i] == TABLE_STAGES && history->stages.all.count <= history->jobs.all.count)
            continue;
        struct report_table table = report_table_make(&arena, history, kinds[i], MOST_ROWS);
        write_table(stream, &arena, &table);
    }
    write_advice(stream, &arena, history);
    arena_fini(&arena);
}
