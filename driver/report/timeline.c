/* The page's task timeline: a band per executor, with a row per thread. Tasks too short to see are
 * drawn together, so the drawing's size does not grow with their number. */
#include "driver/report/page.h"
#include "driver/report/wording.h"

#include <math.h>

enum { MOST_ROWS = 16, ROW_HEIGHT = 14, BAND_GAP = 18, AXIS_HEIGHT = 18, NARROWEST = 3 };
enum { PLOT_WIDTH = DRAWING_WIDTH - DRAWING_MARGIN - 20, LABEL_WIDTH = 110 };

static const struct {
    const char *style;
    const char *meaning;
} kinds[TASK_KIND_COUNT] = {
    [TASK_KIND_CANCELLED] = {"cancelled", "cancelled"},
    [TASK_KIND_COMPUTED] = {"computed", "computed"},
    [TASK_KIND_CACHED] = {"cached", "read the cache"},
    [TASK_KIND_FROM_PEER] = {"peer", "read a peer's copy"},
    [TASK_KIND_RECOMPUTED] = {"recomputed", "recomputed a lost or evicted block"},
    [TASK_KIND_FAILED] = {"failed", "failed or lost"},
    [TASK_KIND_RUNNING] = {"running", "still running"},
};

/* The tasks that a row has yet to draw, as one bar. */
struct row {
    double free_at;
    double left, right;
    const struct logged_task *first;
    size_t count;
    enum task_kind kind;
};

static double position(const struct page *page, double seconds) {
    return DRAWING_MARGIN + PLOT_WIDTH * fmin(1, seconds / fmax(page->history->seconds, 1e-6));
}

static size_t row_count(const struct logged_executor *executor) {
    return MAX(1, MIN(executor->threads, MOST_ROWS));
}

static void draw_bar(const struct page *page, struct row *row, size_t top) {
    if (row->count == 0) return;
    fprintf(page->stream, "<rect class=%s x=%.1f y=%zu width=%.1f height=%d><title>",
            kinds[row->kind].style, row->left, top + 1, fmax(1, row->right - row->left - 0.5),
            ROW_HEIGHT - 2);
    if (row->count == 1)
        fprintf(page->stream, "Stage %u, partition %u: %s", row->first->stage,
                row->first->partition, wording_seconds(page->arena, row->first->seconds));
    else
        fprintf(page->stream, "%zu tasks, from stage %u on", row->count, row->first->stage);
    fputs("</title></rect>\n", page->stream);
    row->count = 0;
}

static void add_task(const struct page *page, struct row *row, size_t top,
                     const struct logged_task *task) {
    double left = position(page, task->start);
    double right = position(page, task->start + task->seconds);
    if (right - row->left > NARROWEST) draw_bar(page, row, top);
    if (row->count == 0) *row = (struct row){.left = left, .first = task};
    row->count++;
    row->right = fmax(row->right, right);
    row->kind = MAX(row->kind, task->kind);
    row->free_at = task->start + task->seconds;
}

static int compare_starts(const void *left, const void *right) {
    double a = (*(struct logged_task *const *)left)->start;
    double b = (*(struct logged_task *const *)right)->start;
    return (a > b) - (a < b);
}

static void draw_tasks(const struct page *page, const struct logged_executor *executor,
                       size_t top) {
    size_t count = 0;
    const struct logged_task **tasks =
        xcalloc(executor->tasks.count + page->history->running.count + 1, sizeof *tasks);
    array_each (task, &executor->tasks) tasks[count++] = *task;
    array_each (running, &page->history->running)
        if (running->task.executor == executor->id) tasks[count++] = &running->task;
    qsort(tasks, count, sizeof *tasks, compare_starts);
    struct row rows[MOST_ROWS] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t chosen = 0;
        for (size_t row = 1; row < row_count(executor); row++)
            if (rows[row].free_at < rows[chosen].free_at) chosen = row;
        add_task(page, &rows[chosen], top + chosen * ROW_HEIGHT, tasks[i]);
    }
    for (size_t row = 0; row < row_count(executor); row++)
        draw_bar(page, &rows[row], top + row * ROW_HEIGHT);
    free(tasks);
}

