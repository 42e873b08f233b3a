/* An AUTO block is kept in place while there is room. When there is none, the store takes whichever
 * step loses the fewest seconds for each byte that it frees: compressing a block, or moving one out
 * of memory. The block that needs the room is itself a candidate. A block that leaves memory goes
 * to disk if writing it and reading it back is faster than computing it again, and is otherwise
 * dropped. A block never pushes out one of its own RDD, but may have it compressed.
 *
 * The losses come from measurements, kept for each RDD: the time that its lineage takes for a byte
 * of records, and the size and speed of its compressed form. disk.h measures the disk.
 *
 * How often an RDD will be read is predicted from how it has been read. Time is counted in stages
 * that read some AUTO RDD. An RDD is expected to be read again after the shorter of its last two
 * gaps. Once the longer has passed it is overdue, and its worth falls quickly, so a working set
 * that moves is followed. A new RDD is expected to be read by the very next stage, unless the new
 * RDDs before it were never read again. */
#include "storage/blocks/auto.h"

#include "runtime/base/assert.h"
#include "storage/blocks/compress.h"
#include "storage/blocks/store_state.h"

#include <math.h>

/* A cost that is paid once, such as a write, is spread over the reads of this many stages. */
#define HORIZON 8.0
/* A block displaces another only if it is worth this much more, so that noise causes no churn. */
#define MARGIN 1.25
/* In nanoseconds a byte. Above the first, a few reads repay storing a block in fresh memory. The
 * second is assumed of an RDD of which this executor has only replicas. */
#define LEAST_COST_WORTH_STORING 0.3
#define UNKNOWN_COST 10.0
/* A cost that was measured on fewer bytes is mostly the cost of starting a task. */
#define RELIABLE_BYTES (256 * KIB)

/* This many new RDDs in a row may go unread before the next is doubted. */
enum { UNREAD_ALLOWED = 2 };
/* Only this many RDDs, the least recently read, are weighed for each step. */
enum { MOST_WEIGHED = 64 };

enum form { IN_PLACE, COMPRESSED, FORMS };

struct auto_rdd {
    struct block_queue queues[FORMS]; /* its blocks in memory */
    TAILQ_ENTRY(auto_rdd) link;
    bool listed; /* in the policy's list */

    /* Recent totals, whose ratio is its cost. */
    double nanoseconds;
    double bytes;
    uint64_t measured_bytes;        /* in all */
    struct compression compression; /* zero until it has been measured */
    bool compress_new_blocks;
    bool declined;

    uint64_t last_read;
    uint32_t reads;
    uint32_t gaps[2]; /* between its last three reads */
    uint32_t doubt;   /* added to its age until it is read a second time */
};

struct auto_policy {
    TAILQ_HEAD(, auto_rdd) rdds; /* that may have blocks in memory, least recently read first */
    uint64_t clock;
    uint32_t last_stage;
    uint32_t unread_streak; /* stages that made new RDDs since one was last read a second time */
    uint64_t last_new_rdd;
    size_t compressing_bytes; /* taken beyond the limit by copies that are being compressed */
};

struct auto_policy *auto_policy_new(void) {
    struct auto_policy *policy = xcalloc(1, sizeof *policy);
    TAILQ_INIT(&policy->rdds);
    return policy;
}

void auto_policy_free(struct auto_policy *policy) {
    ASSERT(TAILQ_EMPTY(&policy->rdds) && policy->compressing_bytes == 0);
    free(policy);
}

static void set_listed(struct auto_policy *policy, struct auto_rdd *state, bool listed) {
    if (state->listed && !listed) TAILQ_REMOVE(&policy->rdds, state, link);
    if (!state->listed && listed) TAILQ_INSERT_TAIL(&policy->rdds, state, link);
    state->listed = listed;
}

void auto_rdd_free(struct store *store, struct auto_rdd *state) {
    if (state) set_listed(store->auto_policy, state, false);
    free(state);
}

static struct auto_rdd *state_of(const struct store *store, struct rdd_blocks *rdd_blocks) {
    if (rdd_blocks->auto_state) return rdd_blocks->auto_state;
    struct auto_rdd *state = rdd_blocks->auto_state = xmalloc(sizeof *state);
    *state = (struct auto_rdd){.last_read = store->auto_policy->clock, .gaps = {1, 1}};
    for (size_t i = 0; i < FORMS; i++) TAILQ_INIT(&state->queues[i]);
    return state;
}

static enum form form_of(const struct block *block) {
    return 2 * block->plain_bytes < block->spillable.size ? COMPRESSED : IN_PLACE;
}

