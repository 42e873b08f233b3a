/* Generated points have 16 columns, each an integer or a number with four decimals. */
#include "baseline.h"

#include <math.h>
#include <time.h>

enum { COLUMNS = 16, CENTRES = 10, SCANS = 5 };

static double *points[THREADS];
static size_t counts[THREADS];

static void parse_points(const struct input *input) {
#pragma omp parallel for num_threads(THREADS)
    for (int t = 0; t < THREADS; t++) {
        double *next = points[t] = reserve(input->size * 2);
        for (const char *at = input->cut[t], *end = input->cut[t + 1]; at < end; at++) {
            int minus = *at == '-';
            long digits = 0;
            double scale = 1;
            for (at += minus; *at > ' '; at++)
                if (*at == '.')
                    scale = 1e4;
                else
                    digits = digits * 10 + *at - '0';
            *next++ = (double)((1 - 2 * minus) * digits) / scale;
        }
        counts[t] = (size_t)(next - points[t]) / COLUMNS;
    }
}

static void print_row(const double *row, int from) {
    for (int d = from; d < COLUMNS; d++) printf("%.6f%c", row[d], d < COLUMNS - 1 ? ' ' : '\n');
}

static inline int nearest(const double *point, const double *centres) {
    int best = 0;
    double least = 1e300;
    for (int k = 0; k < CENTRES; k++) {
        const double *centre = &centres[k * COLUMNS];
        double distance = 0;
#pragma omp simd reduction(+ : distance)
        for (int d = 0; d < COLUMNS; d++)
            distance += (point[d] - centre[d]) * (point[d] - centre[d]);
        best = distance < least ? k : best;
        least = distance < least ? distance : least;
    }
    return best;
}

void kmeans(const struct input *input) {
    double centres[CENTRES * COLUMNS];
    parse_points(input);
    memcpy(centres, points[0], sizeof centres);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        double sums[CENTRES * COLUMNS] = {0};
        double members[CENTRES] = {0};
#pragma omp parallel for num_threads(THREADS) reduction(+ : sums, members)
        for (int t = 0; t < THREADS; t++)
            for (double *p = points[t]; p < points[t] + counts[t] * COLUMNS; p += COLUMNS) {
                int best = nearest(p, centres);
                for (int d = 0; d < COLUMNS; d++) sums[best * COLUMNS + d] += p[d];
                members[best]++;
            }
        for (int i = 0; i < CENTRES * COLUMNS; i++)
            if (members[i / COLUMNS] > 0) centres[i] = sums[i] / members[i / COLUMNS];
    }
    for (int k = 0; k < CENTRES; k++) print_row(&centres[k * COLUMNS], 0);
}

void logreg(const struct input *input) {
    double weights[COLUMNS] = {0}; /* the first, which meets the label, stays 0 */
    parse_points(input);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        double gradient[COLUMNS] = {0};
#pragma omp parallel for num_threads(THREADS) reduction(+ : gradient)
        for (int t = 0; t < THREADS; t++)
            for (double *p = points[t]; p < points[t] + counts[t] * COLUMNS; p += COLUMNS) {
                double dot = 0;
                for (int d = 0; d < COLUMNS; d++) dot += weights[d] * p[d];
                double scale = (1 / (1 + exp(-p[0] * dot)) - 1) * p[0];
                for (int d = 0; d < COLUMNS; d++) gradient[d] += scale * p[d];
            }
        for (int d = 1; d < COLUMNS; d++)
            weights[d] -= gradient[d] / (double)(counts[0] + counts[1]);
    }
    print_row(weights, 1);
}

static double seconds_since(struct timespec start) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9;
}

void scan(const struct input *input) {
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    parse_points(input);
    fprintf(stderr, "time parse %.6f\n", seconds_since(start));
    double fastest = 1e9;
    double sum = 0;
    for (int run = 0; run < SCANS; run++) {
        clock_gettime(CLOCK_MONOTONIC, &start);
        sum = 0;
#pragma omp parallel for num_threads(THREADS) reduction(+ : sum)
        for (int t = 0; t < THREADS; t++)
            for (size_t i = 0; i < counts[t] * COLUMNS; i++) sum += points[t][i];
        fastest = fmin(fastest, seconds_since(start));
    }
    fprintf(stderr, "time scan %.6f\n", fastest);
    printf("%.4f\n", sum);
}
