#include "executor/shuffle/spill.h"

#include "executor/blocks/blocks.h"
#include "executor/shuffle/tags.h"

static bool deliver(struct scatter *scatter, uint32_t bucket, const rdd_batch *batch) {
    return spill_file_add(((struct spill *)scatter)->bucket.spill_file, bucket, batch);
}

static bool spill_push(struct sink *sink, const rdd_batch *batch) {
    struct spill *spill = CONTAINER_OF(sink, struct spill, sink);
    uint32_t buckets[BATCH_ROWS];
    spread_keys(key_encode(&spill->encoder, batch), batch->count, spill->level + 1, SPILL_BUCKETS,
                buckets);
    return scatter_add(&spill->scatter, batch, buckets);
}

struct spill *spill_new(const struct step *step, struct schema schema, uint32_t key_columns,
                        unsigned level) {
    struct spill *spill = xmalloc(sizeof *spill);
    *spill = (struct spill){
        .scatter = {.deliver = deliver,
                    .schema = schema,
                    .bucket_count = SPILL_BUCKETS,
                    .memory_limit = step->task->executor->working_memory / 2},
        .sink = {.push = spill_push},
        .bucket = {.step = step, .spill_file = spill_file_new(step->task)},
        .level = level,
    };
    key_encoder_init(&spill->encoder, schema, key_columns, NULL);
    return spill;
}

bool spill_close(struct spill *spill) { return scatter_flush(&spill->scatter); }

struct bucket spill_bucket(const struct spill *spill, uint32_t index) {
    struct bucket bucket = spill->bucket;
    bucket.index = index;
    return bucket;
}

void spill_free(struct spill *spill) {
    if (!spill) return;
    scatter_fini(&spill->scatter);
    key_encoder_fini(&spill->encoder);
    spill_file_free(spill->bucket.spill_file);
    free(spill);
}
