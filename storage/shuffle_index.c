#include "shuffle_index.h"

static uint64_t bit_of(uint32_t map) { return (uint64_t)1 << map % 64; }

static bool is_among(const uint64_t *words, size_t word_count, uint32_t map) {
    return map / 64 < word_count && words[map / 64] & bit_of(map);
}

static bool map_set_has(const struct map_set *set, uint32_t map) {
    return is_among(set->words.items, set->words.count, map);
}

void map_set_add(struct map_set *set, uint32_t map) {
    while (set->words.count <= map / 64) array_push(&set->words, 0);
    set->words.items[map / 64] |= bit_of(map);
}

/* One pass serves any number of removals, so it waits until one of those maps comes back. */
static void sweep_removed(struct shuffle_index *index) {
    array_each (reducer, &index->reducers) {
        size_t kept = 0;
        array_each (segment, &reducer->list)
            if (!map_set_has(&index->removed, segment->lane))
                reducer->list.items[kept++] = *segment;
        reducer->list.count = kept;
    }
    index->removed.words.count = 0;
}

static size_t first_from(const struct segments *reducer, struct shuffle_position from) {
    return array_partition_point(segment, &reducer->list,
                                 segment->lane < from.map ||
                                     (segment->lane == from.map && segment->offset < from.offset));
}

/* Maps end nearly in order, so the place is near the end. */
static void insert(struct segments *reducer, struct segment segment) {
    array_push(&reducer->list, segment);
    struct segment *place = &array_last(&reducer->list);
    for (; place > reducer->list.items && place[-1].lane > segment.lane; place--)
        place[0] = place[-1];
    *place = segment;
}

void shuffle_index_add(struct shuffle_index *index, uint32_t map, const struct segments *segments) {
    if (map_set_has(&index->removed, map)) sweep_removed(index);
    map_set_add(&index->held, map);
    array_each (segment, &segments->list) {
        while (index->reducers.count <= segment->lane)
            array_push(&index->reducers, (struct segments){0});
        insert(&index->reducers.items[segment->lane],
               (struct segment){segment->offset, map, segment->size_in_16s});
    }
}

void shuffle_index_remove(struct shuffle_index *index, uint32_t map) {
    index->held.words.items[map / 64] &= ~bit_of(map);
    map_set_add(&index->removed, map);
}

static uint32_t first_missing(const struct map_set *held, const struct shuffle_query *query) {
    for (size_t i = 0; i < query->map_words; i++) {
        uint64_t missing = query->maps[i] & ~(i < held->words.count ? held->words.items[i] : 0);
        if (missing) return (uint32_t)(i * 64) + (uint32_t)__builtin_ctzll(missing);
    }
    return SHUFFLE_END;
}

bool shuffle_index_query(const struct shuffle_index *index, const struct map *outputs,
                         const struct shuffle_query *query, struct shuffle_answer *answer) {
    answer->next = (struct shuffle_position){.map = first_missing(&index->held, query)};
    if (answer->next.map != SHUFFLE_END) return false;
    if (query->reducer >= index->reducers.count) return true;

    const struct segments *reducer = &index->reducers.items[query->reducer];
    size_t total = 0;
    for (size_t at = first_from(reducer, query->from); at < reducer->list.count; at++) {
        const struct segment *segment = &reducer->list.items[at];
        if (!is_among(query->maps, query->map_words, segment->lane)) continue;
        bool owed = query->at_least_one && total == 0;
        total += segment_size(segment);
        if (total > query->byte_limit && !owed) {
            answer->next = (struct shuffle_position){segment->lane, segment->offset};
            break;
        }
        array_push(&answer->pieces, (struct shuffle_piece){map_get(outputs, segment->lane),
                                                           segment->offset, segment_size(segment)});
    }
    return true;
}

void shuffle_index_fini(struct shuffle_index *index) {
    array_each (reducer, &index->reducers) array_fini(&reducer->list);
    array_fini(&index->reducers);
    array_fini(&index->held.words);
    array_fini(&index->removed.words);
}
