/* sweep RESULTS FAILURES: runs an unsafe simulation for 120 parameters, and saves what became of
 * each. With RDD_RESUME=DIR, the same command continues after the job is killed. */
#include <rdd.h>
#include <stdlib.h>
#include <unistd.h>

/* Stands for old code: it keeps its state in a static array, and trusts its input. */
static double simulate(int64_t rate) {
    static const double read_only[100] = {1};
    static double cells[100], *volatile grid;
    grid = rate % 37 == 0 ? (double *)read_only : cells;
    if (rate == 50) exit(2);
    if (rate == 90) pause();
    for (int i = 0; i < 100; i++) grid[i] = i == 50 ? 1 : 0;
    for (int64_t step = 0; step < 200 * rate; step++)
        for (int i = 1; i < 99; i++) grid[i] += 1e-3 * (grid[i - 1] + grid[i + 1] - 2 * grid[i]);
    return grid[50];
}

RDD_MAP(run, (i64, rate), (i64, f64)) { rdd_emit(rate, simulate(rate)); }

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    if (argc != 3) {
        fputs("usage: sweep RESULTS FAILURES\n", stderr);
        rdd_stop(context);
        return 2;
    }
    rdd *failures;
    rdd *results = rdd_try_map(rdd_range(context, 1, 121, 1, 0), run, 2.0, &failures);
    if (rdd_save_text(results, argv[1])) rdd_save_text(failures, argv[2]);
    return rdd_stop(context);
}
