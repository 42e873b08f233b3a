/* The page's lineage graph: sources on the left, and each RDD one column right of its last parent.
 * RDDs that the library made for itself are folded into the edges. */
#include "driver/report/page.h"
#include "driver/report/wording.h"

enum { MOST_NODES = 150, MOST_EDGES = 32, LABEL_CHARACTERS = 25, BOLD_CHARACTERS = 20 };
enum { NODE_WIDTH = 176, NODE_HEIGHT = 54, COLUMN_STEP = 212, ROW_STEP = 68, INSET = 2 };

struct edge {
    const struct vertex *from;
    bool shuffle;
};

struct vertex {
    bool drawn;
    size_t column, row;
    ARRAY(struct edge) edges; /* from the nearest drawn ancestors */
};

struct graph {
    struct vertex *vertices; /* by an RDD's index */
    size_t count;            /* of those placed or folded */
    size_t drawn, wanted;
    size_t heights[MOST_NODES];
    size_t columns, rows;
};

static void add_edge(struct vertex *vertex, struct edge edge) {
    array_each (known, &vertex->edges)
        if (known->from == edge.from && known->shuffle == edge.shuffle) return;
    if (vertex->edges.count < MOST_EDGES) array_push(&vertex->edges, edge);
}

static void link_vertex(struct graph *graph, const struct logged_rdd *rdd) {
    struct vertex *vertex = &graph->vertices[rdd->index];
    array_each (parent, &rdd->parents) {
        const struct vertex *from = &graph->vertices[(*parent)->index];
        if (from->drawn) {
            add_edge(vertex, (struct edge){from, (*parent)->shuffle});
            continue;
        }
        array_each (edge, &from->edges)
            add_edge(vertex, (struct edge){edge->from, edge->shuffle || (*parent)->shuffle});
    }
}

static void place_vertex(struct graph *graph, struct vertex *vertex) {
    array_each (edge, &vertex->edges) {
        if (edge->from->column < vertex->column) continue;
        vertex->column = edge->from->column + 1;
        vertex->row = edge->from->row;
    }
    vertex->row = MAX(vertex->row, graph->heights[vertex->column]);
    vertex->drawn = true;
    graph->heights[vertex->column] = vertex->row + 1;
    graph->columns = MAX(graph->columns, vertex->column + 1);
    graph->rows = MAX(graph->rows, vertex->row + 1);
    graph->drawn++;
}

static void lay_out(struct graph *graph, const struct history *history) {
    bool has_sites = false;
    array_each (rdd, &history->rdds.all) has_sites |= (*rdd)->site[0] != 0;
    array_each (entry, &history->rdds.all) {
        const struct logged_rdd *rdd = *entry;
        bool wanted = !has_sites || rdd->handle;
        graph->wanted += wanted;
        if (graph->drawn == MOST_NODES) continue;
        graph->count++;
        link_vertex(graph, rdd);
        if (wanted) place_vertex(graph, &graph->vertices[rdd->index]);
    }
}

static size_t left_of(const struct vertex *vertex) { return INSET + vertex->column * COLUMN_STEP; }
static size_t top_of(const struct vertex *vertex) { return INSET + vertex->row * ROW_STEP; }

/* An edge that skips columns runs in the gap below its parent's row, where no node can hide it. */
static void draw_edge(const struct page *page, const struct edge *edge, const struct vertex *to) {
    const int gap = COLUMN_STEP - NODE_WIDTH;
    int from_y = (int)top_of(edge->from) + NODE_HEIGHT / 2;
    int y = from_y;
    fprintf(page->stream, "<path class=%s d='M%zu %d", edge->shuffle ? "shuffle" : "edge",
            left_of(edge->from) + NODE_WIDTH, y);
    if (to->column > edge->from->column + 1) {
        y += ROW_STEP / 2;
        fprintf(page->stream, "c%d 0 %d %d %d %dH%zu", gap / 2, gap / 2, y - from_y, gap,
                y - from_y, left_of(to) - (size_t)gap);
    }
    int drop = (int)top_of(to) + NODE_HEIGHT / 2 - y;
    fprintf(page->stream, "c%d 0 %d %d %d %d' />\n", gap / 2, gap / 2, drop, gap, drop);
}

static void draw_label(const struct page *page, const char *attributes, int y, const char *text) {
    fprintf(page->stream, "<text %s x=8 y=%d>%s</text>", attributes, y,
            page_escape(page, wording_shorten(page->arena, text, LABEL_CHARACTERS)));
}

static void draw_node(const struct page *page, const struct logged_rdd *rdd,
                      const struct vertex *vertex) {
    struct arena *arena = page->arena;
    const char *name = wording_rdd_name(arena, rdd);
    fprintf(page->stream,
            "<g transform='translate(%zu %zu)'><title>%s\n%s</title>"
            "<rect class=%s width=%d height=%d rx=6 />",
            left_of(vertex), top_of(vertex), page_escape(page, name), page_escape(page, rdd->site),
            rdd->cache ? "persisted" : "node", NODE_WIDTH, NODE_HEIGHT);
    draw_label(page, "font-weight=600", 16, wording_shorten(arena, name, BOLD_CHARACTERS));
    draw_label(page, "class=note", 31,
               arena_format(arena, "RDD %u%s%s", rdd->id, rdd->site[0] ? ", " : "",
                            wording_file_name(rdd->site)));
    draw_label(page, "class=note", 46,
               rdd->cache ? rdd->cache->level : wording_count(arena, rdd->partitions, "partition"));
    fputs("</g>\n", page->stream);
}

void page_draw_lineage(const struct page *page) {
    const struct history *history = page->history;
    if (history->rdds.all.count == 0) return;
    struct graph graph = {.vertices = xcalloc(history->rdds.all.count, sizeof *graph.vertices)};
    lay_out(&graph, history);

    fprintf(page->stream,
            "<h2>Lineage</h2>\n<div class=scroll><svg id=lineage width=%zu height=%zu>\n",
            graph.columns * COLUMN_STEP, graph.rows * ROW_STEP);
    for (size_t i = 0; i < graph.count; i++) {
        struct vertex *vertex = &graph.vertices[i];
        if (vertex->drawn) {
            array_each (edge, &vertex->edges) draw_edge(page, edge, vertex);
            draw_node(page, history->rdds.all.items[i], vertex);
        }
        array_fini(&vertex->edges);
    }
    fputs("</svg></div>\n<p>", page->stream);
    page_write_key(page, "persisted", "persisted");
    page_write_key(page, "shuffle", "shuffle");
    fputs("</p>\n", page->stream);
    page_write_limit(page, graph.drawn, graph.wanted, "RDDs");
    free(graph.vertices);
}
