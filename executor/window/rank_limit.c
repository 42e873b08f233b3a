/* A row's score is the first eight bytes of its encoded sort key, so a row with a greater score
 * ranks later. Each window partition keeps its least scores, one for each wanted rank, and the last
 * of them is its cutoff. Rows within the cutoff are held. Cutoffs fall as more rows come, so the
 * held ones are tested again before they go on, at the end or when the working memory is full. */
#include "executor/window/rank_limit.h"

#include "executor/aggregate/group_table.h"
#include "executor/expressions/steps.h"
#include "executor/task/invocation.h"

/* If this many partitions have had hardly more than a row each, the step gives up. */
enum { TRIAL_PARTITIONS = 64 * 1024 };
enum { PREFETCH_DISTANCE = 32 };

struct __attribute__((packed, aligned(4))) candidate {
    uint64_t score;
    uint32_t partition;
};

struct limiter {
    struct rank_limit limit;
    struct group_table partitions;
    struct key_encoder order;
    struct buffer scores; /* `last_rank` for each partition, ascending */
    struct builder held;
    struct buffer candidates; /* for each held row */
    uint64_t seen;            /* rows, since the held ones last went on */
};

static inline uint64_t *scores_of(const struct limiter *limiter, size_t partition) {
    return (uint64_t *)(void *)limiter->scores.data + partition * limiter->limit.last_rank;
}

/* Carries the greater of two scores along, which needs no branch. */
static inline void insert_score(uint64_t *scores, struct rank_limit limit, uint64_t score) {
    for (size_t rank = 0; rank < limit.last_rank; rank++) {
        uint64_t known = scores[rank];
        scores[rank] = MIN(known, score);
        score = MAX(known, score) | -(uint64_t)(limit.dense & (known == score));
    }
}

static void hold_candidates(struct limiter *limiter, const rdd_batch *batch) {
    const struct rank_limit limit = limiter->limit;
    uint32_t ids[BATCH_ROWS + PREFETCH_DISTANCE] = {0}, rows[BATCH_ROWS];
    size_t added = limit.partition_keys ? group_table_insert(&limiter->partitions, batch, ids, rows)
                                        : !limiter->seen;
    size_t bytes = added * limit.last_rank * sizeof(uint64_t);
    memset(buffer_extend(&limiter->scores, bytes), 0xff, bytes);

    rdd_batch key = batch_columns(batch, limit.partition_keys, 1);
    const rdd_column encoded = *key_encode(&limiter->order, &key);
    struct candidate *found = buffer_extend(&limiter->candidates, batch->count * sizeof *found);
    const uint64_t *cutoffs = scores_of(limiter, 1) - 1;
    const size_t stride = limit.last_rank;
    uint32_t count = 0;
    for (uint32_t row = 0, end = batch->count; row < end; row++) {
        __builtin_prefetch(&cutoffs[ids[row + PREFETCH_DISTANCE] * stride]);
        rdd_bytes cell = rdd_cell(&encoded, row);
        uint64_t score = load_prefix(cell.data, cell.size);
        found[count] = (struct candidate){score, ids[row]};
        rows[count] = row;
        count += score <= cutoffs[ids[row] * stride];
    }
    limiter->candidates.size -= (batch->count - count) * sizeof *found;
    for (uint32_t i = 0; i < count; i++)
        insert_score(scores_of(limiter, found[i].partition), limit, found[i].score);
    /* The working memory is at most 1 GiB, well below the limit of a column. */
    if (!builder_add_rows(&limiter->held, batch, rows, count)) out_of_memory(batch_bytes(batch));
    limiter->seen += batch->count;
}

static void release_held(struct limiter *limiter, struct builder *output) {
    const rdd_batch *held = builder_batch(&limiter->held);
    const struct candidate *candidates = (const void *)limiter->candidates.data;
    for (uint32_t first = 0; first < held->count; first += BATCH_ROWS) {
        uint32_t rows[BATCH_ROWS], count = 0;
        for (uint32_t row = first; row < MIN(first + BATCH_ROWS, held->count); row++) {
            rows[count] = row;
            count +=
                candidates[row].score <= scores_of(limiter, candidates[row].partition + 1U)[-1];
        }
        if (!builder_add_rows(output, held, rows, count)) break;
    }
    builder_clear(&limiter->held);
    if (limiter->limit.partition_keys) group_table_clear(&limiter->partitions);
    limiter->scores.size = limiter->candidates.size = limiter->seen = 0;
}

static size_t limiter_bytes(const struct limiter *limiter) {
    return (limiter->limit.partition_keys ? group_table_bytes(&limiter->partitions) : 0) +
           growing_bytes(limiter->scores.size + limiter->candidates.size +
                         builder_bytes(&limiter->held));
}

static bool partitions_seldom_repeat(const struct limiter *limiter) {
    size_t partitions = limiter->scores.size / sizeof(uint64_t) / limiter->limit.last_rank;
    return partitions >= TRIAL_PARTITIONS && limiter->seen <= partitions + partitions / 4;
}

static void run_rank_limit(rdd_input *const *inputs, rdd_out *out, rdd_task *task) {
    struct builder *output = builder_of(out);
    struct limiter limiter = {.limit = *(const struct rank_limit *)rdd_env(task)};
    const uint32_t keys = limiter.limit.partition_keys;
    const uint8_t flags = (uint8_t)limiter.limit.order_flags;
    const size_t memory = invocation_of(task)->step->task->executor->working_memory;
    if (keys) group_table_init(&limiter.partitions, schema_slice(output->schema, 0, keys), memory);
    key_encoder_init(&limiter.order, schema_slice(output->schema, keys, 1), 1, &flags);
    builder_init(&limiter.held, output->schema, NULL);

    while (!partitions_seldom_repeat(&limiter) && rdd__refill(inputs[0])) {
        hold_candidates(&limiter, inputs[0]->batch);
        if (limiter_bytes(&limiter) > memory) release_held(&limiter, output);
    }
    bool gave_up = partitions_seldom_repeat(&limiter);
    if (!task->stopped) release_held(&limiter, output);

    if (keys) group_table_fini(&limiter.partitions);
    key_encoder_fini(&limiter.order);
    builder_fini(&limiter.held);
    buffer_fini(&limiter.scores);
    buffer_fini(&limiter.candidates);
    if (gave_up && builder_flush(output))
        while (rdd__refill(inputs[0])) emit_batch(output, inputs[0]->batch);
}

static const rdd_code rank_limit_code = {"rank limit", RDD_ROLE_STREAM,
                                         .run = (void (*)(void))run_rank_limit};
const rdd_fn rank_limit_step = {.code = &rank_limit_code};
