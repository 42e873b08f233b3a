#include "edges.h"

#include "lines.h"

struct id_counts {
    rdd_accumulator negative, huge;
};

/* Ids of 2^63 or more are rare, so only a line that is not two signed ids comes here. */
static bool parse_unsigned_ids(rdd_task *task, rdd_bytes line, int64_t *ids) {
    const struct id_counts *counts = rdd_env(task);
    rdd_bytes field;
    for (int i = 0; i < 2; i++) {
        if (!rdd_next_token(&line, " \t,", &field)) return false;
        if (rdd_parse_i64(field, &ids[i]))
            rdd_add_i64(task, counts->negative, ids[i] < 0);
        else if (rdd_parse_u64(field, (uint64_t *)&ids[i]))
            rdd_add_i64(task, counts->huge, 1);
        else
            return false;
    }
    return !rdd_next_token(&line, " \t,", &field);
}

RDD_MAP(parse_edge, (bytes, line), (i64, i64)) {
    if (!has_fields(task, line)) return;
    int64_t ids[2];
    rdd_bytes rest = line;
    if (rdd_parse_i64s(&rest, ids, 2) == 2 && rest.size == 0) {
        if (ids[0] < 0 || ids[1] < 0)
            rdd_add_i64(task, ((const struct id_counts *)rdd_env(task))->negative, 1);
    } else if (!parse_unsigned_ids(task, line, ids)) {
        fail_at(task, "two 64-bit ids", line);
        return;
    }
    rdd_emit(ids[0], ids[1]);
}

struct graph read_graph(const struct options *options) {
    rdd_context *context = options->context;
    struct id_counts counts = {rdd_accumulator_new(context), rdd_accumulator_new(context)};
    rdd *lines = rdd_text_file(context, options->arguments[0], options->partitions);
    rdd *edges = rdd_flat_map(lines, RDD_WITH(parse_edge, counts));
    return (struct graph){edges, counts.negative, counts.huge};
}

RDD_MAP(as_unsigned, (i64, id, f64, value), (u64, f64)) { rdd_emit((uint64_t)id, value); }

rdd *with_original_ids(const struct options *options, const struct graph *graph, rdd *values) {
    if (rdd_accumulator_i64(options->context, graph->huge) == 0) return values;
    if (rdd_accumulator_i64(options->context, graph->negative) > 0)
        quit(options, 1, "%s mixes negative ids with ids of 2^63 or more", options->arguments[0]);
    return rdd_map(values, as_unsigned);
}
