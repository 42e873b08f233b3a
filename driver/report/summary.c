/* The report as text. */
#include "driver/report/advice.h"
#include "driver/report/report.h"
#include "driver/report/sheets.h"
#include "driver/report/wording.h"

enum { MOST_ROWS = 12 };

static void write_row(FILE *stream, const struct sheet *sheet, size_t row, const size_t *widths) {
    for (size_t column = 0; column < sheet->columns; column++) {
        const char *cell = sheet->cells[row * sheet->columns + column];
        int gap = (int)(widths[column] - wording_width(cell));
        if (sheet->alignment[column] == 'r')
            fprintf(stream, "  %*s%s", gap, "", cell);
        else
            fprintf(stream, "  %s%*s", cell, column + 1 < sheet->columns ? gap : 0, "");
    }
    fputc('\n', stream);
}

static void write_sheet(FILE *stream, struct arena *arena, const struct sheet *sheet) {
    if (sheet->rows == 1) return;
    size_t *widths = arena_zeroed(arena, sheet->columns * sizeof *widths);
    for (size_t i = 0; i < sheet->rows * sheet->columns; i++)
        widths[i % sheet->columns] =
            MAX(widths[i % sheet->columns], wording_width(sheet->cells[i]));
    fprintf(stream, "\n%s\n", sheet->title);
    for (size_t row = 0; row < sheet->rows; row++) write_row(stream, sheet, row, widths);
    if (sheet->note) fprintf(stream, "  %s\n", sheet->note);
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
    static const enum sheet_kind kinds[] = {SHEET_JOBS, SHEET_STAGES, SHEET_EXECUTORS,
                                            SHEET_INCIDENTS, SHEET_STORAGE};
    struct arena arena = {0};
    fprintf(stream, "%s %s\n", wording_file_name(history->program),
            wording_overview(&arena, history));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        /* With no shuffle, the stages would only repeat the jobs. */
        if (kinds[i] == SHEET_STAGES && history->stages.all.count <= history->jobs.all.count)
            continue;
        struct sheet sheet = sheet_make(&arena, history, kinds[i], MOST_ROWS);
        write_sheet(stream, &arena, &sheet);
    }
    write_advice(stream, &arena, history);
    arena_fini(&arena);
}
