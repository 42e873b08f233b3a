#include "keyed/spill.h"

#include "blocks/blocks.h"
#include "keyed/tags.h"

static bool deliver(struct scatter *scatter, uint32_t lane, const rdd_batch *batch) {
    return spool_add(((struct spill *)scatter)->lane.spool, lane, batch);
}

static bool spill_push(struct sink *sink, const rdd_batch *batch) {
    struct spill *spill = CONTAINER_OF(sink, struct spill, sink);
    uint32_t lanes[BATCH_ROWS];
    spread_keys(key_encode(&spill->encoder, batch), batch->count, spill->level + 1, SPILL_LANES,
                lanes);
    return scatter_add(&spill->scatter, batch, lanes);
}

struct spill *spill_new(const struct step *step, struct schema schema, uint32_t key_columns,
                        unsigned level) {
    struct spill *spill = xmalloc(sizeof *spill);
    *spill = (struct spill){
        .scatter = {.deliver = deliver,
                    .schema = schema,
                    .lane_count = SPILL_LANES,
                    .limit = step->task->executor->grant / 2},
        .sink = {.push = spill_push},
        .lane = {.step = step, .spool = spool_new(step->task)},
        .level = level,
    };
    key_encoder_init(&spill->encoder, schema, key_columns, NULL);
    return spill;
}

bool spill_close(struct spill *spill) { return scatter_flush(&spill->scatter); }

struct lane spill_lane(const struct spill *spill, uint32_t index) {
    struct lane lane = spill->lane;
    lane.index = index;
    return lane;
}

void spill_free(struct spill *spill) {
    if (!spill) return;
    scatter_fini(&spill->scatter);
    key_encoder_fini(&spill->encoder);
    spool_free(spill->lane.spool);
    free(spill);
}
