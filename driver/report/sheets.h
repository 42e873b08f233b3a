/* The report's tables, as cells of text that the summary and the page both lay out. */
#ifndef DRIVER_REPORT_SHEETS_H
#define DRIVER_REPORT_SHEETS_H

#include "driver/report/history.h"

enum sheet_kind { SHEET_STORAGE, SHEET_JOBS, SHEET_STAGES, SHEET_EXECUTORS, SHEET_INCIDENTS };

struct sheet {
    const char *title;
    const char *alignment; /* 'l' or 'r' for each column */
    size_t columns;
    size_t rows;        /* the first has the headings */
    const char **cells; /* row after row */
    const char *note;   /* says what was left out; NULL if nothing was */
};

/* Past `most_rows` it keeps those that matter most, still in order. All of it is in the arena. */
struct sheet sheet_make(struct arena *arena, const struct history *history, enum sheet_kind kind,
                        size_t most_rows);

#endif
