/* Functions that run on executors. Part of <rdd.h>; include that instead.
 *
 * Each macro stands where a function's heading would, and defines NAME as an rdd_fn. It wraps the
 * body in a loop over a batch, so the compiler inlines it, and records its types, so that a
 * mismatch is refused when the plan is built. IN lists a type and a name per column; OUT lists
 * types:
 *
 *   RDD_MAP(with_length, (bytes, word), (bytes, i64)) { rdd_emit(word, word.size); }
 *
 * Every body sees `task`, its rdd_task. Bodies run on several threads at once. */
#ifndef RDD_FUNCTIONS_H
#define RDD_FUNCTIONS_H

#include "records.h"

RDD__BEGIN

/* A running function's handle. Use the calls below; the fields are visible only for inlining. */
typedef struct rdd_task {
    const void *env;
    void *partition_state;
    void *executor_state;
    uint32_t record;
    bool stopped;
    bool uneven; /* some record of an RDD_MAP gave no record, or several */
} rdd_task;

/* Records that a function pulls, a batch at a time. */
typedef struct rdd_input {
    const rdd_batch *batch;
    uint32_t at;
    uint32_t end;
    const rdd_batch *key; /* for RDD_GROUP */
} rdd_input;

typedef enum rdd_role {
    RDD_ROLE_MAP,
    RDD_ROLE_FILTER,
    RDD_ROLE_FOLD,
    RDD_ROLE_COMPARE,
    RDD_ROLE_PARTITIONER,
    RDD_ROLE_STREAM,
    RDD_ROLE_GROUP,
    RDD_ROLE_SUM,
    RDD_ROLE_MIN,
    RDD_ROLE_MAX
} rdd_role;

/* The signatures of the loops that the macros define, one for each role. */
typedef void rdd_map_code(const rdd_batch *batch, rdd_out *out, rdd_task *task);
typedef uint32_t rdd_filter_code(const rdd_batch *batch, uint32_t *kept, rdd_task *task);
/* Record i goes into state ids[i], or none if that is RDD__SKIP. Without ids, all go to state 0. */
typedef void rdd_fold_code(rdd_states *const *states, const uint32_t *ids, const rdd_batch *batch,
                           rdd_task *task);
/* Compares each listed row of `a` with one row of `b`. */
typedef void rdd_compare_code(const rdd_column *a, const uint32_t *a_rows, uint32_t count,
                              const rdd_column *b, uint32_t b_row, int *signs, rdd_task *task);
typedef void rdd_partitioner_code(const rdd_batch *keys, uint64_t *targets, rdd_task *task);
typedef void rdd_stream_code(rdd_input *const *inputs, rdd_out *out, rdd_task *task);
#define RDD__SKIP UINT32_MAX

/* A function's code and types, in static storage. Type lists end with NULL. */
typedef struct rdd_code {
    const char *name;
    rdd_role role;
    void (*run)(void);
    const rdd_type *const *in;     /* NULL accepts any records */
    const rdd_type *const *second; /* RDD_ZIP's right side, or RDD_GROUP's key */
    const rdd_type *const *out;    /* for a fold, the type of its state */
    bool per_record;               /* how its input is cut into batches makes no difference to it */
    /* Set in C++, where it calls a hook and turns an exception into a failure of the task. */
    void (*call_hook)(void (*hook)(rdd_task *task), rdd_task *task);
} rdd_code;

/* Mutable state for a function. Any member may be NULL. What a set-up returns goes to its
 * tear-down, and to rdd_executor_state or rdd_partition_state. Functions with the same
 * executor_setup share one state per executor, from all its threads. */
typedef struct rdd_hooks {
    void *(*executor_setup)(rdd_task *task);
    void (*executor_teardown)(void *state);
    void *(*partition_setup)(rdd_task *task);
    void (*partition_teardown)(void *state, rdd_task *task);
} rdd_hooks;

typedef struct rdd_broadcast rdd_broadcast;
enum { RDD_MAX_BROADCASTS = 4 };

/* A function together with its environment, hooks and broadcasts. Pass it by value. */
typedef struct rdd_fn {
    const rdd_code *code;
    const void *env;
    size_t env_size;
    rdd_hooks hooks;
    rdd_broadcast *broadcasts[RDD_MAX_BROADCASTS];
    uint32_t broadcast_count;
} rdd_fn;

