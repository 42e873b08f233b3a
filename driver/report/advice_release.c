/* Advice on loops whose blocks and map outputs pile up. A cache or a shuffle is idle from the last
 * job that reads it until it is freed. This finds the job during which the most bytes were idle,
 * groups them by the source line that made them, and says what kept each group alive. */
#include "driver/report/adviser.h"
#include "driver/report/wording.h"

/* Fewer RDDs from one line are no loop, and fewer bytes are not worth a change. */
enum { FEWEST_RDDS = 8 };
#define LEAST_BYTES (16 * MIB)

struct holding {
    const struct logged_cache *cache;
    uint64_t bytes;
    size_t first_idle_job, last_idle_job;
};

typedef ARRAY(struct holding) holding_list;

static void add_holding(holding_list *holdings, const struct logged_cache *cache, size_t jobs) {
    struct cache_totals totals = history_cache_totals(cache);
    struct holding holding = {cache, totals.memory + totals.disk, cache->last_read_job + 1,
                              MAX(cache->ended ? cache->ended_job : jobs, cache->last_read_job)};
    if (holding.bytes && !cache->dropped && cache->rdd->site[0]) array_push(holdings, holding);
}

/* Counting from 1; 0 if nothing was ever idle. */
static size_t job_with_most_idle_bytes(struct arena *arena, const holding_list *holdings,
                                       size_t jobs) {
    double *changes = ARENA_ARRAY(arena, double, jobs + 2);
    array_each (holding, holdings) {
        changes[holding->first_idle_job] += (double)holding->bytes;
        changes[holding->last_idle_job + 1] -= (double)holding->bytes;
    }
    size_t worst = 0;
    double idle = 0, most = 0;
    for (size_t job = 1; job <= jobs; job++) {
        idle += changes[job];
        if (idle <= most) continue;
        most = idle;
        worst = job;
    }
    return worst;
}

/* For each RDD by its index, what kept it alive during a job: that job's own RDD if it descends
 * from this one, and otherwise a descendant that nothing else needed. */
static const struct logged_rdd **find_keepers(const struct adviser *adviser, size_t job) {
    const struct history *history = adviser->history;
    const struct logged_rdd *running = history->jobs.all.items[job - 1]->rdd;
    const struct logged_rdd **keepers =
        ARENA_ARRAY(adviser->arena, const struct logged_rdd *, history->rdds.all.count);
    for (size_t i = history->rdds.all.count; i-- > 0;) {
        const struct logged_rdd *rdd = history->rdds.all.items[i];
        if (rdd->made_job >= job || rdd->released_job < job) continue;
        if (!keepers[i] || rdd == running) keepers[i] = rdd;
        if (rdd->cut_job < job) continue;
        array_each (parent, &rdd->parents)
            if (!keepers[(*parent)->index] || keepers[i] == running)
                keepers[(*parent)->index] = keepers[i];
    }
    return keepers;
}

static const char *remedy(struct arena *arena, const struct logged_rdd *keeper,
                          const struct logged_job *job) {
    if (!keeper || keeper == job->rdd)
        return "Later rounds keep them as their lineage. Make each round's RDDs in a scope, and "
               "call rdd_local_checkpoint every few rounds";
    return arena_format(arena,
                        "They are kept for RDDs such as %s, which the program had not released. "
                        "Release those, or make each round's RDDs in a scope",
                        wording_rdd(arena, keeper));
}

/* `group` is the holdings of one source line, oldest first. A loop that frees what it made every
 * few rounds never has most of them idle at once, and gets no advice. */
static void advise_releasing(struct adviser *adviser, const struct holding *group, size_t count,
                             const struct logged_rdd *const *keepers, size_t job_number) {
    uint64_t cached = 0, shuffled = 0;
    size_t caches = 0, shuffles = 0;
    const struct logged_rdd *oldest = NULL;
    for (const struct holding *holding = group; holding < group + count; holding++) {
        if (job_number < holding->first_idle_job || job_number > holding->last_idle_job) continue;
        const struct logged_rdd *rdd = holding->cache->rdd;
        *(rdd->shuffle ? &shuffled : &cached) += holding->bytes;
        *(rdd->shuffle ? &shuffles : &caches) += 1;
        if (!oldest) oldest = rdd;
    }
    if (!oldest || MAX(caches, shuffles) < FEWEST_RDDS || 2 * (caches + shuffles) < count ||
        cached + shuffled < LEAST_BYTES)
        return;
    const struct logged_job *job = adviser->history->jobs.all.items[job_number - 1];
    struct arena *arena = adviser->arena;
    const char *blocks = arena_format(arena, "%s in %s", wording_bytes(arena, cached),
                                      wording_count(arena, caches, "cached RDD"));
    const char *outputs = arena_format(arena, "%s in %s", wording_bytes(arena, shuffled),
                                       wording_count(arena, shuffles, "shuffle"));
    const char *text = arena_format(
        arena, "By job %u, %s had piled up %s%s%s that no task read again. %s.", job->id,
        wording_file_name(oldest->site), cached ? blocks : "", cached && shuffled ? " and " : "",
        shuffled ? outputs : "", remedy(arena, keepers[oldest->index], job));
    advise(adviser, (struct advice){"Release", oldest, text, 0, 0});
}

static int compare_sites(const void *left, const void *right) {
    const struct logged_rdd *a = ((const struct holding *)left)->cache->rdd;
    const struct logged_rdd *b = ((const struct holding *)right)->cache->rdd;
    int order = strcmp(a->site, b->site);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

void find_unreleased(struct adviser *adviser) {
    const struct history *history = adviser->history;
    size_t jobs = history->jobs.all.count;
    holding_list holdings = {0};
    array_each (cache, &history->caches) add_holding(&holdings, *cache, jobs);
    array_each (outputs, &history->map_outputs) add_holding(&holdings, *outputs, jobs);
    size_t job = job_with_most_idle_bytes(adviser->arena, &holdings, jobs);
    if (holdings.count > 0 && job > 0) {
        const struct logged_rdd **keepers = find_keepers(adviser, job);
        qsort(holdings.items, holdings.count, sizeof *holdings.items, compare_sites);
        for (size_t first = 0, end = 0; first < holdings.count; first = end) {
            const struct logged_rdd *oldest = holdings.items[first].cache->rdd;
            while (end < holdings.count &&
                   strcmp(holdings.items[end].cache->rdd->site, oldest->site) == 0)
                end++;
            advise_releasing(adviser, &holdings.items[first], end - first, keepers, job);
        }
    }
    array_fini(&holdings);
}