struct block_queue *auto_queue_for(struct block *block) {
    struct auto_rdd *state = state_of(block->store, block->rdd_blocks);
    set_listed(block->store->auto_policy, state, true);
    return &state->queues[form_of(block)];
}

/* ---- Estimates ---- */

/* What is expected of an RDD. Costs are in nanoseconds for each byte of its records. */
struct outlook {
    bool overdue;
    double rate;  /* reads per stage */
    double reads; /* still to come, which share any cost that is paid once */
    double compute;
    struct compression compression;
    struct disk_estimate disk;
};

static double compute_cost(const struct auto_rdd *state) {
    return state->bytes > 0 ? state->nanoseconds / state->bytes : UNKNOWN_COST;
}

static struct outlook outlook_of(struct store *store, const struct auto_rdd *state) {
    double age = (double)(store->auto_policy->clock - state->last_read + state->doubt);
    double shorter = MIN(state->gaps[0], state->gaps[1]);
    double longer = MAX(state->gaps[0], state->gaps[1]);
    bool overdue = age >= longer;
    return (struct outlook){.overdue = overdue,
                            .rate = overdue ? longer / ((age + 1) * (age + 1)) : 1 / shorter,
                            .reads = overdue ? longer / (age + 1) : MAX(HORIZON / shorter, 1),
                            .compute = compute_cost(state),
                            .compression = state->compression.ratio > 0
                                               ? state->compression
                                               : (struct compression){.ratio = 0.5},
                            .disk = disk_estimate(&store->disk)};
}

static double size_in(const struct outlook *outlook, enum form form) {
    return form == COMPRESSED ? outlook->compression.ratio : 1;
}

static double cost_in_memory(const struct outlook *outlook, enum form form) {
    return form == COMPRESSED ? outlook->compression.decode_cost : 0;
}

static double cost_on_disk(const struct outlook *outlook, enum form form, bool written) {
    double write = written ? 0 : outlook->disk.write_cost / outlook->reads;
    return cost_in_memory(outlook, form) +
           size_in(outlook, form) * (outlook->disk.read_cost + write);
}

/* A block that is being copied back into memory has a level without disk. */
static bool has_disk_copy(const struct block *block) {
    return block->spillable.on_disk || !(block->spec.level & RDD_USE_DISK);
}

static double loss_by_leaving(const struct outlook *outlook, enum form form, bool written) {
    double size = size_in(outlook, form);
    bool disk_serves =
        (written || !outlook->disk.full) && cost_on_disk(outlook, form, written) < outlook->compute;
    if (!disk_serves)
        return outlook->rate * (outlook->compute - cost_in_memory(outlook, form)) / size;
    return outlook->rate * outlook->disk.read_cost +
           (written ? 0 : outlook->disk.write_cost / HORIZON);
}

/* This is 0 for an RDD whose compression has not been measured, so that it will be. */
static double loss_by_compressing(const struct outlook *outlook) {
    const struct compression *compression = &outlook->compression;
    if (outlook->overdue || compression->ratio > 0.9) return INFINITY;
    double cost = compression->decode_cost + compression->encode_cost / outlook->reads;
    return outlook->rate * cost / (1 - compression->ratio);
}

/* ---- Choices ---- */

/* The most recently used block goes first, since a scan that is under way reads the others next. */
static struct block *candidate(struct block_queue *queue, bool even_in_use) {
    struct block *block = TAILQ_LAST(queue, block_queue);
    while (block && (block->spillable.memory_bytes == 0 || (block->users && !even_in_use)))
        block = TAILQ_PREV(block, block_queue, link);
    return block;
}

static size_t compressed_size(const struct block *block) {
    double ratio = block->rdd_blocks->auto_state->compression.ratio;
    return (size_t)(ratio * (double)block->spillable.size);
}

/* The copy exists beside the original for a moment, in the allowance above the budget. */
static bool can_be_compressed(const struct block *block) {
    const struct store *store = block->store;
    return block->plain_bytes >= CHUNK_BYTES && !block->was_compressed &&
           store->auto_policy->compressing_bytes + compressed_size(block) <=
               store->settings.memory / 32 + 8 * MIB;
}

/* Which steps may be taken. */
struct search {
    const struct auto_rdd *spared; /* its blocks may not leave memory */
    bool may_compress;
    bool even_in_use;
    struct auto_step best;
};

static void consider(struct search *search, struct auto_step step) {
    if (step.loss < search->best.loss) search->best = step;
}

