#include "storage/formats/listing.h"

#include "runtime/base/array.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

/* Opening a file costs about as much as reading this many bytes. */
#define OPEN_COST (16 * KIB)
/* A partition smaller than this costs more to schedule than a second thread saves. */
#define SMALLEST_SPLIT (256 * KIB)
enum { GZIP_RATIO = 4 };

/* These follow the struct file_set, and their paths follow them. */
struct entry {
    uint64_t size;
    int64_t modified;
    uint64_t position; /* the weight of the files before it */
    uint64_t path;     /* an offset among the paths */
};

struct listing {
    struct file_set set;
    ARRAY(struct entry) entries;
    struct buffer paths;
    const char *base;
    struct error *error;
};

static bool is_gzip(const char *path) {
    size_t length = strlen(path);
    return length > 3 && strcasecmp(path + length - 3, ".gz") == 0;
}

static uint64_t bytes_held(uint64_t size, bool gzip) { return gzip ? size * GZIP_RATIO : size; }
static bool is_hidden(const char *name) { return name[0] == '_' || name[0] == '.'; }

static const char *without_scheme(const char *path) {
    return strncmp(path, "file://", 7) == 0 ? path + 7 : path;
}

char *absolute_path(const char *path, struct error *error) {
    path = without_scheme(path ? path : "");
    if (!*path) return error_set(error, "the path is empty"), NULL;
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/') length--;
    if (path[0] == '/') return xformat("%.*s", (int)length, path);
    char *here = getcwd(NULL, 0);
    if (!here) return error_set(error, "cannot find %s: %s", path, strerror(errno)), NULL;
    char *whole = xformat("%s/%.*s", here[1] ? here : "", (int)length, path);
    free(here);
    return whole;
}

static bool add_file(struct listing *listing, const char *path, const struct stat *status) {
    if (S_ISDIR(status->st_mode))
        return fail(listing->error,
                    "cannot read %s: it is a folder inside a folder; use a glob such as "
                    "'FOLDER/*' to read one level down",
                    path);
    if (!S_ISREG(status->st_mode))
        return fail(listing->error,
                    "cannot read %s: it is a pipe or a device, which cannot be read again after a "
                    "fault; copy it to a file",
                    path);
    struct entry entry = {.size = (uint64_t)status->st_size,
                          .modified = modified_time(status),
                          .position = listing->set.weight,
                          .path = listing->paths.size};
    array_push(&listing->entries, entry);
    buffer_append(&listing->paths, path, strlen(path) + 1);
    bool gzip = is_gzip(path);
    listing->set.count++;
    listing->set.gzip_count += gzip;
    listing->set.bytes += bytes_held(entry.size, gzip);
    listing->set.weight += bytes_held(entry.size, gzip) + OPEN_COST;
    return true;
}

static bool fail_to_read(struct listing *listing, const char *path) {
    return fail(listing->error, "cannot read %s: %s", path, strerror(errno));
}

static int is_listed(const struct dirent *entry) { return !is_hidden(entry->d_name); }

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool add_folder(struct listing *listing, const char *folder) {
    struct dirent **names;
    int count = scandir(folder, &names, is_listed, by_name);
    if (count < 0) return fail_to_read(listing, folder);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        char *path = xformat("%s/%s", folder, names[i]->d_name);
        struct stat status;
        if (ok)
            ok = stat(path, &status) == 0 ? add_file(listing, path, &status)
                                          : fail_to_read(listing, path);
        free(path);
        free(names[i]);
    }
    free(names);
    return ok;
}

static bool add_file_or_folder(struct listing *listing, const char *name) {
    char *path = absolute_path(name, listing->error);
    if (!path) return false;
    struct stat status;
    bool ok = stat(path, &status) != 0  ? fail_to_read(listing, path)
              : S_ISDIR(status.st_mode) ? add_folder(listing, path)
                                        : add_file(listing, path, &status);
    free(path);
    return ok;
}

static int by_path(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool add_glob(struct listing *listing, const char *pattern) {
    glob_t matches = {0};
    uint64_t kept = 0;
    bool ok = true;
    /* glob would sort by the locale. */
    if (glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &matches) == 0)
        qsort(matches.gl_pathv, matches.gl_pathc, sizeof *matches.gl_pathv, by_path);
    for (size_t i = 0; ok && i < matches.gl_pathc; i++) {
        if (is_hidden(basename(matches.gl_pathv[i]))) continue;
        ok = add_file_or_folder(listing, matches.gl_pathv[i]);
        kept++;
    }
    globfree(&matches);
    return ok && (kept || fail(listing->error, "cannot read %s: no file matches it", pattern));
}

/* `item` as seen from the listing's base, which is escaped for a glob if `escaped`. */
static char *from_base(const struct listing *listing, const char *item, bool escaped) {
    if (!listing->base || item[0] == '/' || !item[0]) return xstrdup(item);
    char *path = xmalloc(2 * strlen(listing->base) + strlen(item) + 2), *to = path;
    for (const char *at = listing->base; *at; *to++ = *at++)
        if (escaped && strchr("*?[{\\", *at)) *to++ = '\\';
    if (to[-1] != '/') *to++ = '/';
    memcpy(to, item, strlen(item) + 1);
    return path;
}

