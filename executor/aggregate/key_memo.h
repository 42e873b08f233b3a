/* Stands before a combine's table, and gives the ids that the same keys had in an earlier round
 * (see executor/task/memo.h). While that lasts the table stays empty. If the keys turn out to
 * differ, the table is first given the batches that it missed, so that it is exactly as it would
 * have been, and fills the working memory at the same record. Used by one thread. */
#ifndef EXECUTOR_AGGREGATE_KEY_MEMO_H
#define EXECUTOR_AGGREGATE_KEY_MEMO_H

#include "executor/aggregate/group_table.h"
#include "executor/task/memo.h"

struct key_memo {
    struct group_table *groups;
    struct memo memo;
    struct key_encoder encoder;
    struct builder keys; /* by id, while ids are replayed */
    size_t table_bytes;  /* what group_table_bytes gave after the last batch, or would have */
};

/* Borrows the table, which is empty. Unless `enabled`, every call goes straight to it. */
void key_memo_init(struct key_memo *memo, struct group_table *groups, uint32_t partition,
                   bool enabled);
/* Keeps the memo for later rounds if it is still on. */
void key_memo_fini(struct key_memo *memo);
/* As group_table_insert and group_table_keys. */
uint32_t key_memo_insert(struct key_memo *memo, const rdd_batch *batch, uint32_t *ids,
                         uint32_t *fresh);
rdd_batch key_memo_keys(struct key_memo *memo);
/* Brings the table up to date and turns the memo off. Call it before changing the table. */
void key_memo_stop(struct key_memo *memo);

#endif
