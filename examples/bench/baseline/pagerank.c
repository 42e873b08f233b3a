/* Generated ids are below 2^20, so they index plain arrays. */
#include "baseline.h"

enum { VERTICES = 1 << 20 };

struct edges {
    uint32_t *ids; /* from, to, from, to... */
    size_t count;
};

static struct edges parse_edges(const char *at, const char *end, uint32_t *ids) {
    size_t count = 0;
    for (; at < end; at++) {
        uint32_t id = 0;
        while (*at > ' ') id = id * 10 + (uint32_t)(*at++ - '0');
        ids[count++] = id;
    }
    return (struct edges){ids, count};
}

void pagerank(const struct input *input) {
    struct edges edges[THREADS];
    double *sums[THREADS];
#pragma omp parallel for num_threads(THREADS)
    for (int t = 0; t < THREADS; t++) {
        edges[t] = parse_edges(input->cut[t], input->cut[t + 1], reserve(input->size * 2));
        sums[t] = reserve(VERTICES * sizeof(double));
    }
    uint32_t *degree = reserve(VERTICES * sizeof *degree);
    bool *seen = reserve(VERTICES * sizeof *seen);
    for (int t = 0; t < THREADS; t++)
        for (const uint32_t *edge = edges[t].ids; edge < edges[t].ids + edges[t].count; edge += 2) {
            degree[edge[0]]++;
            seen[edge[0]] = seen[edge[1]] = true;
        }

    double *share = reserve(VERTICES * sizeof *share);
    double *rank = reserve(VERTICES * sizeof *rank);
    for (int v = 0; v < VERTICES; v++) rank[v] = 1;
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        for (int v = 0; v < VERTICES; v++) {
            share[v] = rank[v] / (degree[v] + !degree[v]);
            sums[0][v] = sums[1][v] = 0;
        }
#pragma omp parallel for num_threads(THREADS)
        for (int t = 0; t < THREADS; t++)
            for (size_t i = 0; i < edges[t].count; i += 2)
                sums[t][edges[t].ids[i + 1]] += share[edges[t].ids[i]];
        for (int v = 0; v < VERTICES; v++) rank[v] = 0.15 + 0.85 * (sums[0][v] + sums[1][v]);
    }

    FILE *part = open_part(input, 0);
    for (int v = 0; v < VERTICES; v++)
        if (seen[v]) fprintf(part, "%d\t%.10g\n", v, rank[v]);
    fclose(part);
}