static bool exists(const struct listing *listing, const char *item) {
    char *path = from_base(listing, item, false);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

static bool add_item(struct listing *listing, const char *item) {
    item = without_scheme(item);
    bool literal = exists(listing, item);
    if (!literal && strstr(item, "://"))
        return fail(listing->error, "cannot read %s: URLs are not supported; mount or copy it",
                    item);
    bool is_glob = !literal && strpbrk(item, "*?[{");
    char *path = from_base(listing, item, is_glob);
    bool ok = is_glob ? add_glob(listing, path) : add_file_or_folder(listing, path);
    free(path);
    return ok;
}

/* A comma inside braces belongs to a glob. */
static size_t item_length(const char *list) {
    size_t length = 0;
    for (int depth = 0; list[length] && (list[length] != ',' || depth > 0); length++)
        depth += (list[length] == '{') - (list[length] == '}');
    return length;
}

static bool add_list(struct listing *listing, const char *list) {
    if (exists(listing, list)) return add_item(listing, list);
    for (;; list++) {
        size_t length = item_length(list);
        char *item = xformat("%.*s", (int)length, list);
        bool ok = add_item(listing, item);
        free(item);
        list += length;
        if (!ok || !*list) return ok;
    }
}

bool file_set_list_from(const char *base, const char *path, struct buffer *to,
                        struct error *error) {
    struct listing listing = {.base = base, .error = error};
    bool ok = add_list(&listing, path ? path : "");
    if (ok) {
        buffer_append(to, &listing.set, sizeof listing.set);
        buffer_append(to, listing.entries.items, listing.entries.count * sizeof(struct entry));
        buffer_append(to, listing.paths.data, listing.paths.size);
    }
    array_fini(&listing.entries);
    buffer_fini(&listing.paths);
    return ok;
}

bool file_set_list(const char *path, struct buffer *to, struct error *error) {
    return file_set_list_from(NULL, path, to, error);
}

static const struct entry *entries_of(const struct file_set *set) {
    return (const struct entry *)(set + 1);
}

struct pinned_file file_set_get(const struct file_set *set, uint64_t index) {
    const struct entry *entry = entries_of(set) + index;
    const char *path = (const char *)(entries_of(set) + set->count) + entry->path;
    return (struct pinned_file){path, entry->size, entry->modified, is_gzip(path)};
}

static bool can_split(const struct file_set *set, bool whole_files) {
    return !whole_files && set->gzip_count < set->count;
}

uint32_t file_set_partitions(const struct file_set *set, struct split_request request) {
    uint64_t count = request.partitions;
    if (count == 0) {
        uint64_t split = MIN(MAX(request.memory / 16, 16 * MIB), 256 * MIB);
        count = round_up(divide_up(set->weight, split), MAX(request.threads, 1));
        count = MIN(count, divide_up(set->weight, SMALLEST_SPLIT));
    }
    if (!can_split(set, request.whole_files)) count = MIN(count, set->count);
    return (uint32_t)MIN(MAX(count, 1), UINT32_MAX);
}

static uint64_t weight_before(const struct file_set *set, uint64_t index) {
    return index < set->count ? entries_of(set)[index].position : set->weight;
}

static uint64_t share(uint64_t total, uint32_t part, uint32_t parts) {
    return total / parts * part + total % parts * part / parts;
}

struct file_walk file_walk(const struct file_set *set, uint32_t partition, uint32_t partitions,
                           bool whole_files) {
    struct file_walk walk = {.set = set, .whole_files = whole_files};
    bool one_each = !can_split(set, whole_files) && partitions >= set->count;
    walk.low = one_each ? weight_before(set, partition) : share(set->weight, partition, partitions);
    walk.high = one_each ? weight_before(set, partition + 1)
                         : share(set->weight, partition + 1, partitions);
    for (uint64_t end = set->count; walk.next < end;) {
        uint64_t middle = walk.next + (end - walk.next) / 2;
        if (weight_before(set, middle + 1) <= walk.low)
            walk.next = middle + 1;
        else
            end = middle;
    }
    return walk;
}

/* A file's bytes are spread evenly over its weight, so that even a tiny file splits evenly. */
static uint64_t offset_at(uint64_t point, uint64_t from, uint64_t to, uint64_t size) {
    __extension__ unsigned __int128 within = MIN(MAX(point, from), to) - from;
    return (uint64_t)(within * size / (to - from));
}

bool file_walk_next(struct file_walk *walk, struct file_range *range) {
    const struct file_set *set = walk->set;
    while (walk->next < set->count && weight_before(set, walk->next) < walk->high) {
        uint64_t from = weight_before(set, walk->next);
        uint64_t to = weight_before(set, walk->next + 1);
        struct pinned_file file = file_set_get(set, walk->next++);
        *range = (struct file_range){file, 0, file.size};
        if (walk->whole_files || file.gzip || file.size == 0) {
            uint64_t middle = from + (to - from) / 2;
            if (middle >= walk->low && middle < walk->high) return true;
            continue;
        }
        range->start = offset_at(walk->low, from, to, file.size);
        range->end = offset_at(walk->high, from, to, file.size);
        if (range->start < range->end) return true;
    }
    return false;
}
