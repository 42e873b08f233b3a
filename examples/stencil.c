/* An ordinary MPI program that uses RDDs for its analysis. It lets heat spread along a rod, of
 * which each rank holds a piece. Every few steps it gives those pieces to an RDD job, which sorts
 * all cells by temperature. Each rank gets one range of temperatures back, and reports on it.
 *
 *   mpirun --oversubscribe -n 4 stencil */
#include <rdd/mpi.h>

#include <math.h>
#include <stdlib.h>

enum { CELLS = 100000, STEPS = 300, STEPS_PER_ANALYSIS = 100 };

/* ---- The simulation, which knows nothing of RDDs ---- */

/* cells[0] and cells[CELLS + 1] copy the neighbours' edges. The rod's two ends are joined. */
static void advance(double *cells, int rank, int ranks) {
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    MPI_Sendrecv(&cells[1], 1, MPI_DOUBLE, left, 0, &cells[CELLS + 1], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&cells[CELLS], 1, MPI_DOUBLE, right, 1, &cells[0], 1, MPI_DOUBLE, left, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    double before = cells[0];
    for (int i = 1; i <= CELLS; i++) {
        double own = cells[i];
        cells[i] += 0.25 * (before - 2 * own + cells[i + 1]);
        before = own;
    }
}

/* ---- The analysis ---- */

/* Runs on rank 0, as the driver. */
static int analyse(rdd_context *context, void *argument) {
    const int *step = argument;
    rdd *temperatures = rdd_from_ranks(context, "cells");
    rdd_summary summary;
    if (!rdd_stats(temperatures, &summary)) return 1;
    printf("step %d: %lld cells, mean %.6f, deviation %.6f\n", *step, (long long)summary.count,
           summary.mean, summary.stdev);
    rdd *sorted = rdd_sort_by_key(temperatures, RDD_ASCENDING, rdd_partition_count(temperatures));
    return rdd_to_ranks(sorted, "sorted") ? 0 : 1;
}

/* Runs on every rank. */
static bool run_analysis(const double *cells, int step, int rank) {
    rdd_offer("cells", RDD_ITEMS(f64, &cells[1]), CELLS);
    if (rdd_run(MPI_COMM_WORLD, analyse, &step) != 0) return false;
    size_t count;
    double *sorted = rdd_receive("sorted", RDD_TYPE(f64), &count);
    if (count)
        printf("step %d: rank %d has %zu cells from %.3f to %.3f\n", step, rank, count, sorted[0],
               sorted[count - 1]);
    free(sorted);
    return true;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double *cells = calloc(CELLS + 2, sizeof *cells);
    if (!cells) abort();
    for (int i = 1; i <= CELLS; i++) cells[i] = 50 + 50 * sin(((double)rank * CELLS + i) / 10);
    bool succeeded = true;
    for (int step = 1; step <= STEPS && succeeded; step++) {
        advance(cells, rank, ranks);
        if (step % STEPS_PER_ANALYSIS == 0) succeeded = run_analysis(cells, step, rank);
    }
    free(cells);
    MPI_Finalize();
    return succeeded ? 0 : 1;
}
