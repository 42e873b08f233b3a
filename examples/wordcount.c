#include "common/options.h"

static const char usage[] =
    "wordcount IN OUT\n"
    "Writes a line of word, tab and count for each word of IN to the new folder OUT.";

RDD_MAP(split_words, (bytes, line), (bytes, i64)) {
    for (rdd_bytes word; rdd_next_field(&line, &word);) rdd_emit(word, 1);
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    struct options options =
        read_options(context, argv, (struct usage){usage, .fewest = 2, .most = 2});
    rdd *lines = rdd_text_file(context, options.arguments[0], options.partitions);
    rdd *counts = rdd_reduce_by_key(rdd_flat_map(lines, split_words), RDD_SUM, options.partitions);
    rdd_save_text(counts, options.arguments[1]);
    return rdd_stop(context);
}
