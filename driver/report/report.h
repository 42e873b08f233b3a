/* The two forms of the report. The caller checks the stream for write errors. */
#ifndef DRIVER_REPORT_REPORT_H
#define DRIVER_REPORT_REPORT_H

#include "driver/report/history.h"

void report_write_summary(FILE *stream, const struct history *history);
/* One HTML file with no script and no outside reference. */
void report_write_page(FILE *stream, const struct history *history);
/* The same page, which asks the browser to reload it every two seconds. */
void report_write_reloading_page(FILE *stream, const struct history *history);

#endif
