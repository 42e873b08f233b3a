/* librdd: resilient distributed datasets for C.
 *
 * Transformations are lazy and never return NULL: one that fails returns an RDD that carries the
 * error, and the action on it fails. An action that fails returns false, NULL or -1; rdd_error says
 * why. A pair is any record whose first column is its key. A partition count of 0 means the
 * default. Every call but rdd_set, rdd_start and rdd_stop may be made from any thread. */
#ifndef RDD_H
#define RDD_H

#include <stdio.h>

#include "rdd/files.h"
#include "rdd/functions.h"
#include "rdd/mpi_init.h"
#include "rdd/records.h"
#include "rdd/storage.h"
#include "rdd/table.h"
#include "rdd/text.h"
#include "rdd/vector.h"

#define RDD_VERSION "0.1.0"

RDD__BEGIN

/* ---- The job ---- */

/* Gives a setting, such as "RDD_MEMORY", its value unless the environment does. Before rdd_start.
 */
RDD_API void rdd_set(const char *name, const char *value);
/* Returns in the driver; executors serve here and never return. Call it once, before any thread
 * starts. If the job cannot start, it prints why and exits. */
RDD_API rdd_context *rdd_start(int *argc, char ***argv);
/* Ends the job and frees every RDD. Returns 0, or 1 after printing each error left unhandled. */
RDD_API int rdd_stop(rdd_context *context);
/* This thread's latest error, which now counts as handled; NULL if there is none. The text lasts
 * until this thread calls rdd_error again. */
RDD_API const char *rdd_error(rdd_context *context);
/* Fails every action that is running now. */
RDD_API void rdd_cancel(rdd_context *context);
/* The number of task threads the job started with. */
RDD_API uint32_t rdd_default_parallelism(rdd_context *context);

typedef struct rdd_executor {
    uint32_t id;          /* from 1 */
    uint32_t incarnation; /* from 1; rises with each restart */
    bool alive;
    int32_t pid;
    uint32_t threads;
    uint64_t memory;
    char host[256];
} rdd_executor;

/* Fills up to `capacity` entries, and returns how many executors the job has. */
RDD_API uint32_t rdd_executors(rdd_context *context, rdd_executor *executors, uint32_t capacity);

/* ---- Shared values ---- */

/* Functions see the program's global variables as they were when their action began. This marks one
 * of which each process keeps its own:  RDD_PER_PROCESS static FILE *log; */
#define RDD_PER_PROCESS __attribute__((section("rdd_per_process")))

/* An ELF note tells librdd that this program or library has variables that functions may read. */
#ifndef RDD__LIBRARY
__asm__(".pushsection .note.rdd, \"a\", %note\n"
        ".balign 4\n.long 4, 0, 1\n.asciz \"rdd\"\n.popsection");
#endif

/* Copies flat bytes, which each executor then receives once. See rdd_with_broadcast. */
RDD_API rdd_broadcast *rdd_broadcast_new(rdd_context *context, const void *data, size_t size);
/* Its memory goes once no RDD needs it. */
RDD_API void rdd_broadcast_release(rdd_broadcast *broadcast);

RDD_API rdd_accumulator rdd_accumulator_new(rdd_context *context);
/* The totals of rdd_add_i64 and of rdd_add_f64. Retries and recomputation do not change them. */
RDD_API int64_t rdd_accumulator_i64(rdd_context *context, rdd_accumulator accumulator);
RDD_API double rdd_accumulator_f64(rdd_context *context, rdd_accumulator accumulator);

/* ---- Sources (see also rdd/files.h) ---- */

/* One column of the program's records: RDD_ITEMS(i64, numbers), or RDD_ITEMS(bytes, words). */
#define RDD_ITEMS(T, pointer) RDD_ONE(T, pointer)

/* Copies `count` records, and what any bytes or arrays among them point to. */
RDD_API rdd *rdd_parallelize(rdd_context *context, rdd_ref items, size_t count,
                             uint32_t partitions);
RDD_API rdd *rdd_parallelize_pairs(rdd_context *context, rdd_ref keys, rdd_ref values, size_t count,
                                   uint32_t partitions);
/* Copies an action's result, such as rdd_top's, so that it can be saved or joined. */
RDD_API rdd *rdd_parallelize_batch(rdd_context *context, const rdd_batch *rows,
                                   uint32_t partitions);
/* The i64 numbers from `start` up to, but without, `end`. */
RDD_API rdd *rdd_range(rdd_context *context, int64_t start, int64_t end, int64_t step,
                       uint32_t partitions);
/* Runs an RDD_GENERATE once per partition. */
RDD_API rdd *rdd_generate(rdd_context *context, rdd_fn generator, uint32_t partitions);

/* ---- An RDD itself ---- */

