/* An index has a list of segments for each reducer. With many maps and reducers those lists would
 * outgrow memory, so an index is a series of parts, each listing some of the map outputs. When the
 * lists of all indexes take too much memory, a part is closed and written into a block, which can
 * move to disk like any other. A query merges the reducer's list from every part. */
#include "storage/shuffle/shuffle_index.h"

#include "runtime/base/assert.h"
#include "storage/blocks/chunker.h"
#include "storage/blocks/store_state.h"

/* The most memory that a listed segment takes, which is when its array is half empty. */
#define SEGMENT_COST (2 * sizeof(struct segment))

struct map_set {
    ARRAY(uint64_t) words;
};

/* The store's lock guards an index and its parts. */
struct shuffle_index {
    struct block_index base;
    ARRAY(struct index_part *) parts; /* only the last may be added to */
    struct map_set held;
    uint64_t removals;
};

/* The segments of some map outputs. Each reducer's are in shuffle_position order, and their
 * `bucket` holds the number of their map. Segments of a removed output stay listed, and queries
 * skip them. */
struct index_part {
    ARRAY(struct segments) reducers;
    size_t segment_count; /* in those lists */
    struct map_set maps;
    uint32_t live_outputs;
    bool closed;
    /* Once the part has been written: a block with a frame for each list that is not empty, and the
     * offset at which each reducer's frame ends. */
    struct block *block;
    ARRAY(uint32_t) ends_in_16s;
};

static uint64_t bit_of(uint32_t map) { return (uint64_t)1 << map % 64; }

static bool is_among(const uint64_t *words, size_t word_count, uint32_t map) {
    return map / 64 < word_count && words[map / 64] & bit_of(map);
}

static void map_set_add(struct map_set *set, uint32_t map) {
    while (set->words.count <= map / 64) array_push(&set->words, 0);
    set->words.items[map / 64] |= bit_of(map);
}

/* A part lists a map once, so that an old output's segments are never taken for a new one's. */
static struct index_part *part_for(struct shuffle_index *index, uint32_t map) {
    struct index_part *last = index->parts.count ? array_last(&index->parts) : NULL;
    if (!last || last->closed || is_among(last->maps.words.items, last->maps.words.count, map))
        array_push(&index->parts, xcalloc(1, sizeof *last));
    return array_last(&index->parts);
}

/* Map tasks end nearly in order, so an insertion sort moves few segments. */
static void insert(struct segments *reducer, struct segment segment) {
    array_push(&reducer->list, segment);
    struct segment *place = &array_last(&reducer->list);
    for (; place > reducer->list.items && place[-1].bucket > segment.bucket; place--)
        place[0] = place[-1];
    *place = segment;
}

static struct shuffle_index *index_of(const struct rdd_blocks *shuffle) {
    return CONTAINER_OF(shuffle->index, struct shuffle_index, base);
}

static void add_output(struct block *output, const struct segments *segments) {
    struct shuffle_index *index = index_of(output->rdd_blocks);
    uint32_t map = output->spec.id.partition;
    struct index_part *part = output->listed_in = part_for(index, map);
    map_set_add(&index->held, map);
    map_set_add(&part->maps, map);
    part->live_outputs++;
    part->segment_count += segments->list.count;
    output->store->index_entries += segments->list.count;
    array_each (segment, &segments->list) {
        while (part->reducers.count <= segment->bucket)
            array_push(&part->reducers, (struct segments){0});
        insert(&part->reducers.items[segment->bucket],
               (struct segment){segment->offset, map, segment->size_in_16s});
    }
}

static void remove_output(struct block_index *base, struct block *output) {
    struct shuffle_index *index = CONTAINER_OF(base, struct shuffle_index, base);
    ASSERT(output->listed_in && output->listed_in->live_outputs > 0);
    uint32_t map = output->spec.id.partition;
    index->held.words.items[map / 64] &= ~bit_of(map);
    index->removals++;
    output->listed_in->live_outputs--;
}

static void free_lists(struct index_part *part, struct store *store) {
    array_each (reducer, &part->reducers) array_fini(&reducer->list);
    array_fini(&part->reducers);
    store->index_entries -= part->segment_count;
    part->segment_count = 0;
}

static void free_index(struct block_index *base, struct store *store) {
    struct shuffle_index *index = CONTAINER_OF(base, struct shuffle_index, base);
    array_each (item, &index->parts) {
        struct index_part *part = *item;
        free_lists(part, store);
        if (part->block) block_release_locked(part->block);
        array_fini(&part->ends_in_16s);
        array_fini(&part->maps.words);
        free(part);
    }
    array_fini(&index->parts);
    array_fini(&index->held.words);
    free(index);
}

