/* Alternating least squares: array records, joins, streamed groups and a broadcast. */
#include "common/lines.h"
#include "common/options.h"

#include <math.h>
#include <stdlib.h>

static const char usage[] = "als IN OUT RANK ITERATIONS\n"
                            "Reads `user item rating` lines, writes RANK factors for each id to "
                            "OUT/users and OUT/items, and\n"
                            "prints the root mean square error of the ratings that they predict.";

static const double regularisation = 0.01;

RDD_MAP(parse_rating, (bytes, line), (i64, i64, f64)) {
    if (!has_fields(task, line)) return;
    int64_t ids[2];
    double rating;
    rdd_bytes rest = line;
    if (rdd_parse_i64s(&rest, ids, 2) == 2 && rdd_parse_f64s(&rest, &rating, 1) == 1 &&
        rest.size == 0 && isfinite(rating))
        rdd_emit(ids[0], ids[1], rating);
    else
        fail_at(task, "a user id, an item id and a rating", line);
}

RDD_GROUP(random_factors, (i64, id), (i64, f64), (i64, f64_array)) {
    size_t rank = *(const size_t *)rdd_env(task);
    double *factors = rdd_scratch(task, rank * sizeof *factors);
    for (size_t i = 0; i < rank; i++) factors[i] = rdd_uniform(task);
    rdd_emit(id, (rdd_f64_array){factors, rank});
}

/* Each row is `rank` coefficients and a right-hand side. The matrix is positive definite, so
 * elimination needs no pivoting. */
static void solve(double *rows, size_t rank, double *solution) {
    size_t width = rank + 1;
    for (size_t i = 0; i < rank; i++)
        for (size_t j = 0; j < rank; j++)
            if (j != i)
                rdd_vector_add(rows + j * width, -rows[j * width + i] / rows[i * width + i],
                               rows + i * width, width);
    for (size_t i = 0; i < rank; i++) solution[i] = rows[i * width + rank] / rows[i * width + i];
}

RDD_GROUP(best_factors, (i64, id), (f64, f64_array), (i64, f64_array)) {
    size_t rank = *(const size_t *)rdd_env(task), width = rank + 1;
    double *rows = rdd_scratch(task, (rank * width + rank) * sizeof *rows), rating;
    memset(rows, 0, rank * width * sizeof *rows);
    for (rdd_f64_array other; rdd_next(&rating, &other);) {
        for (size_t i = 0; i < rank; i++) {
            rdd_vector_add(rows + i * width, other.items[i], other.items, rank);
            rows[i * width + i] += regularisation;
            rows[i * width + rank] += rating * other.items[i];
        }
    }
    solve(rows, rank, rows + rank * width);
    rdd_emit(id, (rdd_f64_array){rows + rank * width, rank});
}

/* From (a, b, rating) and each a's factors, finds each b's. */
static rdd *fit(rdd *ratings, rdd *known, size_t rank) {
    uint32_t partitions = rdd_partition_count(ratings);
    rdd *by_other = rdd_select(rdd_join(ratings, known, partitions), (uint32_t[]){1, 2, 3}, 3);
    return rdd_map_groups(by_other, RDD_WITH(best_factors, rank), partitions);
}

struct item {
    int64_t id;
    double factors[];
};

static size_t item_size(size_t rank) { return sizeof(struct item) + rank * sizeof(double); }

static int by_id(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* The broadcast is every struct item, in order of id. */
RDD_MAP(squared_error, (i64, user, i64, id, f64, rating, f64_array, factors), (f64)) {
    rdd_bytes table = rdd_broadcast_value(task, 0);
    size_t size = item_size(factors.count);
    const struct item *item = bsearch(&id, table.data, table.size / size, size, by_id);
    rdd_emit(pow(rating - rdd_vector_dot(factors.items, item->factors, factors.count), 2));
}

static rdd_broadcast *broadcast_items(const struct options *options, rdd *items, size_t rank) {
    rdd_batch *rows = rdd_collect(items);
    require(options, rows);
    char *table = calloc(rows->count, item_size(rank));
    for (size_t i = 0; i < rows->count; i++) {
        struct item *item = (void *)(table + i * item_size(rank));
        item->id = RDD_GET(rows, i64, 0, i);
        memcpy(item->factors, RDD_GET(rows, f64_array, 1, i).items, rank * sizeof(double));
    }
    qsort(table, rows->count, item_size(rank), by_id);
    rdd_broadcast *shared =
        rdd_broadcast_new(options->context, table, rows->count * item_size(rank));
    free(table);
    rdd_batch_free(rows);
    return shared;
}

static void save(const struct options *options, rdd *factors, const char *name) {
    char folder[4096];
    snprintf(folder, sizeof folder, "%s/%s", options->arguments[1], name);
    require(options, rdd_save_text(factors, folder));
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    struct options options =
        read_options(context, argv, (struct usage){usage, .fewest = 4, .most = 4, .levels = 1});
    size_t rank = count_argument(&options, "RANK", options.arguments[2], 1);
    uint32_t iterations = count_argument(&options, "ITERATIONS", options.arguments[3], 1);
    if (rank > 1000) quit(&options, 2, "RANK may be at most 1000");
    rdd_level level = options.levels[0];

    rdd *lines = rdd_text_file(context, options.arguments[0], options.partitions);
    rdd *by_user =
        rdd_persist(rdd_partition_by(rdd_flat_map(lines, parse_rating), options.partitions), level);
    int64_t ratings = rdd_count(by_user);
    require(&options, ratings >= 0);
    if (ratings == 0) quit(&options, 1, "%s has no ratings", options.arguments[0]);
    uint32_t partitions = rdd_partition_count(by_user);
    rdd *by_item = rdd_persist(
        rdd_partition_by(rdd_select(by_user, (uint32_t[]){1, 0, 2}, 3), partitions), level);

    rdd *users, *items = rdd_map_groups(by_item, RDD_WITH(random_factors, rank), partitions);
    do {
        users = fit(by_item, items, rank);
        items = fit(by_user, users, rank);
    } while (--iterations);
    save(&options, rdd_persist(users, level), "users");
    save(&options, rdd_persist(items, level), "items");

    rdd_fn error = rdd_with_broadcast(squared_error, broadcast_items(&options, items, rank));
    rdd_summary errors;
    if (rdd_stats(rdd_map(rdd_join(by_user, users, partitions), error), &errors))
        printf("%.6f\n", sqrt(errors.mean));
    return rdd_stop(context);
}