/* `fn` with an environment: flat bytes, copied by the call that takes the result. */
RDD_API rdd_fn rdd_with(rdd_fn fn, const void *env, size_t size);
#define RDD_WITH(fn, variable) rdd_with(fn, &(variable), RDD__FLAT_SIZE(variable))
RDD_API rdd_fn rdd_with_hooks(rdd_fn fn, rdd_hooks hooks);
/* Broadcasts are numbered from 0 in the order they are attached, and live as long as the RDD. */
RDD_API rdd_fn rdd_with_broadcast(rdd_fn fn, rdd_broadcast *broadcast);

/* Reducers for any number of columns. RDD_SUM adds numbers, and arrays or structs of them element
 * by element; integers wrap. RDD_MIN and RDD_MAX use the order that sorting uses. */
RDD_API rdd_fn rdd__builtin(rdd_role role);
#define RDD_SUM rdd__builtin(RDD_ROLE_SUM)
#define RDD_MIN rdd__builtin(RDD_ROLE_MIN)
#define RDD_MAX rdd__builtin(RDD_ROLE_MAX)

/* ---- Inside a function ----
 *
 * A function may start threads, as with OpenMP, but only its own thread may emit, pull records,
 * draw random numbers, use the scratch memory or add to accumulators. Any other fails the task. */

RDD__INLINE const void *rdd_env(const rdd_task *task) { return task->env; }
RDD__INLINE void *rdd_partition_state(const rdd_task *task) { return task->partition_state; }
RDD__INLINE void *rdd_executor_state(const rdd_task *task) { return task->executor_state; }
RDD_API size_t rdd_env_size(const rdd_task *task);
/* An attached broadcast's bytes, aligned for any type. If there is none, fails the task and
 * gives NULL data. */
RDD_API rdd_bytes rdd_broadcast_value(rdd_task *task, uint32_t index);
RDD_API uint32_t rdd_partition_index(const rdd_task *task);
/* 0 for a task's first attempt. */
RDD_API uint32_t rdd_attempt(const rdd_task *task);
RDD_API uint32_t rdd_executor_id(const rdd_task *task);
/* The file the current record came from; NULL after a shuffle or a persisted RDD. */
RDD_API const char *rdd_source_file(const rdd_task *task);
/* Seeded by RDD_SEED, the RDD and the partition, so a rerun draws the same numbers. Other RDDs and
 * actions do not change them. RDDs that are made alike, as in a loop, each draw their own. */
RDD_API uint64_t rdd_random(rdd_task *task);
/* In [0, 1). */
RDD_API double rdd_uniform(rdd_task *task);
/* At least `size` aligned bytes, which keep their contents and last until the next call. */
RDD_API void *rdd_scratch(rdd_task *task, size_t size);
/* A copy of `text` with a terminator, in that same memory. */
RDD_API const char *rdd_c_string(rdd_task *task, rdd_bytes text);
/* Fails the task with a message, to which a text record's file and line are added. Return next. */
RDD_API void rdd_fail(rdd_task *task, const char *format, ...) RDD__PRINTF(2);

/* A total that tasks add to and the driver reads. It is flat: put it in an environment. */
typedef struct rdd_accumulator {
    uint32_t id;
} rdd_accumulator;

RDD_API void rdd_add_i64(rdd_task *task, rdd_accumulator accumulator, int64_t amount);
RDD_API void rdd_add_f64(rdd_task *task, rdd_accumulator accumulator, double amount);

RDD_API bool rdd__refill(rdd_input *input);
/* Identifies the calling thread. Being `const`, two calls in one C function are known to agree, so
 * the checks below cost nothing in a body that starts no thread. */
RDD_API const void *rdd__thread(void) __attribute__((const));
/* Fails the task, because `call` was made from another thread than the function's.
 */
RDD_API void rdd__refuse_thread(rdd_task *task, const char *call);

/* What rdd_emit and rdd_next need to know of the running function. */
typedef struct rdd__frame {
    rdd_task *task;
    const void *thread;
    rdd_out *out;
    rdd_input *const *inputs;
    uint32_t emitted; /* for the current record of an RDD_MAP */
} rdd__frame;