static void weigh(struct store *store, struct auto_rdd *state, struct search *search) {
    struct outlook outlook = outlook_of(store, state);
    for (enum form form = IN_PLACE; form < FORMS; form++) {
        struct block *block = candidate(&state->queues[form], search->even_in_use);
        if (block && state != search->spared) {
            double loss = loss_by_leaving(&outlook, form, has_disk_copy(block));
            consider(search, (struct auto_step){.victim = block, .loss = MARGIN * loss});
        }
        if (block && form == IN_PLACE && search->may_compress && can_be_compressed(block))
            consider(search, (struct auto_step){block, true, loss_by_compressing(&outlook)});
    }
}

static struct auto_step cheapest_step(struct store *store, struct search search) {
    struct auto_rdd *next = TAILQ_FIRST(&store->auto_policy->rdds);
    for (uint32_t weighed = 0; next && weighed < MOST_WEIGHED;) {
        struct auto_rdd *state = next;
        next = TAILQ_NEXT(state, link);
        if (TAILQ_EMPTY(&state->queues[IN_PLACE]) && TAILQ_EMPTY(&state->queues[COMPRESSED])) {
            set_listed(store->auto_policy, state, false);
            continue;
        }
        weigh(store, state, &search);
        weighed++;
    }
    return search.best;
}

struct auto_step auto_step_for(struct block *block) {
    struct auto_rdd *state = block->rdd_blocks->auto_state;
    struct outlook outlook = outlook_of(block->store, state);
    enum form form = state->compress_new_blocks ? COMPRESSED : IN_PLACE;
    if (block->spillable.sealed) form = form_of(block);
    struct auto_step step = cheapest_step(
        block->store,
        (struct search){.spared = state,
                        .may_compress = true,
                        .best.loss = loss_by_leaving(&outlook, form, has_disk_copy(block))});
    if (state->compression.ratio > 0 && loss_by_compressing(&outlook) <= step.loss)
        state->compress_new_blocks = true;
    return step;
}

struct block *auto_cheapest_victim(struct store *store, bool even_in_use) {
    return cheapest_step(store, (struct search){.even_in_use = even_in_use, .best.loss = INFINITY})
        .victim;
}

static bool choose_disk(struct block *block, bool written) {
    const struct auto_rdd *state = block->rdd_blocks->auto_state;
    struct outlook outlook = outlook_of(block->store, state);
    enum form form = form_of(block);
    if (!block->spillable.sealed && state->compress_new_blocks) form = COMPRESSED;
    /* Replicas were asked for so that nothing need be computed again after a loss. */
    bool replicated = rdd_level_copies(block->spec.level) > 1 && !outlook.overdue;
    if (outlook.disk.full && !written)
        block->choice = AUTO_DISK_IS_FULL;
    else if (replicated || cost_on_disk(&outlook, form, written) < outlook.compute)
        block->choice = AUTO_ON_DISK;
    else
        block->choice = outlook.overdue ? AUTO_NOT_READ_LATELY : AUTO_CHEAPER_TO_COMPUTE;
    return block->choice == AUTO_ON_DISK;
}

bool auto_choose_disk(struct block *block) { return choose_disk(block, block->spillable.on_disk); }

enum auto_choice auto_choice_of(const struct block *block) {
    if (!block->published) return block->choice == AUTO_ON_DISK ? AUTO_NO_CHOICE : block->choice;
    if (!block->spillable.in_memory) return AUTO_ON_DISK;
    return form_of(block) == COMPRESSED ? AUTO_COMPRESSED : AUTO_IN_PLACE;
}

/* ---- Compressing ---- */

static void measure_compression(struct block *block, rdd_bytes chunk) {
    struct compression compression = compression_of(chunk);
    pthread_mutex_lock(&block->store->lock);
    block->rdd_blocks->auto_state->compression = compression;
    pthread_mutex_unlock(&block->store->lock);
}

static void measure_first_chunk(struct block *block) {
    struct spillable_reader reader = {0};
    struct error error;
    rdd_bytes chunk;
    if (block_read_chunk(block, 0, &reader, &chunk, &error)) measure_compression(block, chunk);
    spillable_reader_fini(&reader);
}

void auto_compress(struct block *block) {
    struct store *store = block->store;
    bool measured = block->rdd_blocks->auto_state->compression.ratio > 0;
    size_t reserved = compressed_size(block) + 1;
    ASSERT(block->published && block->users == 0);
    block->users++;
    block->was_compressed = measured;
    store->auto_policy->compressing_bytes += reserved;
    pthread_mutex_unlock(&store->lock);
    if (measured)
        block_compress(block);
    else
        measure_first_chunk(block);
    pthread_mutex_lock(&store->lock);
    store->auto_policy->compressing_bytes -= reserved;
    block_release_locked(block);
    pthread_cond_broadcast(&store->eviction_ended);
}

