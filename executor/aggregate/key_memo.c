#include "executor/aggregate/key_memo.h"

#include "runtime/base/assert.h"
#include "runtime/base/random.h"

/* What the table made of one batch. */
struct numbering {
    size_t table_bytes;
    uint32_t count;
    uint32_t added;
    uint32_t ids[]; /* `count` of them, and then the `added` rows that brought new keys */
};

void key_memo_init(struct key_memo *memo, struct group_table *groups, uint32_t partition,
                   bool enabled) {
    struct schema key = groups->key;
    *memo = (struct key_memo){.groups = groups, .memo.state = enabled ? MEMO_UNOPENED : MEMO_OFF};
    key_encoder_init(&memo->encoder, key, key.count, NULL);
    builder_init(&memo->keys, key, NULL);
    /* The table's size depends on the keys' types as well as their bytes. */
    uint64_t seed = mix64((uint64_t)partition << 1 | memo->encoder.direct);
    for (const rdd_type *type = key.types; type < key.types + key.count; type++)
        seed = mix64(seed ^ (uint64_t)type->size << 32 ^ (uint64_t)type->kind << 16 ^
                     (uint64_t)type->depth << 1 ^ type->optional);
    memo->memo.seed = seed;
}

void key_memo_fini(struct key_memo *memo) {
    uint32_t count = memo->keys.out.count + key_table_count(&memo->groups->table);
    memo_close(&memo->memo, count >= MEMO_LEAST_KEYS);
    builder_fini(&memo->keys);
    key_encoder_fini(&memo->encoder);
}

void key_memo_stop(struct key_memo *memo) {
    struct builder missed;
    builder_init(&missed, memo->keys.schema, NULL);
    size_t position = 0;
    for (const struct numbering *known; (known = memo_next_recalled(&memo->memo, &position));) {
        uint32_t ids[BATCH_ROWS], fresh[BATCH_ROWS];
        builder_clear(&missed);
        builder_add_rows(&missed, builder_batch(&memo->keys), known->ids, known->count);
        uint32_t added = group_table_insert(memo->groups, builder_batch(&missed), ids, fresh);
        ASSERT(added == known->added);
    }
    builder_fini(&missed);
    builder_fini(&memo->keys);
    memo_close(&memo->memo, false);
}

static uint32_t replay(struct key_memo *memo, const struct numbering *known, const rdd_batch *batch,
                       uint32_t *ids, uint32_t *fresh) {
    ASSERT(known->count == batch->count);
    memcpy(ids, known->ids, known->count * sizeof *ids);
    memcpy(fresh, known->ids + known->count, known->added * sizeof *fresh);
    bool copied = builder_add_rows(&memo->keys, batch, fresh, known->added);
    ASSERT(copied); /* the table held the same keys */
    memo->table_bytes = known->table_bytes;
    return known->added;
}

uint32_t key_memo_insert(struct key_memo *memo, const rdd_batch *batch, uint32_t *ids,
                         uint32_t *fresh) {
    if (memo_wants_keys(&memo->memo)) {
        const struct numbering *known =
            memo_recall(&memo->memo, key_encode(&memo->encoder, batch), batch->count);
        if (known) return replay(memo, known, batch, ids, fresh);
        if (memo->memo.state == MEMO_REPLAYING) key_memo_stop(memo);
    }
    uint32_t added = group_table_insert(memo->groups, batch, ids, fresh);
    memo->table_bytes = group_table_bytes(memo->groups);
    struct numbering *made =
        memo_add(&memo->memo, sizeof *made + (batch->count + added) * sizeof *ids);
    if (made) {
        *made = (struct numbering){memo->table_bytes, batch->count, added};
        memcpy(made->ids, ids, batch->count * sizeof *ids);
        memcpy(made->ids + batch->count, fresh, added * sizeof *fresh);
    }
    return added;
}

rdd_batch key_memo_keys(struct key_memo *memo) {
    return memo->memo.state == MEMO_REPLAYING ? *builder_batch(&memo->keys)
                                              : group_table_keys(memo->groups);
}
