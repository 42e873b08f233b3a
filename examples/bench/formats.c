/* Writes or reads records in one of the RDD file formats, for the benchmark to time.
 *
 *   formats write PATH ROWS    rows of 8 numbers, as one file in the format that PATH's suffix
 * names formats read PATH          prints how many rows there are */
#include <rdd.h>
#include <stdlib.h>

enum { WIDTH = 8 };

RDD_MAP(make_row, (i64, number), (i64_array)) {
    int64_t row[WIDTH];
    for (int i = 0; i < WIDTH; i++) row[i] = (int64_t)(rdd_random(task) % 10000) + number;
    rdd_emit((rdd_i64_array){row, WIDTH});
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    bool writes = argc == 4 && strcmp(argv[1], "write") == 0;
    if (!writes && (argc != 3 || strcmp(argv[1], "read") != 0)) {
        fputs("usage: formats write PATH ROWS, or formats read PATH\n", stderr);
        rdd_stop(context);
        return 2;
    }
    const char *path = argv[2], *suffix = strrchr(path, '.');
    bool is_npy = suffix && !strcmp(suffix, ".npy"), is_binary = suffix && !strcmp(suffix, ".bin");
    const rdd_type *type = RDD_TYPE(i64_array);
    if (writes) {
        rdd *rows = rdd_map(rdd_range(context, 0, strtoll(argv[3], NULL, 10), 1, 0), make_row);
        unsigned format = is_npy ? RDD_SAVE_NPY : is_binary ? RDD_SAVE_BINARY : RDD_SAVE_TEXT;
        rdd_save_as(rows, path, format | RDD_SAVE_ONE_FILE | RDD_SAVE_OVERWRITE);
    } else {
        rdd *rows = is_npy ? rdd_npy_file(context, path, type, 0)
                    : is_binary
                        ? rdd_binary_records(context, path, type, WIDTH * sizeof(int64_t), 0)
                        : rdd_text_file(context, path, 0);
        printf("%lld\n", (long long)rdd_count(rows));
    }
    return rdd_stop(context);
}