/* ---- Publishing ---- */

static bool write_lists(struct index_part *part, struct block *block) {
    struct chunker chunker = {0};
    struct error error = {0};
    bool kept = true;
    for (size_t i = 0; kept && i < part->reducers.count; i++) {
        const struct segments *reducer = &part->reducers.items[i];
        rdd_column column = {.data = (const char *)reducer->list.items,
                             .width = sizeof(struct segment)};
        rdd_batch batch = {(uint32_t)reducer->list.count, 1, &column, NULL, NULL};
        if (batch.count) chunker_add(&chunker, &batch);
        array_push(&part->ends_in_16s, (uint32_t)(chunker.size / 16));
        rdd_bytes chunk = chunker_take(&chunker, i + 1 == part->reducers.count);
        kept = chunk.size == 0 || block_append(block, chunk, &error);
    }
    chunker_fini(&chunker);
    return kept && block_seal(block);
}

/* If the indexes take too much memory, writes the part that lists `output` into a block. */
static void limit_memory(struct block *output) {
    struct store *store = output->store;
    struct index_part *part = output->listed_in;
    /* This comes out of the allowance above the budget in the bound on resident memory. */
    size_t allowed = (store->settings.memory / 16 + 4 * MIB) / SEGMENT_COST;
    pthread_mutex_lock(&store->lock);
    bool due = !part->closed && store->index_entries > allowed && part->segment_count > allowed / 8;
    part->closed |= due;
    pthread_mutex_unlock(&store->lock);
    if (!due) return;

    struct block *block = block_new(store, (struct block_spec){.kind = BLOCK_SPILL_FILE});
    if (!write_lists(part, block)) {
        block_release(block);
        return;
    }
    pthread_mutex_lock(&store->lock);
    part->block = block;
    free_lists(part, store);
    pthread_mutex_unlock(&store->lock);
}

bool shuffle_publish(struct block *output, const struct publication *publication,
                     const struct segments *segments) {
    ASSERT(output->spec.kind == BLOCK_MAP_OUTPUT);
    pthread_mutex_lock(&output->store->lock);
    if (!output->rdd_blocks->index) {
        struct shuffle_index *index = xmalloc(sizeof *index);
        *index = (struct shuffle_index){.base = {.remove = remove_output, .free = free_index}};
        output->rdd_blocks->index = &index->base;
    }
    bool kept = block_publish_locked(output, publication);
    if (output->published) add_output(output, segments);
    pthread_mutex_unlock(&output->store->lock);
    if (output->listed_in) limit_memory(output);
    return kept;
}

/* ---- Queries ---- */

struct search {
    struct store *store;
    struct rdd_blocks *rdd_blocks;
    const struct shuffle_query *query;
    struct shuffle_answer *answer;
    struct spillable_reader reader;
    struct frame_decoder decoder;
};

/* Reads the reducer's list from a part that has been written, releasing the lock meanwhile. The
 * list borrows the search's buffers. */
static bool read_list(struct search *search, const struct index_part *part, struct segments *list) {
    size_t reducer = search->query->reducer;
    if (reducer >= part->ends_in_16s.count) return true;
    size_t start = reducer ? (size_t)part->ends_in_16s.items[reducer - 1] * 16 : 0;
    size_t size = (size_t)part->ends_in_16s.items[reducer] * 16 - start;
    if (size == 0) return true;
    struct error error;
    rdd_bytes frame;
    const rdd_batch *batch = NULL;
    pthread_mutex_unlock(&search->store->lock);
    if (block_read(part->block, start, size, &search->reader, &frame, &error))
        batch = frame_decode(&search->decoder, frames_next(&frame), NULL, &error);
    pthread_mutex_lock(&search->store->lock);
    if (!batch) return false;
    list->list.items = (struct segment *)(void *)batch->columns[0].data;
    list->list.count = batch->count;
    return true;
}

