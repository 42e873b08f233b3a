#include "driver/report/advice.h"

#include "driver/report/adviser.h"
#include "driver/report/wording.h"

#include <math.h>
#include <xxhash.h>

/* Less than this is noise, or not worth a change to the program. */
#define LEAST_SECONDS 0.02
#define LEAST_SHARE 0.02
/* The share of the executors' budgets that a cache can count on beside working memory. */
#define CACHE_SHARE 0.7

enum { MOST_ADVICE = 50 };

void advise(struct adviser *adviser, struct advice advice) {
    struct advice *least = NULL;
    array_each (given, &adviser->list) {
        bool same_line = given->rdd == advice.rdd ||
                         (advice.rdd->site[0] && strcmp(given->rdd->site, advice.rdd->site) == 0);
        if (same_line && strcmp(given->heading, advice.heading) == 0) {
            advice.repeated = ++given->repeated;
            if (advice.seconds > given->seconds) *given = advice;
            return;
        }
        if (!least || given->seconds < least->seconds) least = given;
    }
    if (!least || adviser->list.count < MOST_ADVICE)
        array_push(&adviser->list, advice);
    else if (advice.seconds > least->seconds)
        *least = advice;
}

static bool fits_in_memory(const struct adviser *adviser, uint64_t bytes) {
    return (double)bytes <= CACHE_SHARE * (double)adviser->memory;
}

static double passes(const struct logged_rdd *rdd, uint64_t partitions) {
    return rdd->computed.count ? (double)partitions / (double)rdd->computed.count : 0;
}

static bool is_table_scan(const struct logged_rdd *rdd) {
    return strcmp(rdd->label, "scan") == 0 && rdd->name[0] && !rdd->cache;
}

static bool is_worth_saving(const struct adviser *adviser, double seconds) {
    return seconds >= fmax(LEAST_SECONDS, LEAST_SHARE * adviser->history->task_seconds);
}

static void advise_persisting(struct adviser *adviser, const struct logged_rdd *rdd) {
    struct arena *arena = adviser->arena;
    if (!is_worth_saving(adviser, rdd->avoidable_seconds) || is_table_scan(rdd)) return;
    bool fits = fits_in_memory(adviser, rdd->bytes);
    const char *text = arena_format(
        arena,
        "%s was computed %.0f times but not persisted. Persisting it at %s would save up to %s of "
        "task time, and needs %s of %s; the executors have %s of memory.",
        wording_rdd(arena, rdd), 1 + ceil(passes(rdd, rdd->avoidable)),
        fits ? "MEMORY_ONLY" : "MEMORY_AND_DISK", wording_seconds(arena, rdd->avoidable_seconds),
        wording_bytes(arena, rdd->bytes), fits ? "memory" : "memory and disk",
        wording_bytes(arena, adviser->memory));
    advise(adviser, (struct advice){"Persist", rdd, text, rdd->avoidable_seconds, 0});
}

/* A chain of RDDs is recomputed as a whole, and only its end is worth persisting. So this walks
 * from the newest RDD back, and `explained` counts the extra passes over each RDD that the extra
 * passes over its children account for. The program cannot persist an RDD that the library made for
 * itself, so such an RDD only passes its children's count on. */
static void find_recomputed(struct adviser *adviser) {
    size_t count = adviser->history->rdds.all.count;
    double *explained = arena_zeroed(adviser->arena, count * sizeof *explained);
    for (size_t i = count; i-- > 0;) {
        const struct logged_rdd *rdd = adviser->history->rdds.all.items[i];
        bool counts_itself = rdd->handle || rdd->shuffle;
        array_each (parent, &rdd->parents)
            explained[(*parent)->index] += counts_itself ? passes(rdd, rdd->repeats) : explained[i];
        if (rdd->handle && passes(rdd, rdd->avoidable) - explained[i] >= 0.5)
            advise_persisting(adviser, rdd);
    }
}

/* For each RDD, whether its records go into a cache with no shuffle on the way. */
static const bool *find_cache_inputs(const struct adviser *adviser) {
    size_t count = adviser->history->rdds.all.count;
    bool *is_input = arena_zeroed(adviser->arena, count * sizeof *is_input);
    for (size_t i = count; i-- > 0;) {
        const struct logged_rdd *rdd = adviser->history->rdds.all.items[i];
        if (rdd->shuffle || !(rdd->cache || is_input[i])) continue;
        array_each (parent, &rdd->parents) is_input[(*parent)->index] = true;
    }
    return is_input;
}

/* Each query scans a table's files through an RDD of its own, which is named for the table. A scan
 * that fills a cache is one that caching could not have saved. */
static void find_rescanned_tables(struct adviser *adviser) {
    struct scans {
        const struct logged_rdd *first;
        double passes, seconds;
        uint64_t bytes;
    };
    struct arena *arena = adviser->arena;
    struct map by_name = {0};
    const bool *fills_cache = find_cache_inputs(adviser);
    array_each (entry, &adviser->history->rdds.all) {
        const struct logged_rdd *rdd = *entry;
        if (!is_table_scan(rdd) || !rdd->computed.count || fills_cache[rdd->index]) continue;
        uint64_t key = XXH3_64bits(rdd->name, strlen(rdd->name));
        struct scans *scans = map_get(&by_name, key);
        if (!scans) map_put(&by_name, key, scans = ARENA_ARRAY(arena, struct scans, 1));
        if (scans->first) scans->seconds += rdd->first_seconds;
        scans->first = scans->first ? scans->first : rdd;
        scans->passes += 1 + passes(rdd, rdd->avoidable);
        scans->seconds += rdd->avoidable_seconds;
        scans->bytes = MAX(scans->bytes, rdd->bytes);
    }
    map_each (entry, &by_name) {
        const struct scans *scans = entry->value;
        if (!is_worth_saving(adviser, scans->seconds)) continue;
        const char *text = arena_format(
            arena,
            "The table %s was read from its files %.0f times. CACHE TABLE or rdd_table_cache would "
            "save up to %s of task time, and needs at least %s; the executors have %s of memory.",
            scans->first->name, ceil(scans->passes), wording_seconds(arena, scans->seconds),
            wording_bytes(arena, scans->bytes), wording_bytes(arena, adviser->memory));
        advise(adviser, (struct advice){"Cache", scans->first, text, scans->seconds, 0});
    }
    map_fini(&by_name);
}

