/* Compiled as C and as C++, against an installed librdd. */
#include <rdd.h>

RDD_MAP(square, (i64, number), (i64)) { rdd_emit(number * number); }

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    rdd *squares = rdd_cache(rdd_map(rdd_range(context, 1, 11, 1, 3), square));
    rdd_summary summary;
    if (rdd_count(squares) == 10 && rdd_stats(squares, &summary))
        printf("sum of squares: %.0f\n", summary.sum);
    return rdd_stop(context);
}
