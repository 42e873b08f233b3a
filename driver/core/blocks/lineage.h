/* The graph of the nodes that the program has defined, and walks over it. No walk recurses, since
 * lineage may be of any depth. */
#ifndef DRIVER_CORE_BLOCKS_LINEAGE_H
#define DRIVER_CORE_BLOCKS_LINEAGE_H

#include "driver/core/state.h"
#include "runtime/base/map.h"

/* How jobs have read a shuffle or a cached RDD. */
struct usage_history {
    uint64_t last_job;
    uint64_t longest_gap; /* in jobs, between two that read it */
    uint8_t drops;        /* because it was stale */
    bool tracked;
};

/* What the driver knows of one node. Each group of fields is written by the file that it names. */
struct rdd_state {
    /* lineage.c */
    const struct node *node;
    ARRAY(struct rdd_state *) children;
    sequence_number visited; /* by the walk with this number */

    /* node_delivery.c */
    ARRAY(uint64_t) sent_to; /* a bit for each executor_index whose executor has the node */
    struct buffer unsent;    /* the encoded node, until it is first sent */
    rdd_bytes encoded;       /* valid only in the step `encoded_in_step` */
    uint64_t encoded_in_step;

    /* directory.c */
    struct block_entry *blocks; /* by partition; NULL unless it is persisted or a shuffle */
    uint32_t stored;            /* blocks with a copy */
    uint32_t replicated;        /* blocks with every copy that they should have */
    struct map_list *map_list;  /* for a shuffle, once an executor has asked; see map_list.h */
    bool warned_of_shortfall;

    /* digests.c */
    sequence_number delivered;         /* when its records last reached the user */
    sequence_number mismatch_reported; /* when the user was last told that they changed */
    bool *affected;                    /* by partition, while a change is being traced */
    uint32_t *counted_epochs; /* by partition: the last in which its updates were counted */

    /* retention.c */
    struct usage_history history;

    /* purge.c */
    bool purging;

    /* scheduler/stages.c, for a shuffle */
    struct stage *stage; /* that is computing its map outputs, or NULL */
    uint64_t last_job;   /* that ran or skipped that stage */
};

typedef ARRAY(struct rdd_state *) rdd_state_list;

static inline bool is_shuffle(const struct rdd_state *state) {
    return state->node->op == OP_SHUFFLE_WRITE;
}

struct lineage *lineage_new(void);
void lineage_free(struct lineage *lineage);

/* NULL if no node has that id. */
struct rdd_state *lineage_find(const struct core *core, uint32_t id);
/* Every struct rdd_state, by id. */
const struct map *lineage_all(const struct core *core);
/* Adds a node, or replaces the one with its id. That is how rdd_persist reaches the core: as a node
 * with another level and a new epoch. Takes over `encoded`. */
void lineage_define(struct core *core, const struct node *node, struct buffer encoded);
void lineage_release(struct core *core, uint32_t id);

/* A walk visits each node at most once, and only one walk may be under way. Begin it, then take
 * nodes with lineage_walk_next until that gives NULL, adding the parents or children of those you
 * choose. */
sequence_number lineage_walk_from(struct core *core, struct rdd_state *start);
struct rdd_state *lineage_walk_next(struct core *core);
void lineage_walk_parents(struct core *core, sequence_number walk, const struct rdd_state *state);
void lineage_walk_children(struct core *core, sequence_number walk, const struct rdd_state *state);

/* The node and all that derive from it, parents first. The caller finishes the list. */
rdd_state_list lineage_descendants(struct core *core, struct rdd_state *state);
/* The largest stored block that a task for this partition would read, or NULL. Sets *recomputes if
 * the task would compute some block that has been computed before. */
const struct block_entry *lineage_cached_input(struct core *core, struct block_id block,
                                               bool *recomputes);

#endif
