#include "common/points.h"

static const char usage[] =
    "pagerank IN OUT ITERATIONS\n"
    "Reads a `from to` line per edge, and writes each id and its rank to the new folder OUT.";

/* Ids may be signed or unsigned. They are held as i64, and these count which kind was seen. */
struct id_kinds {
    rdd_accumulator negative, huge;
};

/* Ids that only fit unsigned are rare, so they take this slower way. */
static bool take_huge_id(rdd_task *task, rdd_bytes *rest, int64_t *id) {
    rdd_bytes field;
    rdd_add_i64(task, ((const struct id_kinds *)rdd_env(task))->huge, 1);
    return rdd_next_token(rest, " \t,", &field) && rdd_parse_u64(field, (uint64_t *)id);
}

RDD_MAP(parse_edge, (bytes, line), (i64, i64)) {
    if (is_skipped(line)) return;
    int64_t ids[2];
    rdd_bytes rest = line;
    size_t count = 0;
    do {
        size_t end = count + rdd_parse_i64s(&rest, ids + count, 2 - count);
        for (; count < end; count++)
            if (ids[count] < 0)
                rdd_add_i64(task, ((const struct id_kinds *)rdd_env(task))->negative, 1);
    } while (count < 2 && take_huge_id(task, &rest, &ids[count]) && ++count);
    if (count == 2 && rest.size == 0)
        rdd_emit(ids[0], ids[1]);
    else
        fail_at(task, "two 64-bit ids", line);
}

RDD_MAP(first_rank, (i64_array, targets), (f64)) { rdd_emit(1); }

RDD_MAP(share_rank, (i64, id, i64_array, targets, f64, rank), (i64, f64)) {
    double share = rank / (double)targets.count;
    rdd_emit(id, 0); /* keeps an id that nothing links to */
    for (size_t i = 0; i < targets.count; i++) rdd_emit(targets.items[i], share);
}

RDD_MAP(damp, (f64, sum), (f64)) { rdd_emit(0.15 + 0.85 * sum); }

RDD_MAP(as_unsigned, (i64, id, f64, rank), (u64, f64)) { rdd_emit((uint64_t)id, rank); }

int main(int argc, char **argv) {
    struct options options =
        start_example(argc, argv, (struct usage){usage, .fewest = 3, .most = 3, .levels = 1});
    rdd_context *context = options.context;
    uint32_t iterations = count_argument(&options, "ITERATIONS", options.arguments[2], 1);

    struct id_kinds kinds = {rdd_accumulator_new(context), rdd_accumulator_new(context)};
    rdd *lines = rdd_text_file(context, options.arguments[0], options.partitions);
    rdd *edges = rdd_flat_map(lines, RDD_WITH(parse_edge, kinds));
    rdd *links = rdd_persist(rdd_group_by_key(edges, options.partitions), options.levels[0]);
    require(&options, rdd_count(rdd_set_name(links, "links")) >= 0);
    bool is_unsigned = rdd_accumulator_i64(context, kinds.huge) > 0;
    if (is_unsigned && rdd_accumulator_i64(context, kinds.negative) > 0)
        quit(&options, 1, "%s mixes negative ids with ids of 2^63 or more", options.arguments[0]);

    /* With the same partitions on both sides, the join moves nothing. */
    uint32_t partitions = rdd_partition_count(links);
    rdd *ranks = rdd_map_values(links, first_rank);
    while (iterations--) {
        rdd *shares = rdd_flat_map(rdd_join(links, ranks, partitions), share_rank);
        ranks = rdd_map_values(rdd_reduce_by_key(shares, RDD_SUM, partitions), damp);
    }
    rdd_save_text(is_unsigned ? rdd_map(ranks, as_unsigned) : ranks, options.arguments[1]);
    return rdd_stop(context);
}