RDD__END
#include "cxx.h"
RDD__BEGIN

/* Copies one record out. False once no more are wanted, as after `take` has enough. */
#define rdd_emit(...) rdd__emit(rdd__here, __VA_ARGS__)
/* Fills one pointer per column with the next record, valid until the next call. False at the end.
 */
#define rdd_next(...) rdd__next(rdd__here, __VA_ARGS__)
#define rdd_next_right(...) rdd__next_right(rdd__here, __VA_ARGS__)
/* In a per-batch body: one value, or a whole column of numbers or structs as a C array. */
#define RDD_AT(batch, T, column, row) rdd__get_##T(&(batch)->columns[column], row)
#define RDD_COLUMN(batch, T, column) \
    ((const rdd__flat_##T *)(const void *)(batch)->columns[column].data)

/* clang-format off */
#define RDD__TYPE_OF(x, i, T, v) &rdd__type_##T,
#define RDD__PARAMETER(x, i, T, v) , RDD__UNUSED rdd_##T v
#define RDD__NAME(x, i, T, v) , v
#define RDD__POINTER(x, i, T, v) , rdd_##T *v
#define RDD__COLUMN(from, i, T, v) from[i],
#define RDD__ARGUMENT(x, i, T, v) , rdd__get_##T(&rdd__columns[i], rdd__row)
#define RDD__KEY_ARGUMENT(x, i, T, v) , rdd__get_##T(&inputs[0]->key->columns[i], 0)
#define RDD__PUT(x, i, T, v) if (!rdd__put_##T(out, i, v)) return false;
#define RDD__TAKE(x, i, T, v) *v = rdd__get_##T(&input->batch->columns[i], input->at);
#define RDD__NAMED(m, x, list) RDD__PAIRS(m, x, RDD__OPEN list)
#define RDD__BARE(m, x, list) RDD__TYPES(m, x, RDD__OPEN list)
#define RDD__TASK RDD__UNUSED rdd_task *task
#define RDD__SIGNATURE(name, types) static const rdd_type *const name[] = {types NULL};

/* The loop over a batch. It copies the column descriptors, so that the compiler need not reload
 * them after each store. */
#define RDD__EACH_RECORD(IN) \
    const rdd_column rdd__columns[] = {RDD__NAMED(RDD__COLUMN, batch->columns, IN)}; \
    for (uint32_t rdd__row = 0, rdd__count = batch->count; \
         rdd__row < rdd__count && (task->record = rdd__row, !task->stopped); rdd__row++)

#define RDD__DEFINE(name, role, in, second, out) RDD__DEFINE_AS(name, role, in, second, out, false)
#define RDD__DEFINE_PER_RECORD(name, role, in, out) RDD__DEFINE_AS(name, role, in, NULL, out, true)
#define RDD__DEFINE_AS(name, role, in, second, out, per_record) \
    static const rdd_code name##_rdd_code = \
        {#name, role, (void (*)(void))name##_rdd_run, in, second, out, per_record, RDD__HOOK_CALLER}; \
    RDD__CONSTANT rdd_fn name = {&name##_rdd_code, NULL, 0, {NULL, NULL, NULL, NULL}, {NULL}, 0};

#define RDD__FRAME(out, inputs) rdd__frame rdd__current = {task, rdd__thread(), out, inputs, 0};
#define RDD__HERE_PARAMETER , RDD__UNUSED rdd__frame *rdd__here
#define RDD__REQUIRE_OWN_THREAD(call) \
    if (RDD__UNLIKELY(frame->thread != rdd__thread())) { \
        rdd__refuse_thread(frame->task, call); \
        return false; \
    }

#define RDD__EMIT_FUNCTION(name, OUT) \
    RDD__INDIRECT bool name(rdd__frame *frame RDD__BARE(RDD__PARAMETER, , OUT)) { \
        RDD__REQUIRE_OWN_THREAD("rdd_emit") \
        rdd_out *out = frame->out; \
        frame->emitted++; \
        if (RDD__UNLIKELY(out->count == out->capacity) && !rdd__make_room(out)) return false; \
        RDD__BARE(RDD__PUT, , OUT) \
        out->count++; \
        return true; \
    }
#define RDD__EMITTER(name, OUT) \
    RDD__SIGNATURE(name##_rdd_out, RDD__BARE(RDD__TYPE_OF, , OUT)) \
    RDD__EMIT_FUNCTION(name##_rdd_emit, OUT)
#define RDD__EMITS(name) RDD__HERE_PARAMETER, RDD__UNUSED __typeof__(name##_rdd_emit) *rdd__emit

#define RDD__READER(name, side, IN) \
    RDD__SIGNATURE(name##_types, RDD__BARE(RDD__TYPE_OF, , IN)) \
    RDD__INDIRECT bool name(rdd__frame *frame RDD__BARE(RDD__POINTER, , IN)) { \
        RDD__REQUIRE_OWN_THREAD("rdd_next") \
        rdd_input *input = frame->inputs[side]; \
        if (RDD__UNLIKELY(input->at == input->end) && !rdd__refill(input)) return false; \
        RDD__BARE(RDD__TAKE, , IN) \
        input->at++; \
        return true; \
    }
#define RDD__READS(name) , RDD__UNUSED __typeof__(name##_rdd_next) *rdd__next

/* Lets a helper function or a callback emit. Declares the opaque type T, for outputs of these
 * columns, and rdd_emit_T(T *output, ...), which works as rdd_emit does:
 *
 *   RDD_OUTPUT(counts, (bytes, i64));
 *   static void found(counts *output, rdd_bytes word) { rdd_emit_counts(output, word, 1); } */
#define RDD_OUTPUT(T, OUT) \
    typedef struct T T; \
    RDD__EMIT_FUNCTION(rdd__emit_##T, OUT) \
    RDD__INLINE bool rdd_emit_##T(T *output RDD__BARE(RDD__PARAMETER, , OUT)) { \
        return rdd__emit_##T((rdd__frame *)(void *)output RDD__BARE(RDD__NAME, , OUT)); \
    } \
    struct T

/* In a body: its output as a T *, valid until the body returns. Other columns do not compile. */
#ifdef __cplusplus
#define rdd_output(T) ((void)(rdd__emit == rdd__emit_##T), (T *)(void *)rdd__here)
#else
#define rdd_output(T) ((void)sizeof(struct { \
    _Static_assert(RDD__HAS_TYPE(*rdd__emit, __typeof__(rdd__emit_##T)), \
                   "this function emits other columns than RDD_OUTPUT lists for " #T); \
    char unused; }), (T *)(void *)rdd__here)
#endif

/* Calls rdd_emit for each record it makes: once for map, key_by and the like, any number of times
 * for flat_map. */
#define RDD_MAP(name, IN, OUT) \
    RDD__EMITTER(name, OUT) \
    RDD__SIGNATURE(name##_rdd_in, RDD__NAMED(RDD__TYPE_OF, , IN)) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name) RDD__NAMED(RDD__PARAMETER, , IN)); \
    static void name##_rdd_run(const rdd_batch *batch, rdd_out *out, rdd_task *task) { \
        bool rdd__uneven = false; \
        RDD__CATCHING(RDD__EACH_RECORD(IN) { \
            RDD__FRAME(out, NULL) \
            name##_body(task, &rdd__current, name##_rdd_emit RDD__NAMED(RDD__ARGUMENT, , IN)); \
            rdd__uneven |= rdd__current.emitted != 1; \
        }) \
        task->uneven |= rdd__uneven; \
    } \
    RDD__DEFINE_PER_RECORD(name, RDD_ROLE_MAP, name##_rdd_in, name##_rdd_out) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name) RDD__NAMED(RDD__PARAMETER, , IN))

/* The same, once per `batch`. IN lists types only. */
#define RDD_MAP_BATCH(name, IN, OUT) \
    RDD__EMITTER(name, OUT) \
    RDD__SIGNATURE(name##_rdd_in, RDD__BARE(RDD__TYPE_OF, , IN)) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name), const rdd_batch *batch); \
    static void name##_rdd_run(const rdd_batch *batch, rdd_out *out, rdd_task *task) { \
        RDD__FRAME(out, NULL) \
        RDD__CATCHING(name##_body(task, &rdd__current, name##_rdd_emit, batch);) \
    } \
    RDD__DEFINE(name, RDD_ROLE_MAP, name##_rdd_in, NULL, name##_rdd_out) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name), const rdd_batch *batch)

/* Returns whether to keep the record. */
#define RDD_FILTER(name, IN) \
    RDD__SIGNATURE(name##_rdd_in, RDD__NAMED(RDD__TYPE_OF, , IN)) \
    RDD__INLINE bool name##_body(RDD__TASK RDD__NAMED(RDD__PARAMETER, , IN)); \
    static uint32_t name##_rdd_run(const rdd_batch *batch, uint32_t *kept, rdd_task *task) { \
        uint32_t count = 0; \
        RDD__CATCHING(RDD__EACH_RECORD(IN) { \
            kept[count] = rdd__row; \
            count += name##_body(task RDD__NAMED(RDD__ARGUMENT, , IN)); \
        }) \
        return count; \
    } \
    RDD__DEFINE_PER_RECORD(name, RDD_ROLE_FILTER, name##_rdd_in, NULL) \
    RDD__INLINE bool name##_body(RDD__TASK RDD__NAMED(RDD__PARAMETER, , IN))

/* Writes the rows of `batch` to keep, in rising order, to `kept`, and returns how many. */
#define RDD_FILTER_BATCH(name, IN) \
    RDD__SIGNATURE(name##_rdd_in, RDD__BARE(RDD__TYPE_OF, , IN)) \
    static rdd_filter_code name##_body; \
    static uint32_t name##_rdd_run(const rdd_batch *batch, uint32_t *kept, rdd_task *task) { \
        uint32_t count = 0; \
        RDD__CATCHING(count = name##_body(batch, kept, task);) \
        return count; \
    } \
    RDD__DEFINE(name, RDD_ROLE_FILTER, name##_rdd_in, NULL, NULL) \
    static uint32_t name##_body(const rdd_batch *batch, uint32_t *kept, RDD__TASK)

/* Acts on a record, for rdd_foreach. */
#define RDD_FOREACH(name, IN) \
    RDD__SIGNATURE(name##_rdd_in, RDD__NAMED(RDD__TYPE_OF, , IN)) \
    RDD__INLINE void name##_body(RDD__TASK RDD__NAMED(RDD__PARAMETER, , IN)); \
    static void name##_rdd_run(const rdd_batch *batch, RDD__UNUSED rdd_out *out, rdd_task *task) { \
        RDD__CATCHING(RDD__EACH_RECORD(IN) name##_body(task RDD__NAMED(RDD__ARGUMENT, , IN));) \
    } \
    RDD__DEFINE_PER_RECORD(name, RDD_ROLE_MAP, name##_rdd_in, NULL) \
    RDD__INLINE void name##_body(RDD__TASK RDD__NAMED(RDD__PARAMETER, , IN))

#define RDD__STATE_TYPE(T, v) &rdd__type_##T,
#define RDD__STATE_PARAMETER(T, v) , rdd_##T##_state *v
#define RDD__STATE_OPEN(T, v) \
    rdd_##T##_state rdd__spare; \
    rdd_##T##_state *rdd__state = rdd__open_##T(states[0], rdd__id, &rdd__spare);
#define RDD__STATE_CLOSE(T, v) rdd__close_##T(states[0], rdd__id, rdd__state);

/* Adds a record to a running total, which STATE names as (type, name) and the body gets a pointer
 * to. Change an array or bytes in place, or point it at other memory, which is then copied. */
#define RDD_AGGREGATE(name, STATE, IN) \
    RDD__SIGNATURE(name##_rdd_in, RDD__NAMED(RDD__TYPE_OF, , IN)) \
    RDD__SIGNATURE(name##_rdd_out, RDD__STATE_TYPE STATE) \
    RDD__INLINE void name##_body(RDD__TASK RDD__STATE_PARAMETER STATE \
                                 RDD__NAMED(RDD__PARAMETER, , IN)); \
    static void name##_rdd_run(rdd_states *const *states, const uint32_t *ids, \
                               const rdd_batch *batch, rdd_task *task) { \
        RDD__CATCHING(RDD__EACH_RECORD(IN) { \
            uint32_t rdd__id = ids ? ids[rdd__row] : 0; \
            if (rdd__id == RDD__SKIP) continue; \
            RDD__STATE_OPEN STATE \
            name##_body(task, rdd__state RDD__NAMED(RDD__ARGUMENT, , IN)); \
            RDD__STATE_CLOSE STATE \
        }) \
    } \
    RDD__DEFINE_PER_RECORD(name, RDD_ROLE_FOLD, name##_rdd_in, name##_rdd_out) \
    RDD__INLINE void name##_body(RDD__TASK RDD__STATE_PARAMETER STATE \
                                 RDD__NAMED(RDD__PARAMETER, , IN))

/* The same, once per `batch`, for rdd_aggregate only. IN lists types only. */
#define RDD_AGGREGATE_BATCH(name, STATE, IN) \
    RDD__SIGNATURE(name##_rdd_in, RDD__BARE(RDD__TYPE_OF, , IN)) \
    RDD__SIGNATURE(name##_rdd_out, RDD__STATE_TYPE STATE) \
    RDD__INLINE void name##_body(RDD__TASK RDD__STATE_PARAMETER STATE, const rdd_batch *batch); \
    static void name##_rdd_run(rdd_states *const *states, const uint32_t *ids, \
                               const rdd_batch *batch, rdd_task *task) { \
        const uint32_t rdd__id = 0; \
        if (ids) { \
            rdd_fail(task, "RDD_AGGREGATE_BATCH cannot work by key; use RDD_AGGREGATE"); \
            return; \
        } \
        RDD__STATE_OPEN STATE \
        RDD__CATCHING(name##_body(task, rdd__state, batch);) \
        RDD__STATE_CLOSE STATE \
    } \
    RDD__DEFINE(name, RDD_ROLE_FOLD, name##_rdd_in, NULL, name##_rdd_out) \
    RDD__INLINE void name##_body(RDD__TASK RDD__STATE_PARAMETER STATE, const rdd_batch *batch)

/* Returns the combination of two values of type T. */
#define RDD_REDUCE(name, T, a, b) \
    RDD__INLINE rdd_##T name##_reduce(RDD__TASK, RDD__UNUSED rdd_##T a, RDD__UNUSED rdd_##T b); \
    RDD_AGGREGATE(name, (T, rdd__total), (T, rdd__added)) { \
        rdd_##T rdd__value; \
        memcpy(&rdd__value, rdd__total, sizeof rdd__value); \
        rdd__value = name##_reduce(task, rdd__value, rdd__added); \
        memcpy(rdd__total, &rdd__value, sizeof rdd__value); \
    } \
    RDD__INLINE rdd_##T name##_reduce(RDD__TASK, RDD__UNUSED rdd_##T a, RDD__UNUSED rdd_##T b)

/* Returns a negative number if key a comes first, a positive one if b does, else 0. */
#define RDD_COMPARE(name, T, a, b) \
    RDD__SIGNATURE(name##_rdd_in, RDD__TYPE_OF(, , T, )) \
    RDD__INLINE int name##_body(RDD__TASK, rdd_##T a, rdd_##T b); \
    static void name##_rdd_run(const rdd_column *left, const uint32_t *rows, uint32_t count, \
                               const rdd_column *right, uint32_t right_row, int *signs, \
                               rdd_task *task) { \
        const rdd_column rdd__left = *left; \
        const rdd_##T rdd__right = rdd__get_##T(right, right_row); \
        RDD__CATCHING( \
            for (uint32_t i = 0; i < count; i++) \
                signs[i] = name##_body(task, rdd__get_##T(&rdd__left, rows[i]), rdd__right); \
            return;) \
        memset(signs, 0, count * sizeof *signs); /* reached only after an exception */ \
    } \
    RDD__DEFINE(name, RDD_ROLE_COMPARE, name##_rdd_in, NULL, NULL) \
    RDD__INLINE int name##_body(RDD__TASK, rdd_##T a, rdd_##T b)

/* Returns a key's partition, which is taken modulo the number of partitions. KEY is (type, name). */
#define RDD_PARTITIONER(name, KEY) \
    RDD__SIGNATURE(name##_rdd_in, RDD__NAMED(RDD__TYPE_OF, , KEY)) \
    RDD__INLINE uint64_t name##_body(RDD__TASK RDD__NAMED(RDD__PARAMETER, , KEY)); \
    static void name##_rdd_run(const rdd_batch *batch, uint64_t *targets, rdd_task *task) { \
        RDD__CATCHING(RDD__EACH_RECORD(KEY) \
            targets[rdd__row] = name##_body(task RDD__NAMED(RDD__ARGUMENT, , KEY));) \
    } \
    RDD__DEFINE(name, RDD_ROLE_PARTITIONER, name##_rdd_in, NULL, NULL) \
    RDD__INLINE uint64_t name##_body(RDD__TASK RDD__NAMED(RDD__PARAMETER, , KEY))

/* The loop of a function that is called once, with these arguments after `task` and the frame. */
#define RDD__STREAM_RUN(name, ...) \
    static void name##_rdd_run(rdd_input *const *inputs, rdd_out *out, rdd_task *task) { \
        RDD__FRAME(out, inputs) \
        RDD__CATCHING(name##_body(task, &rdd__current, __VA_ARGS__);) \
    }

/* Makes a partition from nothing, with rdd_emit. */
#define RDD_GENERATE(name, OUT) \
    RDD__EMITTER(name, OUT) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name)); \
    RDD__STREAM_RUN(name, name##_rdd_emit) \
    RDD__DEFINE(name, RDD_ROLE_STREAM, NULL, NULL, name##_rdd_out) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name))

/* Runs once per partition, with rdd_next and rdd_emit. IN lists types only. */
#define RDD_PARTITION(name, IN, OUT) \
    RDD__EMITTER(name, OUT) \
    RDD__READER(name##_rdd_next, 0, IN) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name) RDD__READS(name)); \
    RDD__STREAM_RUN(name, name##_rdd_emit, name##_rdd_next) \
    RDD__DEFINE(name, RDD_ROLE_STREAM, name##_rdd_next_types, NULL, name##_rdd_out) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name) RDD__READS(name))

/* Runs once per partition, with rdd_next, for rdd_foreach_partition. */
#define RDD_FOREACH_PARTITION(name, IN) \
    RDD__READER(name##_rdd_next, 0, IN) \
    RDD__INLINE void name##_body(RDD__TASK RDD__HERE_PARAMETER RDD__READS(name)); \
    RDD__STREAM_RUN(name, name##_rdd_next) \
    RDD__DEFINE(name, RDD_ROLE_STREAM, name##_rdd_next_types, NULL, NULL) \
    RDD__INLINE void name##_body(RDD__TASK RDD__HERE_PARAMETER RDD__READS(name))

#define RDD__READS_RIGHT(name) , RDD__UNUSED __typeof__(name##_rdd_right) *rdd__next_right

/* Runs once per pair of partitions, with rdd_next, rdd_next_right and rdd_emit. */
#define RDD_ZIP(name, LEFT, RIGHT, OUT) \
    RDD__EMITTER(name, OUT) \
    RDD__READER(name##_rdd_next, 0, LEFT) \
    RDD__READER(name##_rdd_right, 1, RIGHT) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name) RDD__READS(name) RDD__READS_RIGHT(name)); \
    RDD__STREAM_RUN(name, name##_rdd_emit, name##_rdd_next, name##_rdd_right) \
    RDD__DEFINE(name, RDD_ROLE_STREAM, name##_rdd_next_types, name##_rdd_right_types, name##_rdd_out) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name) RDD__READS(name) RDD__READS_RIGHT(name))

/* Runs once per key, which KEY names as (type, name). rdd_next streams its values, however many. */
#define RDD_GROUP(name, KEY, VALUES, OUT) \
    RDD__EMITTER(name, OUT) \
    RDD__READER(name##_rdd_next, 0, VALUES) \
    RDD__SIGNATURE(name##_rdd_key, RDD__NAMED(RDD__TYPE_OF, , KEY)) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name) RDD__READS(name) \
                                 RDD__NAMED(RDD__PARAMETER, , KEY)); \
    RDD__STREAM_RUN(name, name##_rdd_emit, name##_rdd_next RDD__NAMED(RDD__KEY_ARGUMENT, , KEY)) \
    RDD__DEFINE(name, RDD_ROLE_GROUP, name##_rdd_next_types, name##_rdd_key, name##_rdd_out) \
    RDD__INLINE void name##_body(RDD__TASK RDD__EMITS(name) RDD__READS(name) \
                                 RDD__NAMED(RDD__PARAMETER, , KEY))
/* clang-format on */

RDD__END

#endif
