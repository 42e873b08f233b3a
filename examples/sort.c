#include "common/options.h"

static const char usage[] =
    "sort IN OUT\n"
    "Writes the lines of IN, in byte order, across the parts of the new folder OUT.";

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    struct options options =
        read_options(context, argv, (struct usage){usage, .fewest = 2, .most = 2});
    rdd *lines = rdd_text_file(context, options.arguments[0], options.partitions);
    rdd_save_text(rdd_sort_by_key(lines, RDD_ASCENDING, options.partitions), options.arguments[1]);
    return rdd_stop(context);
}
