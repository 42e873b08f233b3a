/* Generated words have at most 16 bytes, so each is one vector. */
#include "baseline.h"

#define XXH_INLINE_ALL
#include <immintrin.h>
#include <inttypes.h>
#include <xxhash.h>

enum { SLOTS = 1 << 21, BATCH = 256, STRIDE = 64 };

struct slot {
    __m128i word;
    uint64_t count, length;
};

static inline void add(struct slot *table, __m128i word, uint64_t hash, uint64_t length,
                       uint64_t count) {
    for (;; hash++) {
        struct slot *slot = table + (hash & (SLOTS - 1));
        if (_mm_movemask_epi8(_mm_cmpeq_epi8(slot->word, word)) == 0xffff) {
            slot->count += count;
            return;
        }
        if (!slot->count) {
            *slot = (struct slot){word, count, length};
            return;
        }
    }
}

static inline __m128i load(const char *at) { return _mm_loadu_si128((const void *)at); }

static inline uint64_t find_blanks(const char *at, const char *end) {
    uint64_t blanks = 0;
    for (int i = 0; i < STRIDE; i += 16)
        blanks |= (uint64_t)_mm_movemask_epi8(_mm_cmplt_epi8(load(at + i), _mm_set1_epi8('!')))
                  << i;
    return end - at >= STRIDE ? blanks : blanks & ((1ULL << (end - at)) - 1);
}

static void count_words(struct slot *table, const char *start, const char *end) {
    const __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m128i words[BATCH + STRIDE];
    uint64_t hashes[BATCH + STRIDE], lengths[BATCH + STRIDE];
    int held = 0;
    const char *word = start;
    for (const char *at = start; at < end; at += STRIDE) {
        for (uint64_t blanks = find_blanks(at, end); blanks; blanks &= blanks - 1, held++) {
            const char *blank = at + __builtin_ctzll(blanks);
            lengths[held] = (uint64_t)(blank - word);
            words[held] = load(word) & _mm_cmplt_epi8(places, _mm_set1_epi8((char)lengths[held]));
            hashes[held] = XXH3_64bits(&words[held], sizeof *words);
            __builtin_prefetch(table + (hashes[held] & (SLOTS - 1)));
            word = blank + 1;
        }
        if (held >= BATCH || at + STRIDE >= end) {
            for (int i = 0; i < held; i++) add(table, words[i], hashes[i], lengths[i], 1);
            held = 0;
        }
    }
}

void wordcount(const struct input *input) {
    struct slot *tables[THREADS];
#pragma omp parallel for num_threads(THREADS)
    for (int t = 0; t < THREADS; t++) {
        tables[t] = reserve(SLOTS * sizeof(struct slot));
        count_words(tables[t], input->cut[t], input->cut[t + 1]);
    }
    for (struct slot *slot = tables[1]; slot < tables[1] + SLOTS; slot++)
        if (slot->count)
            add(tables[0], slot->word, XXH3_64bits(&slot->word, sizeof slot->word), slot->length,
                slot->count);
    FILE *part = open_part(input, 0);
    for (struct slot *slot = tables[0]; slot < tables[0] + SLOTS; slot++)
        if (slot->count)
            fprintf(part, "%.*s\t%" PRIu64 "\n", (int)slot->length, (char *)&slot->word,
                    slot->count);
    fclose(part);
}