/* Gives up the handle. Blocks and shuffle output go once no other RDD needs them. */
RDD_API void rdd_release(rdd *source);
/* Adds a reference, for one more rdd_release. Returns `source`. */
RDD_API rdd *rdd_retain(rdd *source);
RDD_API uint32_t rdd_partition_count(rdd *source);
/* For messages, the event log and the report. Returns `source`. */
RDD_API rdd *rdd_set_name(rdd *source, const char *name);
RDD_API const char *rdd_name(rdd *source);
RDD_API void rdd_print_lineage(rdd *source, FILE *stream);

/* Ending a scope releases each RDD and broadcast that its thread made since it began, unless the
 * program has released it already. rdd_retain keeps an RDD past the end. Scopes nest, and ending
 * one also ends those inside it. */
typedef struct rdd_scope rdd_scope;
RDD_API rdd_scope *rdd_scope_begin(rdd_context *context);
RDD_API void rdd_scope_end(rdd_scope *scope);

/* ---- Narrow transformations ---- */

/* `fn` emits exactly one record for each it gets. */
RDD_API rdd *rdd_map(rdd *source, rdd_fn fn);
RDD_API rdd *rdd_flat_map(rdd *source, rdd_fn fn);
/* As rdd_flat_map, for code that may crash, hang or keep static state: `fn` runs in worker
 * processes of one thread. A record on which it crashes, exits, throws, calls rdd_fail or runs for
 * more than `seconds` (0: no limit) goes to *failed, as its own columns and then the reason as
 * bytes, and what it had emitted is dropped. Each record runs once for both RDDs. `failed` may be
 * NULL. */
RDD_API rdd *rdd_try_map(rdd *source, rdd_fn fn, double seconds, rdd **failed);
RDD_API rdd *rdd_filter(rdd *source, rdd_fn predicate);
/* Takes an RDD_PARTITION; rdd_partition_index gives it the index. */
RDD_API rdd *rdd_map_partitions(rdd *source, rdd_fn fn);
RDD_API rdd *rdd_union(rdd *first, rdd *second);
RDD_API rdd *rdd_union_all(rdd_context *context, rdd *const *sources, uint32_t count);
/* Keeps the listed columns, in that order. */
RDD_API rdd *rdd_select(rdd *source, const uint32_t *columns, uint32_t count);
/* Merges neighbouring partitions, with no shuffle. */
RDD_API rdd *rdd_coalesce(rdd *source, uint32_t partitions);
/* Without replacement `fraction` is each record's chance; with it, its expected number of copies.
 */
RDD_API rdd *rdd_sample(rdd *source, bool with_replacement, double fraction, uint64_t seed);
/* Fills `parts` with `count` RDDs that share the records out by weight. */
RDD_API void rdd_random_split(rdd *source, const double *weights, uint32_t count, uint64_t seed,
                              rdd **parts);
/* These give the left record's columns, then the right's. */
RDD_API rdd *rdd_cartesian(rdd *left, rdd *right);
RDD_API rdd *rdd_zip(rdd *left, rdd *right);
RDD_API rdd *rdd_zip_partitions(rdd *left, rdd *right, rdd_fn fn);
/* Adds an i64 column of positions. Runs a job to count the partitions, if there are several. */
RDD_API rdd *rdd_zip_with_index(rdd *source);

/* Puts what `key` emits before each record. */
RDD_API rdd *rdd_key_by(rdd *source, rdd_fn key);
RDD_API rdd *rdd_keys(rdd *pairs);
RDD_API rdd *rdd_values(rdd *pairs);
/* `fn` takes and emits values only. The keys, and so the partitioner, stay. */
RDD_API rdd *rdd_map_values(rdd *pairs, rdd_fn fn);
RDD_API rdd *rdd_flat_map_values(rdd *pairs, rdd_fn fn);

/* ---- Wide transformations: each shuffles unless its input is already partitioned to suit ---- */

RDD_API rdd *rdd_repartition(rdd *source, uint32_t partitions);
/* By the key's hash. */
RDD_API rdd *rdd_partition_by(rdd *pairs, uint32_t partitions);
/* By an RDD_PARTITIONER. */
RDD_API rdd *rdd_partition_with(rdd *pairs, rdd_fn partitioner, uint32_t partitions);

RDD_API rdd *rdd_reduce_by_key(rdd *pairs, rdd_fn reducer, uint32_t partitions);
/* Each key's total starts as `zero`; `add` takes in a value and `merge` another total. */
RDD_API rdd *rdd_aggregate_by_key(rdd *pairs, rdd_ref zero, rdd_fn add, rdd_fn merge,
                                  uint32_t partitions);
/* The same, but `create`, an RDD_MAP, makes a total from a key's first value. */
RDD_API rdd *rdd_combine_by_key(rdd *pairs, rdd_fn create, rdd_fn add, rdd_fn merge,
                                uint32_t partitions);
