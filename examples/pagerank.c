#include "common/edges.h"

static const char usage[] =
    "pagerank IN OUT ITERATIONS\n"
    "Reads a `from to` line per edge, and writes each id and its rank to the new folder OUT.";

RDD_MAP(first_rank, (i64_array, targets), (f64)) { rdd_emit(1); }

RDD_MAP(share_rank, (i64, id, i64_array, targets, f64, rank), (i64, f64)) {
    double share = rank / (double)targets.count;
    rdd_emit(id, 0); /* keeps an id that nothing links to */
    for (size_t i = 0; i < targets.count; i++) rdd_emit(targets.items[i], share);
}

RDD_MAP(damp, (f64, sum), (f64)) { rdd_emit(0.15 + 0.85 * sum); }

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    struct options options =
        read_options(context, argv, (struct usage){usage, .fewest = 3, .most = 3, .levels = 1});
    uint32_t iterations = count_argument(&options, "ITERATIONS", options.arguments[2], 1);

    struct graph graph = read_graph(&options);
    rdd *links = rdd_set_name(rdd_group_by_key(graph.edges, options.partitions), "links");
    require(&options, rdd_count(rdd_persist(links, options.levels[0])) >= 0);

    /* With the same partitions on both sides, the join moves nothing. */
    uint32_t partitions = rdd_partition_count(links);
    rdd *ranks = rdd_map_values(links, first_rank);
    for (uint32_t i = 0; i < iterations; i++) {
        rdd *shares = rdd_flat_map(rdd_join(links, ranks, partitions), share_rank);
        ranks = rdd_map_values(rdd_reduce_by_key(shares, RDD_SUM, partitions), damp);
    }
    rdd_save_text(with_original_ids(&options, &graph, ranks), options.arguments[1]);
    return rdd_stop(context);
}
