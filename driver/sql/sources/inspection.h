/* Finding out what a table's files hold, when it is opened or refreshed. An inspection belongs to
 * one thread, and may run jobs. */
#ifndef DRIVER_SQL_SOURCES_INSPECTION_H
#define DRIVER_SQL_SOURCES_INSPECTION_H

#include "driver/api/files_source.h"
#include "driver/sql/sources/options.h"

struct inspection {
    const struct table_options *options;
    /* Listed. If its plan has settings, they are from an earlier inspection, and still hold. */
    struct file_source *source;
    struct arena *arena; /* for the columns */
    /* Those in the files. If there are none yet, the inspection finds them, unless there are no
     * rows. */
    const rdd_table_column *columns;
    uint32_t column_count;
    struct file_table_size size;
    struct buffer warnings; /* lines */
    struct error *error;
};

/* ---- text_inspection.c ---- */

/* For CSV and JSON. It surveys every row, and sets the plan's settings and the files' marks. */
bool inspect_text(struct inspection *inspection);

/* ---- csv_head.c ---- */

/* What the first rows of CSV files tell. */
struct csv_head {
    struct csv_dialect dialect; /* with a `field_count` of 0 if there is no row */
    const char **names;         /* from the header, or else _c0, _c1 and so on */
};

/* Completes the dialect in `settings`, wherever the options leave it open. */
bool csv_read_head(struct inspection *inspection, const struct text_settings *settings,
                   struct csv_head *head);

#endif