static void draw_outages(const struct page *page, const struct logged_executor *executor,
                         size_t top, size_t height) {
    double labelled = -INFINITY;
    array_each (outage, &executor->outages) {
        double left = position(page, outage->start);
        double right = position(page, outage->end < 0 ? INFINITY : outage->end);
        fprintf(page->stream,
                "<g><title>%s: %s</title><rect class=outage x=%.1f y=%zu width=%.1f height=%zu />"
                "<rect class=failed x=%.1f y=%zu width=1.5 height=%zu /></g>\n",
                outage->drained ? "Left" : "Lost", page_escape(page, outage->reason), left, top,
                fmax(0, right - left), height, left, top - 13, height + 13);
        if (left - labelled < LABEL_WIDTH) continue;
        labelled = left;
        bool at_edge = left > DRAWING_WIDTH - LABEL_WIDTH;
        fprintf(page->stream, "<text class=loss x=%.1f y=%zu text-anchor=%s>%s</text>\n",
                left + (at_edge ? -4 : 5), top - 3, at_edge ? "end" : "start",
                outage->drained   ? "drained"
                : outage->end < 0 ? "lost"
                                  : "lost, restarted");
    }
}

static void draw_repairs(const struct page *page, const struct logged_executor *executor,
                         size_t bottom) {
    double drawn = -INFINITY;
    array_each (time, &executor->repairs) {
        if (position(page, *time) - drawn < NARROWEST) continue;
        drawn = position(page, *time);
        fprintf(page->stream, "<rect class=repair x=%.1f y=%zu width=2 height=4 />\n", drawn,
                bottom);
    }
}

/* Ticks are 1, 2 or 5 times a power of ten apart. */
static void draw_axis(const struct page *page, size_t bottom) {
    double span = fmax(page->history->seconds, 1e-6);
    double step = pow(10, floor(log10(span / 2)));
    step *= span / step > 10 ? 2 : span / step > 4 ? 1 : 0.5;
    for (int tick = 0; tick * step <= span; tick++) {
        double x = position(page, tick * step);
        fprintf(page->stream,
                "<line class=rule x1=%.1f x2=%.1f y1=0 y2=%zu />"
                "<text class=note x=%.1f y=%zu text-anchor=middle>%g s</text>\n",
                x, x, bottom + 4, x, bottom + AXIS_HEIGHT - 2, tick * step);
    }
}

void page_draw_timeline(const struct page *page) {
    struct logged_executor *const *executors = page->history->executors.all.items;
    size_t shown = MIN(page->history->executors.all.count, DRAWN_EXECUTORS);
    size_t bottom = 0;
    for (size_t i = 0; i < shown; i++) bottom += BAND_GAP + row_count(executors[i]) * ROW_HEIGHT;

    fprintf(page->stream, "<h2>Timeline</h2>\n<svg id=timeline viewBox='0 0 %d %zu'>\n",
            DRAWING_WIDTH, bottom + AXIS_HEIGHT + 4);
    draw_axis(page, bottom);
    for (size_t i = 0, top = BAND_GAP; i < shown; i++) {
        size_t height = row_count(executors[i]) * ROW_HEIGHT;
        fprintf(page->stream,
                "<text x=0 y=%zu>executor %u</text>"
                "<rect class=track x=%d y=%zu width=%d height=%zu />\n",
                top + height / 2 + 4, executors[i]->id, DRAWING_MARGIN, top, PLOT_WIDTH, height);
        draw_tasks(page, executors[i], top);
        draw_outages(page, executors[i], top, height);
        draw_repairs(page, executors[i], top + height);
        top += height + BAND_GAP;
    }
    fputs("</svg>\n<p>", page->stream);
    for (size_t kind = TASK_KIND_COMPUTED; kind < TASK_KIND_COUNT; kind++)
        page_write_key(page, kinds[kind].style, kinds[kind].meaning);
    page_write_key(page, "cancelled", "cancelled");
    page_write_key(page, "outage", "down");
    page_write_key(page, "repair", "copy restored");
    fputs("</p>\n", page->stream);
    page_write_limit(page, shown, page->history->executors.all.count, "executors");
}
