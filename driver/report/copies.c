/* The page's maps of copies: for each persisted RDD, a row per executor and a column per partition,
 * or per run of partitions if there are too many. */
#include "driver/report/page.h"
#include "driver/report/wording.h"

#include <math.h>

enum { MOST_MAPS = 12, MOST_COLUMNS = 128, WIDEST_CELL = 28, ROW_HEIGHT = 16, NUMBER_WIDTH = 28 };

enum place { PLACE_MEMORY, PLACE_OFF_HEAP, PLACE_DISK, PLACE_COUNT };
static const char *const places[PLACE_COUNT] = {"memory", "off-heap", "disk"};

struct cell {
    uint32_t copies[PLACE_COUNT];
};

struct grid {
    size_t rows, columns;
    size_t run; /* partitions to a column */
    size_t cell_width;
    struct cell *cells;
};

static void count_copies(struct grid *grid, const struct history *history,
                         const struct logged_block *block) {
    size_t column = block->partition / grid->run;
    if (column >= grid->columns) return;
    array_each (copy, &block->copies) {
        enum place place = copy->memory     ? PLACE_MEMORY
                           : copy->off_heap ? PLACE_OFF_HEAP
                                            : PLACE_DISK;
        for (size_t row = 0; row < grid->rows; row++)
            if (history->executors.all.items[row]->id == copy->executor)
                grid->cells[row * grid->columns + column].copies[place]++;
    }
}

/* A cell fills from the bottom, in proportion to the partitions of its run that are in each place.
 */
static void draw_cell(const struct page *page, const struct grid *grid, size_t row, size_t column) {
    const struct cell *cell = &grid->cells[row * grid->columns + column];
    double bottom = (double)(row + 1) * ROW_HEIGHT - 2;
    for (size_t place = 0; place < PLACE_COUNT; place++) {
        if (cell->copies[place] == 0) continue;
        double height = fmax(1, (ROW_HEIGHT - 2.0) * cell->copies[place] / (double)grid->run);
        bottom -= height;
        fprintf(page->stream, "<rect class=%s x=%zu y=%.1f width=%zu height=%.1f />", places[place],
                DRAWING_MARGIN + column * grid->cell_width, bottom, grid->cell_width - 2, height);
    }
}

static void draw_grid(const struct page *page, const struct grid *grid) {
    fprintf(page->stream, "<svg class=copies viewBox='0 0 %d %zu'>\n", DRAWING_WIDTH,
            (grid->rows + 1) * ROW_HEIGHT);
    for (size_t row = 0; row < grid->rows; row++) {
        fprintf(page->stream,
                "<text x=0 y=%zu>executor %u</text>"
                "<rect class=track x=%d y=%zu width=%zu height=%d />\n",
                row * ROW_HEIGHT + 11, page->history->executors.all.items[row]->id, DRAWING_MARGIN,
                row * ROW_HEIGHT, grid->columns * grid->cell_width - 2, ROW_HEIGHT - 2);
        for (size_t column = 0; column < grid->columns; column++)
            draw_cell(page, grid, row, column);
    }
    size_t baseline = grid->rows * ROW_HEIGHT + 11;
    size_t label_step = grid->cell_width < NUMBER_WIDTH ? 8 : 1;
    fprintf(page->stream, "\n<text class=note x=0 y=%zu>partition</text>", baseline);
    for (size_t column = 0; column < grid->columns; column += label_step)
        fprintf(page->stream, "<text class=note x=%zu y=%zu text-anchor=middle>%zu</text>",
                DRAWING_MARGIN + column * grid->cell_width + grid->cell_width / 2 - 1, baseline,
                column * grid->run);
    fputs("\n</svg>\n", page->stream);
}

static void draw_map(const struct page *page, const struct logged_cache *cache) {
    size_t partitions = MAX(cache->rdd->partitions, 1);
    struct grid grid = {.rows = MIN(page->history->executors.all.count, DRAWN_EXECUTORS),
                        .run = divide_up(partitions, MOST_COLUMNS)};
    grid.columns = divide_up(partitions, grid.run);
    grid.cell_width = MIN(WIDEST_CELL, (DRAWING_WIDTH - DRAWING_MARGIN) / grid.columns);
    grid.cells = xcalloc(grid.rows * grid.columns + 1, sizeof *grid.cells);
    map_each (entry, &cache->blocks) count_copies(&grid, page->history, entry->value);
    fprintf(page->stream, "<h3>%s <span class=note>%s%s</span></h3>\n",
            page_escape(page, wording_rdd(page->arena, cache->rdd)),
            page_escape(page, cache->level),
            cache->ended || cache->dropped ? ", just before it was freed" : "");
    draw_grid(page, &grid);
    free(grid.cells);
}

void page_draw_copies(const struct page *page) {
    size_t count = page->history->caches.count;
    if (count == 0) return;
    size_t shown = MIN(count, MOST_MAPS);
    for (size_t i = 0; i < shown; i++) draw_map(page, page->history->caches.items[i]);
    fputs("<p>", page->stream);
    for (size_t place = 0; place < PLACE_COUNT; place++)
        page_write_key(page, places[place], places[place]);
    fputs("</p>\n", page->stream);
    page_write_limit(page, shown, count, "persisted RDDs");
}
