/* What the parts of the HTML page share. Text from the log reaches the page only by page_escape. */
#ifndef DRIVER_REPORT_PAGE_H
#define DRIVER_REPORT_PAGE_H

#include "driver/report/history.h"

struct page {
    FILE *stream;
    struct arena *arena;
    const struct history *history;
};

/* Drawings are this wide, with the left margin for executors' names. */
enum { DRAWING_WIDTH = 1120, DRAWING_MARGIN = 90, DRAWN_EXECUTORS = 128 };

const char *page_escape(const struct page *page, const char *text);
/* One entry of a legend; `style` is a class of the style sheet. */
void page_write_key(const struct page *page, const char *style, const char *meaning);
/* Says that only the first `shown` of `count` things are drawn, if that is so. */
void page_write_limit(const struct page *page, size_t shown, size_t count, const char *things);

void page_draw_lineage(const struct page *page);
void page_draw_timeline(const struct page *page);
void page_draw_copies(const struct page *page);

#endif
