#include "driver/report/history.h"

#include "driver/report/history_events.h"

#include <errno.h>
#include <string.h>

static int compare_executors(const void *left, const void *right) {
    uint32_t a = (*(struct logged_executor *const *)left)->id;
    uint32_t b = (*(struct logged_executor *const *)right)->id;
    return (a > b) - (a < b);
}

static void finish(struct history *history) {
    array_each (running, &history->running)
        running->task.seconds = history->seconds - running->task.start;
    array_each (job, &history->jobs.all)
        if ((*job)->result == LOGGED_UNFINISHED) (*job)->seconds = history->seconds - (*job)->start;
    array_each (stage, &history->stages.all)
        if ((*stage)->result == LOGGED_UNFINISHED)
            (*stage)->seconds = history->seconds - (*stage)->start;
    if (history->executors.all.count > 0)
        qsort(history->executors.all.items, history->executors.all.count,
              sizeof *history->executors.all.items, compare_executors);
}

bool history_read(struct history *history, FILE *log, struct error *error) {
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (ssize_t size; ok && (size = getline(&line, &capacity, log)) > 0;) {
        json_t *event = json_loadb(line, (size_t)size, JSON_ALLOW_NUL, NULL);
        bool cut_off = line[size - 1] != '\n';
        if (!history->title)
            ok = history_apply_first(history, event, error);
        else if (event)
            history_apply(history, event);
        else if (!cut_off && size > 1)
            history->bad_lines++;
        json_decref(event);
        /* A running job may add the rest of that line at any moment. */
        if (cut_off && !event) fseeko(log, -size, SEEK_CUR);
        if (cut_off) break;
    }
    free(line);
    if (ok && ferror(log)) return fail(error, "%s", strerror(errno));
    if (ok && !history->title) return fail(error, "it is empty; the job has not started");
    finish(history);
    return ok;
}

#define ID_LIST_FINI(list) (array_fini(&(list).all), map_fini(&(list).by_id))

void history_fini(struct history *history) {
    array_each (rdd, &history->rdds.all) {
        array_fini(&(*rdd)->parents);
        map_fini(&(*rdd)->computed);
    }
    array_each (stage, &history->stages.all) array_fini(&(*stage)->tasks);
    array_each (executor, &history->executors.all) {
        array_fini(&(*executor)->tasks);
        array_fini(&(*executor)->outages);
        array_fini(&(*executor)->repairs);
    }
    array_each (cache, &history->caches) history_clear_blocks(*cache);
    array_each (outputs, &history->map_outputs) history_clear_blocks(*outputs);
    ID_LIST_FINI(history->rdds);
    ID_LIST_FINI(history->jobs);
    ID_LIST_FINI(history->stages);
    ID_LIST_FINI(history->executors);
    array_fini(&history->caches);
    array_fini(&history->automatic_caches);
    array_fini(&history->map_outputs);
    array_fini(&history->incidents);
    array_fini(&history->running);
    arena_fini(&history->arena);
}

struct cache_totals history_cache_totals(const struct logged_cache *cache) {
    struct cache_totals totals = {0};
    map_each (entry, &cache->blocks) {
        const struct logged_block *block = entry->value;
        totals.cached += block->copies.count > 0;
        totals.short_of_copies +=
            block->copies.count > 0 && block->copies.count < cache->wanted_copies;
        array_each (copy, &block->copies) {
            totals.memory += copy->memory + copy->off_heap;
            totals.disk += copy->disk;
        }
    }
    return totals;
}