static void find_unread(struct adviser *adviser, const struct logged_cache *cache,
                        const struct cache_totals *totals) {
    bool read = cache->memory_hits || cache->disk_hits || cache->peer_hits || cache->recomputed;
    bool may_be_read = !cache->ended && !adviser->history->finished;
    if (read || may_be_read || cache->automatic || cache->blocks.count == 0) return;
    struct arena *arena = adviser->arena;
    const char *text = arena_format(
        arena, "%s was persisted at %s but never read again. Leaving it unpersisted frees %s%s.",
        wording_rdd(arena, cache->rdd), cache->level,
        wording_bytes(arena, totals->memory + totals->disk),
        !totals->disk    ? " of memory"
        : totals->memory ? " of memory and disk"
                         : " of disk");
    advise(adviser, (struct advice){"Do not persist", cache->rdd, text, 0, 0});
}

static const char *remedy_for_eviction(struct adviser *adviser, const struct logged_cache *cache) {
    if (cache->automatic) return "AUTO kept what saves more; raise RDD_MEMORY to keep this too";
    if (cache->uses_disk) return "Its disk had no room either; free some, or set RDD_LOCAL_DIR";
    struct arena *arena = adviser->arena;
    uint64_t needed = cache->rdd->bytes * MAX(cache->wanted_copies, 1);
    const char *level = arena_format(arena, "MEMORY_AND_DISK%s%s", cache->serialized ? "_SER" : "",
                                     cache->wanted_copies > 1 ? "_2" : "");
    const char *sizes = arena_format(
        arena, "It needs %s%s and the executors have %s", cache->serialized ? "up to " : "",
        wording_bytes(arena, needed), wording_bytes(arena, adviser->memory));
    if (fits_in_memory(adviser, needed))
        return arena_format(arena, "%s, so other data took its room. Unpersist that, or use %s",
                            sizes, level);
    double each = (double)needed / CACHE_SHARE / (double)adviser->history->executors.all.count;
    return arena_format(arena, "%s. It would fit at %s, or as it is with RDD_MEMORY=%.0fM", sizes,
                        level, ceil(each / (double)MIB));
}

static void find_evicted(struct adviser *adviser, const struct logged_cache *cache) {
    if (cache->recomputed_for_room == 0) return;
    struct arena *arena = adviser->arena;
    const char *text = arena_format(
        arena, "%s was evicted from %s before reuse, and recomputing %s took %s of task time. %s.",
        wording_rdd(arena, cache->rdd), cache->level,
        wording_count(arena, cache->recomputed_for_room, "partition"),
        wording_seconds(arena, cache->no_room_seconds), remedy_for_eviction(adviser, cache));
    advise(adviser, (struct advice){"Make room", cache->rdd, text, cache->no_room_seconds, 0});
}

static void find_short_of_copies(struct adviser *adviser, const struct logged_cache *cache,
                                 const struct cache_totals *totals) {
    if (totals->short_of_copies == 0) return;
    struct arena *arena = adviser->arena;
    size_t executors = adviser->history->executors.all.count;
    const char *remedy =
        executors < cache->wanted_copies
            ? arena_format(arena, "The job has %s; start at least %u",
                           wording_count(arena, executors, "executor"), cache->wanted_copies)
            : "The others were evicted, refused for lack of room, or lost and not yet restored; "
              "raise RDD_MEMORY, or call rdd_await_copies after a loss";
    const char *text =
        arena_format(arena, "%s has fewer than the %u copies that %s asks for in %s of %s. %s.",
                     wording_rdd(arena, cache->rdd), cache->wanted_copies, cache->level,
                     wording_count(arena, totals->short_of_copies, NULL),
                     wording_count(arena, cache->rdd->partitions, "partition"), remedy);
    advise(adviser, (struct advice){"Too few copies", cache->rdd, text, 0, 0});
}

static int compare_advice(const void *left, const void *right) {
    const struct advice *a = left;
    const struct advice *b = right;
    if (a->seconds != b->seconds) return a->seconds > b->seconds ? -1 : 1;
    return (a->rdd->id > b->rdd->id) - (a->rdd->id < b->rdd->id);
}

advice_list advice_find(struct arena *arena, const struct history *history) {
    struct adviser adviser = {.arena = arena, .history = history};
    array_each (executor, &history->executors.all) adviser.memory += (*executor)->memory;

    find_recomputed(&adviser);
    find_rescanned_tables(&adviser);
    array_each (cache, &history->caches) {
        struct cache_totals totals = history_cache_totals(*cache);
        find_unread(&adviser, *cache, &totals);
        find_evicted(&adviser, *cache);
        find_short_of_copies(&adviser, *cache, &totals);
    }
    find_unreleased(&adviser);
    array_each (stage, &history->stages.all) find_imbalance(&adviser, *stage);

    if (adviser.list.count > 0)
        qsort(adviser.list.items, adviser.list.count, sizeof(struct advice), compare_advice);
    array_each (advice, &adviser.list)
        if (advice->repeated)
            advice->text = arena_format(arena, "%s That line has %s like this.", advice->text,
                                        wording_count(arena, advice->repeated, "more case"));
    return adviser.list;
}
