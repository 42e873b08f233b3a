/* An MPI program that runs jobs with rdd_run, and programs that misplace MPI_Init. */
#include "support/check.h"

#include <rdd/mpi.h>

#include <dirent.h>
#include <signal.h>

RDD_STRUCT(point, (i64, index), (f64, value), (i32, rank));

/* Rank 0 has none, and the others more than one transfer's worth. */
static size_t cells_of(int rank) { return 150000 * (size_t)rank; }

static int own_rank, rank_count;
static int64_t factor;

static point *offer_cells(int rank) {
    point *cells = calloc(cells_of(rank) + 1, sizeof *cells);
    CHECK(cells);
    for (size_t i = 0; i < cells_of(rank); i++) cells[i] = (point){(int64_t)i, 0.5, rank};
    rdd_offer("cells", RDD_ITEMS(point, cells), cells_of(rank));
    return cells;
}

/* With an environment, first attempts die when most of their partition has reached its rank. */
RDD_MAP(scale, (point, each), (point)) {
    if (rdd_env_size(task) && rdd_attempt(task) == 0 && each.index == 140000) raise(SIGKILL);
    each.value *= (double)factor;
    rdd_emit(each);
}

static int scale_cells(rdd_context *context, void *argument) {
    rdd *cells = rdd_from_ranks(context, "cells");
    CHECK_EQUAL(rdd_executors(context, NULL, 0), rdd_partition_count(cells));
    CHECK_OK(context, rdd_to_ranks(cells, "scaled")); /* the next one replaces it */
    rdd_fn function = argument ? rdd_with(scale, "", 1) : scale;
    CHECK_OK(context, rdd_to_ranks(rdd_map(cells, function), "scaled"));
    CHECK_OK(context, rdd_to_ranks(rdd_range(context, 0, 12, 1, 12), "dealt"));
    return 7;
}

static void round_trip(MPI_Comm comm, bool with_kills) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    point *offered = offer_cells(rank);
    factor += 2;
    CHECK_EQUAL(rdd_run(comm, scale_cells, with_kills ? &rank : NULL), 7);
    free(offered);
    size_t count;
    point *cells = rdd_receive("scaled", RDD_TYPE(point), &count);
    CHECK(cells && count == cells_of(rank));
    for (size_t i = 0; i < count; i++)
        CHECK(cells[i].index == (int64_t)i && cells[i].rank == rank &&
              2 * cells[i].value == (double)factor);
    free(cells);
    int64_t *dealt = rdd_receive("dealt", RDD_TYPE(i64), &count);
    CHECK_EQUAL(count, 12 / size);
    for (size_t i = 0; i < count; i++) CHECK_EQUAL(dealt[i], rank + (int)i * size);
    free(dealt);
    CHECK(!rdd_receive("scaled", RDD_TYPE(point), &count));
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    CHECK(folder);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* A receive that is posted for any message must neither take one of librdd's nor be disturbed. */
static void repeat(void) {
    int got = -1;
    MPI_Request pending;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &pending);
    round_trip(MPI_COMM_WORLD, false);
    int descriptors = count_entries("/proc/self/fd"), threads = count_entries("/proc/self/task");
    round_trip(MPI_COMM_WORLD, false);
    CHECK_EQUAL(count_entries("/proc/self/fd"), descriptors);
    CHECK(count_entries("/proc/self/task") <= threads);
    MPI_Send(&own_rank, 1, MPI_INT, (own_rank + 1) % rank_count, 0, MPI_COMM_WORLD);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, (own_rank + rank_count - 1) % rank_count);
}

static void two_groups(void) {
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, own_rank % 2, own_rank, &half);
    round_trip(half, false);
    MPI_Comm_free(&half);
}

static int misuse(rdd_context *context, void *unused) {
    (void)unused;
    CHECK(rdd_count(rdd_from_ranks(context, "absent")) < 0);
    CHECK_ERROR(context, "rank 0 did not call rdd_offer for \"absent\"");
    CHECK(rdd_count(rdd_from_ranks(context, "not everywhere")) < 0);
    CHECK_ERROR(context, "rank 1: it did not call rdd_offer");
    CHECK(rdd_count(rdd_from_ranks(context, "mixed")) < 0);
    CHECK_ERROR(context, "rank 1: it offers \"mixed\" as (f64), but rank 0 as (i64)");
    CHECK_EQUAL(rdd_run(MPI_COMM_WORLD, misuse, NULL), 1);
    CHECK(!rdd_to_ranks(rdd_zip_with_index(rdd_range(context, 0, 4, 1, 1)), "pairs"));
    return 0; /* with that last error unhandled */
}

static void errors(void) {
    int64_t integer = 1;
    double real = 1;
    if (own_rank != 1) rdd_offer("not everywhere", RDD_ITEMS(i64, &integer), 1);
    rdd_offer("mixed", own_rank == 1 ? RDD_ITEMS(f64, &real) : RDD_ITEMS(i64, &integer), 1);
    CHECK_EQUAL(rdd_run(MPI_COMM_WORLD, misuse, NULL), 1);
    rdd_set("RDD_TRANSPORT", "mpi");
    CHECK_EQUAL(rdd_run(MPI_COMM_WORLD, misuse, NULL), 1);
    rdd_set("RDD_TRANSPORT", "tcp");
    round_trip(MPI_COMM_WORLD, false);
}

int main(int argc, char **argv) {
    static rdd_context *volatile job; /* so that a leak check at exit still finds it */
    CHECK(argc > 1 && !job);
    if (strcmp(argv[1], "start_then_init") == 0) job = rdd_start(&argc, &argv);
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "init_then_start") == 0) job = rdd_start(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    if (strcmp(argv[1], "repeat") == 0) repeat();
    if (strcmp(argv[1], "kills") == 0) round_trip(MPI_COMM_WORLD, true);
    if (strcmp(argv[1], "two_groups") == 0) two_groups();
    if (strcmp(argv[1], "errors") == 0) errors();
    MPI_Finalize();
    puts("finished");
    return 0;
}