/* Takes enough segments to fill the answer, and one more to show where the next answer starts. */
static void collect(struct search *search, const struct index_part *part,
                    const struct segments *reducer) {
    const struct shuffle_query *query = search->query;
    struct shuffle_position from = query->from;
    size_t first = array_partition_point(segment, &reducer->list, segment->bucket < from.map);
    size_t end = array_partition_point(segment, &reducer->list, segment->bucket <= from.map);
    size_t at = MIN(first + from.frame, end);
    for (size_t taken = 0, total = 0;
         at < reducer->list.count && (taken < 2 || total <= query->byte_limit); at++) {
        const struct segment *segment = &reducer->list.items[at];
        if (!is_among(query->maps, query->map_words, segment->bucket)) continue;
        struct block *output = map_get(&search->rdd_blocks->blocks, segment->bucket);
        if (!output || output->listed_in != part) continue;
        array_push(&search->answer->pieces,
                   (struct shuffle_piece){output, segment->offset, segment_size(segment)});
        output->users++;
        total += segment_size(segment);
        taken++;
    }
}

static bool collect_from_parts(struct search *search) {
    const struct shuffle_index *index = index_of(search->rdd_blocks);
    for (size_t i = 0; i < index->parts.count; i++) {
        const struct index_part *part = index->parts.items[i];
        struct segments list = {0};
        if (search->query->reducer < part->reducers.count)
            list = part->reducers.items[search->query->reducer];
        if (part->block && part->live_outputs && !read_list(search, part, &list)) return false;
        collect(search, part, &list);
    }
    return true;
}

static uint32_t first_missing(const struct map_set *held, const struct shuffle_query *query) {
    for (size_t i = 0; i < query->map_words; i++) {
        uint64_t missing = query->maps[i] & ~(i < held->words.count ? held->words.items[i] : 0);
        if (missing) return (uint32_t)(i * 64) + (uint32_t)__builtin_ctzll(missing);
    }
    return SHUFFLE_END;
}

static void release_pieces(struct shuffle_answer *answer, size_t keep) {
    while (answer->pieces.count > keep) block_release_locked(array_pop(&answer->pieces).block);
}

static bool collect_all(struct search *search) {
    const struct shuffle_index *index = index_of(search->rdd_blocks);
    /* An output that is replaced while the lock is released would be collected twice, so the search
     * starts again after any removal. */
    for (uint64_t removals = UINT64_MAX; removals != index->removals;) {
        removals = index->removals;
        release_pieces(search->answer, 0);
        search->answer->next.map = first_missing(&index->held, search->query);
        if (search->answer->next.map != SHUFFLE_END || !collect_from_parts(search)) return false;
    }
    return true;
}

static int compare_pieces(const void *left, const void *right) {
    const struct shuffle_piece *a = left;
    const struct shuffle_piece *b = right;
    if (a->block != b->block) return piece_map(a) < piece_map(b) ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void cut_to_limit(const struct shuffle_query *query, struct shuffle_answer *answer) {
    size_t total = 0;
    struct shuffle_position at = query->from;
    for (size_t i = 0; i < answer->pieces.count; i++, at.frame++) {
        const struct shuffle_piece *piece = &answer->pieces.items[i];
        if (piece_map(piece) != at.map) at = (struct shuffle_position){piece_map(piece), 0};
        total += piece->size;
        if (total <= query->byte_limit || (i == 0 && query->at_least_one)) continue;
        answer->next = at;
        release_pieces(answer, i);
    }
}

bool store_query_shuffle(struct store *store, const struct shuffle_query *query,
                         struct shuffle_answer *answer) {
    struct search search = {.store = store, .query = query, .answer = answer};
    pthread_mutex_lock(&store->lock);
    release_pieces(answer, 0);
    answer->next = (struct shuffle_position){.map = SHUFFLE_END};
    search.rdd_blocks = map_get(&store->blocks_by_rdd, query->node);
    if (search.rdd_blocks) search.rdd_blocks->references++;
    bool held = search.rdd_blocks && search.rdd_blocks->index && collect_all(&search);
    if (held && index_of(search.rdd_blocks)->parts.count > 1 && answer->pieces.count > 1)
        qsort(answer->pieces.items, answer->pieces.count, sizeof(struct shuffle_piece),
              compare_pieces);
    if (held) cut_to_limit(query, answer);
    rdd_blocks_release(search.rdd_blocks, store);
    pthread_mutex_unlock(&store->lock);
    spillable_reader_fini(&search.reader);
    frame_decoder_fini(&search.decoder);
    return held;
}

void shuffle_answer_fini(struct shuffle_answer *answer) {
    if (answer->pieces.count) {
        struct store *store = answer->pieces.items[0].block->store;
        pthread_mutex_lock(&store->lock);
        release_pieces(answer, 0);
        pthread_mutex_unlock(&store->lock);
    }
    array_fini(&answer->pieces);
}