bool auto_is_compressing(const struct store *store) {
    return store->auto_policy->compressing_bytes > 0;
}

bool auto_accepts_chunk(struct block *block, rdd_bytes chunk) {
    for (rdd_bytes frames = chunk; frames.size;) {
        const struct frame_head *frame = frames_next(&frames);
        if (!frame->compressed) block->plain_bytes += frame->size;
    }
    const struct pool *pool = pool_of(block);
    bool on_disk = block->spillable.on_disk;
    if (!on_disk && pool_room(pool) >= 2 * pool->page_size) return true;
    pthread_mutex_lock(&block->store->lock);
    bool measured = block->rdd_blocks->auto_state->compression.ratio > 0;
    /* The block's own writes may have shown that the disk is too slow. */
    bool wanted = !on_disk || block->must_stay_readable || choose_disk(block, false);
    pthread_mutex_unlock(&block->store->lock);
    if (!measured && chunk.size >= CHUNK_BYTES) measure_compression(block, chunk);
    return wanted;
}

/* ---- What tasks report ---- */

static void count_read(struct auto_policy *policy, struct auto_rdd *state) {
    if (state->reads == 0) {
        policy->unread_streak += policy->last_new_rdd != policy->clock;
        policy->last_new_rdd = policy->clock;
        state->doubt = policy->unread_streak - MIN(policy->unread_streak, UNREAD_ALLOWED);
    } else {
        if (state->reads == 1) policy->unread_streak = 0;
        state->doubt = 0;
        state->gaps[1] = state->gaps[0];
        state->gaps[0] = (uint32_t)(policy->clock - state->last_read);
    }
    state->reads++;
    state->last_read = policy->clock;
    /* Its cost changes as its ancestors enter and leave the cache, so old measurements fade. */
    if (state->bytes > CHUNK_BYTES) {
        state->nanoseconds /= 2;
        state->bytes /= 2;
    }
    set_listed(policy, state, false);
    set_listed(policy, state, true);
}

void auto_begin_read(struct store *store, struct block_id id, uint32_t epoch, uint32_t stage) {
    disk_check_room(&store->disk, store->settings.memory);
    pthread_mutex_lock(&store->lock);
    struct auto_policy *policy = store->auto_policy;
    struct rdd_blocks *rdd_blocks = rdd_blocks_latest(store, id.node, epoch);
    struct auto_rdd *state = state_of(store, rdd_blocks);
    if (policy->clock == 0 || (int32_t)(stage - policy->last_stage) > 0) {
        policy->last_stage = stage;
        policy->clock++;
        disk_age_estimate(&store->disk);
    }
    if (state->reads == 0 || state->last_read != policy->clock) count_read(policy, state);
    struct block *block = map_get(&rdd_blocks->blocks, id.partition);
    if (block && block->spec.level & RDD_AUTOMATIC && !block->spillable.in_memory) {
        struct outlook outlook = outlook_of(store, state);
        bool slower = cost_on_disk(&outlook, form_of(block), true) > MARGIN * outlook.compute;
        block->users++;
        if (slower && !auto_choose_disk(block)) block_withdraw(block, BLOCK_MOVED);
        block_release_locked(block);
    }
    pthread_mutex_unlock(&store->lock);
}

bool auto_would_pay(struct store *store, uint32_t node) {
    pthread_mutex_lock(&store->lock);
    const struct rdd_blocks *rdd_blocks = map_get(&store->blocks_by_rdd, node);
    const struct auto_rdd *state = rdd_blocks ? rdd_blocks->auto_state : NULL;
    bool pays =
        state && !state->declined && !state->doubt &&
        (state->measured_bytes < RELIABLE_BYTES || compute_cost(state) >= LEAST_COST_WORTH_STORING);
    pthread_mutex_unlock(&store->lock);
    return pays;
}

void auto_decline(struct block *block) {
    pthread_mutex_lock(&block->store->lock);
    block->rdd_blocks->auto_state->declined = true;
    pthread_mutex_unlock(&block->store->lock);
}

bool auto_add_cost(struct block *block, uint64_t nanoseconds, uint64_t bytes) {
    pthread_mutex_lock(&block->store->lock);
    struct auto_rdd *state = block->rdd_blocks->auto_state;
    block->compute_nanoseconds += nanoseconds;
    state->nanoseconds += (double)nanoseconds;
    state->bytes += (double)bytes;
    state->measured_bytes += bytes;
    bool compress = state->compress_new_blocks;
    pthread_mutex_unlock(&block->store->lock);
    return compress;
}