/* Each value column becomes an array, or a list if its values vary in length. */
RDD_API rdd *rdd_group_by_key(rdd *pairs, uint32_t partitions);
/* Streams each key's values through an RDD_GROUP, so a group may exceed memory. */
RDD_API rdd *rdd_map_groups(rdd *pairs, rdd_fn fn, uint32_t partitions);
/* (key, left values, right values), grouped as by rdd_group_by_key. */
RDD_API rdd *rdd_cogroup(rdd *left, rdd *right, uint32_t partitions);

/* (key, left values, right values). A side that may be missing has T_opt columns. */
RDD_API rdd *rdd_join(rdd *left, rdd *right, uint32_t partitions);
RDD_API rdd *rdd_left_outer_join(rdd *left, rdd *right, uint32_t partitions);
RDD_API rdd *rdd_right_outer_join(rdd *left, rdd *right, uint32_t partitions);
RDD_API rdd *rdd_full_outer_join(rdd *left, rdd *right, uint32_t partitions);
RDD_API rdd *rdd_subtract_by_key(rdd *left, rdd *right, uint32_t partitions);

/* These compare whole records. */
RDD_API rdd *rdd_distinct(rdd *source, uint32_t partitions);
RDD_API rdd *rdd_intersection(rdd *left, rdd *right, uint32_t partitions);
RDD_API rdd *rdd_subtract(rdd *left, rdd *right, uint32_t partitions);

/* Neither is 0 or 1, so that Spark's boolean in its place is refused rather than misread. */
typedef enum rdd_order { RDD_ASCENDING = 2, RDD_DESCENDING = 3 } rdd_order;

/* Sorts are stable, and run a job to sample the keys. Numbers go by value with NaN last, bytes as
 * unsigned, arrays and structs element by element, and absent values first. */
RDD_API rdd *rdd_sort_by_key(rdd *pairs, rdd_order order, uint32_t partitions);
/* By the columns that `key` emits. */
RDD_API rdd *rdd_sort_by(rdd *source, rdd_fn key, rdd_order order, uint32_t partitions);
/* By an RDD_COMPARE on the first column. */
RDD_API rdd *rdd_sort_with(rdd *source, rdd_fn comparator, uint32_t partitions);

/* ---- Actions (see also rdd/files.h). Read a batch with RDD_GET; free it with rdd_batch_free ----
 */

RDD_API void rdd_batch_free(rdd_batch *batch);
/* Writes an action's result as rdd_save_text would, or nothing for NULL. Returns `batch`. */
RDD_API rdd_batch *rdd_batch_print(rdd_batch *batch, FILE *stream);

RDD_API int64_t rdd_count(rdd *source);
/* Refused past RDD_MAX_RESULT_SIZE. */
RDD_API rdd_batch *rdd_collect(rdd *source);
RDD_API rdd_batch *rdd_take(rdd *source, size_t count);
/* These give one record, and fail on an empty RDD. */
RDD_API rdd_batch *rdd_first(rdd *source);
RDD_API rdd_batch *rdd_reduce(rdd *source, rdd_fn reducer);
/* `total` gives the zero and receives the result; an array keeps its length. */
RDD_API bool rdd_fold(rdd *source, rdd_ref total, rdd_fn reducer);
RDD_API bool rdd_aggregate(rdd *source, rdd_ref total, rdd_fn add, rdd_fn merge);
RDD_API bool rdd_foreach(rdd *source, rdd_fn fn);
RDD_API bool rdd_foreach_partition(rdd *source, rdd_fn fn);

/* The largest or smallest records, in that order. */
RDD_API rdd_batch *rdd_top(rdd *source, size_t count);
RDD_API rdd_batch *rdd_take_ordered(rdd *source, size_t count);
RDD_API rdd_batch *rdd_take_ordered_with(rdd *source, size_t count, rdd_fn comparator);
/* Each key, or each whole record, followed by an i64 count. */
RDD_API rdd_batch *rdd_count_by_key(rdd *pairs);
RDD_API rdd_batch *rdd_count_by_value(rdd *source);
/* The values of one key. Reads one partition if the RDD has a partitioner. */
RDD_API rdd_batch *rdd_lookup(rdd *pairs, rdd_ref key);

typedef struct rdd_summary {
    int64_t count;
    double sum, mean, min, max;
    double variance, stdev; /* of the population */
    double sample_variance, sample_stdev;
} rdd_summary;

/* For one column of numbers. */
RDD_API bool rdd_stats(rdd *numbers, rdd_summary *summary);

/* Brings one partition at a time to the driver. */
typedef struct rdd_iterator rdd_iterator;
RDD_API rdd_iterator *rdd_iterator_new(rdd *source);
/* The next partition that has records, valid until the next call. NULL at the end or on failure. */
RDD_API const rdd_batch *rdd_iterator_next(rdd_iterator *iterator);
RDD_API void rdd_iterator_free(rdd_iterator *iterator);

RDD__END

#include "rdd/sites.h"

#endif
