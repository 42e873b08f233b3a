/* The report as a page: its frame, style, advice and tables. */
#include "driver/report/page.h"

#include "driver/report/advice.h"
#include "driver/report/report.h"
#include "driver/report/tables.h"
#include "driver/report/wording.h"

enum { MOST_ROWS = 200 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv=Content-Security-Policy "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2430;--dim:#5d6877;--rule:#dde2e9;--paper:#fff;"
    "--tint:#f3f5f8;--kept:#dcf3e6}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ee;--dim:#9aa5b4;--rule:#364050;"
    "--paper:#14181f;--tint:#1f2630;--kept:#17402c}}\n"
    "body{font:14px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1120px;margin:24px auto;padding:0 20px;overflow-wrap:anywhere}\n"
    "h1{font-size:24px;margin:0}h2{font-size:17px;margin:26px 0 8px}"
    "h3{font-size:13px;margin:14px 0 4px}p{margin:4px 0}.note{color:var(--dim)}\n"
    ".advice{background:var(--tint);border-left:4px solid #e69f00;padding:7px 12px;margin:6px 0}\n"
    ".scroll{overflow:auto;max-height:560px}\n"
    "table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums;"
    "overflow-wrap:break-word}\n"
    "th,td{text-align:left;padding:4px 10px;border-bottom:1px solid var(--rule)}\n"
    "th{color:var(--dim);font-weight:600;position:sticky;top:0;background:var(--paper)}\n"
    ".r{text-align:right;white-space:nowrap}.r:first-child{width:1%}\n"
    "svg{display:block}svg text{font-size:12px;fill:var(--ink)}svg .note{fill:var(--dim)}\n"
    ".key{color:var(--dim);margin-right:14px;white-space:nowrap;display:inline-block}"
    ".key svg{display:inline;margin-right:5px;vertical-align:-1px}\n"
    ".track{fill:var(--tint)}.rule{stroke:var(--rule)}\n"
    ".computed{fill:#4c8fd6}.cached,.memory{fill:#1a9e6e}.peer,.off-heap{fill:#9467bd}"
    ".recomputed,.disk{fill:#e69f00}.failed{fill:#d6402f}.cancelled{fill:#9aa5b4}"
    ".running{fill:#4c8fd6;fill-opacity:.35;stroke:#4c8fd6}\n"
    ".outage{fill:#d6402f;fill-opacity:.18}.repair{fill:var(--ink)}svg .loss{fill:#d6402f}\n"
    ".node{fill:var(--tint);stroke:var(--dim)}.persisted{fill:var(--kept);stroke:#1a9e6e;"
    "stroke-width:2}\n"
    ".edge{fill:none;stroke:var(--dim)}.shuffle{stroke:#e69f00;stroke-width:2;"
    "stroke-dasharray:4 3;fill:none}\n"
    "</style>\n";

const char *page_escape(const struct page *page, const char *text) {
    char *escaped = arena_new(page->arena, strlen(text) * strlen("&#00;") + 1);
    char *end = escaped;
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            end += sprintf(end, "&#%d;", *text);
        else
            *end++ = *text;
    }
    *end = 0;
    return escaped;
}

void page_write_key(const struct page *page, const char *style, const char *meaning) {
    fprintf(page->stream,
            "<span class=key><svg width=12 height=12><rect class='%s' x=1 y=1 width=10 height=10 />"
            "</svg>%s</span>\n",
            style, meaning);
}

void page_write_limit(const struct page *page, size_t shown, size_t count, const char *things) {
    if (shown < count)
        fprintf(page->stream, "<p class=note>The first %zu of %s %s are drawn.</p>\n", shown,
                wording_count(page->arena, count, NULL), things);
}

static void write_table(const struct page *page, enum report_table_kind kind) {
    struct report_table table = report_table_make(page->arena, page->history, kind, MOST_ROWS);
    if (table.rows == 1) return;
    fprintf(page->stream, "<h2>%s</h2>\n<div class=scroll><table>", table.title);
    for (size_t row = 0; row < table.rows; row++) {
        fputs("\n<tr>", page->stream);
        for (size_t column = 0; column < table.columns; column++)
            fprintf(page->stream, "<%s%s>%s", row == 0 ? "th" : "td",
                    table.alignment[column] == 'r' ? " class=r" : "",
                    page_escape(page, table.cells[row * table.columns + column]));
    }
    fputs("\n</table></div>\n", page->stream);
    if (table.note) fprintf(page->stream, "<p class=note>%s</p>\n", table.note);
}

static void write_advice(const struct page *page) {
    advice_list list = advice_find(page->arena, page->history);
    fputs("<h2>Advice</h2>\n", page->stream);
    array_each (advice, &list)
        fprintf(page->stream, "<p class=advice><b>%s.</b> %s</p>\n", advice->heading,
                page_escape(page, advice->text));
    if (list.count == 0) fputs("<p>" NO_ADVICE "</p>\n", page->stream);
    array_fini(&list);
}

static void write_page(FILE *stream, const struct history *history, const char *refresh) {
    struct arena arena = {0};
    const struct page page = {stream, &arena, history};
    const char *title = page_escape(&page, history->title);
    fprintf(stream, "%s%s<title>%s: librdd report</title>\n<h1>%s</h1>\n<p class=note>%s</p>\n",
            head, refresh, title, title, wording_overview(&arena, history));
    write_table(&page, TABLE_RUNNING);
    write_advice(&page);
    page_draw_timeline(&page);
    write_table(&page, TABLE_INCIDENTS);
    write_table(&page, TABLE_STORAGE);
    page_draw_copies(&page);
    write_table(&page, TABLE_AUTO);
    page_draw_lineage(&page);
    write_table(&page, TABLE_JOBS);
    write_table(&page, TABLE_STAGES);
    write_table(&page, TABLE_EXECUTORS);
    fputs("</html>\n", stream);
    arena_fini(&arena);
}

void report_write_page(FILE *stream, const struct history *history) {
    write_page(stream, history, "");
}

void report_write_reloading_page(FILE *stream, const struct history *history) {
    write_page(stream, history, "<meta http-equiv=refresh content=2>\n");
}
