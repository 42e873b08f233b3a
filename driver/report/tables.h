/* The report's tables, as cells of text that the summary and the page both lay out. */
#ifndef DRIVER_REPORT_TABLES_H
#define DRIVER_REPORT_TABLES_H

#include "driver/report/history.h"

enum report_table_kind {
    TABLE_STORAGE,
    TABLE_JOBS,
    TABLE_STAGES,
    TABLE_EXECUTORS,
    TABLE_INCIDENTS,
    TABLE_RUNNING,
    TABLE_AUTO
};

struct report_table {
    const char *title;
    const char *alignment; /* 'l' or 'r' for each column */
    size_t columns;
    size_t rows;        /* the first has the headings */
    const char **cells; /* row after row */
    const char *note;   /* says what was left out; NULL if nothing was */
};

/* Past `most_rows` it keeps those that matter most, still in order. All of it is in the arena. */
struct report_table report_table_make(struct arena *arena, const struct history *history,
                                      enum report_table_kind kind, size_t most_rows);

#endif
