#include "storage/formats/listing.h"

#include "runtime/base/clock.h"
#include "storage/formats/bgzf.h"
#include "storage/formats/folder_keys.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

/* A guess at how much larger a compressed file's contents are. */
enum { COMPRESSION_RATIO = 4 };

struct listing {
    const char *base;
    enum file_content content;
    struct file_list *list;
    struct error *error;
};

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

static bool fail_to_read(struct listing *listing, const char *path) {
    return fail(listing->error, "cannot read %s: %s", path, strerror(errno));
}

/* ---- Files ---- */

static void recognise_compression(struct pinned_file *file, enum file_content content,
                                  rdd_bytes first_bytes) {
    if (content != CONTENT_RAW) file->compression = compression_by_suffix(file->path);
    enum compression seen = compression_by_first_bytes(first_bytes);
    if (seen && (content == CONTENT_TEXT || file->compression)) file->compression = seen;
    file->splittable = !file->compression || is_bgzf(first_bytes);
    file->length = file->compression ? file->size * COMPRESSION_RATIO : file->size;
}

/* The size and time come from an open descriptor. An NFS client may answer `stat` from its cache,
 * but asks the server whenever a file is opened, as the executors' clients will. */
static bool pin_file(struct listing *listing, const char *path, size_t root) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return fail_to_read(listing, path);
    struct stat status;
    char first_bytes[32];
    ssize_t got = 0;
    bool ok = (fstat(descriptor, &status) == 0 &&
               (listing->content == CONTENT_RAW ||
                (got = pread(descriptor, first_bytes, sizeof first_bytes, 0)) >= 0)) ||
              fail_to_read(listing, path);
    close(descriptor);
    if (!ok) return false;
    struct pinned_file file = {.path = arena_copy(&listing->list->arena, path, strlen(path)),
                               .size = (uint64_t)status.st_size,
                               .modified = modified_time(&status),
                               .root = (uint32_t)MIN(root, strlen(path))};
    recognise_compression(&file, listing->content, (rdd_bytes){first_bytes, (size_t)got});
    array_push(&listing->list->files, file);
    return true;
}

static bool add_file(struct listing *listing, const char *path, const struct stat *status,
                     size_t root) {
    if (!S_ISREG(status->st_mode))
        return fail(listing->error,
                    "cannot read %s: it is a pipe or a device, which cannot be read again after a "
                    "fault; copy it to a file",
                    path);
    if (strncmp(path, "/dev/std", 8) != 0 && strncmp(path, "/dev/fd/", 8) != 0 &&
        strncmp(path, "/proc/self/", 11) != 0)
        return pin_file(listing, path, root);
    /* These names mean another file in each process, so executors get the file's own. */
    char *real = realpath(path, NULL);
    bool ok = real ? pin_file(listing, real, SIZE_MAX)
                   : fail(listing->error,
                          "cannot read %s: it is open in this process only, and has no name that "
                          "executors could use; copy it to a file",
                          path);
    free(real);
    return ok;
}

bool list_one_file(const char *path, struct file_list *list, struct error *error) {
    return pin_file(&(struct listing){.content = CONTENT_RAW, .list = list, .error = error}, path,
                    SIZE_MAX);
}

bool read_small_file(const char *path, struct arena *arena, rdd_bytes *bytes, struct error *error) {
    struct file_list list = {0};
    struct file_reader reader = {.descriptor = -1};
    bool ok = list_one_file(path, &list, error) && file_open(&reader, list.files.items, error) &&
              (reader.file.size <= GIB || file_refuse(&reader, "it is far too large"));
    if (ok) {
        char *data = arena_zeroed(arena, reader.file.size + 1);
        *bytes = (rdd_bytes){data, reader.file.size};
        ok = file_read_stored(&reader, 0, data, bytes->size);
    }
    file_close(&reader);
    file_list_fini(&list);
    return ok;
}

/* ---- Folders ---- */

static bool add_path(struct listing *listing, const char *path, size_t root, bool in_folder);

/* A column's name may start with an underscore. */
static int is_listed(const struct dirent *entry) {
    return !is_hidden_name(entry->d_name) ||
           (entry->d_name[0] == '_' && is_key_folder(entry->d_name));
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool add_folder(struct listing *listing, const char *folder, size_t root) {
    struct dirent **names;
    int count = scandir(folder, &names, is_listed, by_name);
    if (count < 0) return fail_to_read(listing, folder);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        char *path = xformat("%s/%s", folder, names[i]->d_name);
        /* Among many small files, a `stat` for each is a good part of the cost. */
        bool is_file = names[i]->d_type == DT_REG && !is_hidden_name(names[i]->d_name);
        ok = ok && (is_file ? pin_file(listing, path, root) : add_path(listing, path, root, true));
        free(path);
        free(names[i]);
    }
    free(names);
    return ok;
}

static bool add_path(struct listing *listing, const char *path, size_t root, bool in_folder) {
    struct stat status;
    if (stat(path, &status) != 0) return fail_to_read(listing, path);
    const char *name = strrchr(path, '/') + 1;
    if (!S_ISDIR(status.st_mode))
        return (in_folder && is_hidden_name(name)) || add_file(listing, path, &status, root);
    if (!in_folder || is_key_folder(name)) return add_folder(listing, path, root);
    return fail(listing->error,
                "cannot read %s: it is a folder inside a folder, and is not named key=value; use "
                "a glob such as 'FOLDER/*' to read one level down",
                path);
}

static bool add_named(struct listing *listing, const char *name, size_t root) {
    char *path = absolute_path(name, listing->error);
    bool ok = path && add_path(listing, path, MIN(root, strlen(path)), false);
    free(path);
    return ok;
}

/* ---- Globs ---- */

/* glob() passes over whatever it cannot look into, and matches hidden folders. It is given these
 * functions instead, which record such failures and hide those folders. They get no argument of
 * ours, so they find the listing here. */
static _Thread_local struct listing *globbing;

static void check_absent(const char *path) {
    int reason = errno;
    if (reason != ENOENT && reason != ENOTDIR && !error_is_set(globbing->error))
        fail_to_read(globbing, path);
    errno = reason;
}

static void *glob_open(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) check_absent(path);
    return folder;
}

static struct dirent *glob_read(void *folder) {
    struct dirent *entry;
    do {
        errno = 0;
        entry = readdir(folder);
    } while (entry && !is_listed(entry));
    if (!entry && errno) check_absent("a folder of the glob");
    return entry;
}

static void glob_close(void *folder) { closedir(folder); }

static int glob_stat(const char *restrict path, struct stat *restrict status) {
    return stat(path, status) == 0 ? 0 : (check_absent(path), -1);
}

static int glob_lstat(const char *restrict path, struct stat *restrict status) {
    return lstat(path, status) == 0 ? 0 : (check_absent(path), -1);
}

static int by_path(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* `root` is the length of the part of each match that comes before any wildcard. */
static bool add_glob(struct listing *listing, const char *pattern, size_t root) {
    glob_t matches = {.gl_opendir = glob_open,
                      .gl_readdir = glob_read,
                      .gl_closedir = glob_close,
                      .gl_stat = glob_stat,
                      .gl_lstat = glob_lstat};
    globbing = listing;
    listing->error->message[0] = 0;
    /* glob would sort by the locale. */
    if (glob(pattern, GLOB_BRACE | GLOB_NOSORT | GLOB_ALTDIRFUNC, NULL, &matches) == 0)
        qsort(matches.gl_pathv, matches.gl_pathc, sizeof *matches.gl_pathv, by_path);
    globbing = NULL;
    bool ok =
        !error_is_set(listing->error) &&
        (matches.gl_pathc || fail(listing->error, "cannot read %s: no file matches it", pattern));
    for (size_t i = 0; ok && i < matches.gl_pathc; i++)
        ok = add_named(listing, matches.gl_pathv[i], root);
    globfree(&matches);
    return ok;
}

/* ---- Lists ---- */

/* `item` as seen from the listing's base, which is escaped for a glob if `escaped`. */
static char *from_base(const struct listing *listing, const char *item, bool escaped) {
    if (item[0] == '/' || !item[0]) return xstrdup(item);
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
    const char *wildcard = literal ? NULL : strpbrk(item, "*?[{");
    char *path = from_base(listing, item, false), *pattern = from_base(listing, item, true);
    size_t root = strlen(path) - (wildcard ? strlen(wildcard) : 0);
    while (wildcard && root > 0 && path[--root] != '/') continue;
    bool ok = wildcard ? add_glob(listing, pattern, root) : add_named(listing, path, root);
    free(path);
    free(pattern);
    return ok;
}

/* A comma inside braces belongs to a glob. */
static size_t item_length(const char *items) {
    size_t length = 0;
    for (int depth = 0; items[length] && (items[length] != ',' || depth > 0); length++)
        depth += (items[length] == '{') - (items[length] == '}');
    return length;
}

static bool add_items(struct listing *listing, const char *path) {
    if (exists(listing, path)) return add_item(listing, path);
    for (;; path++) {
        size_t length = item_length(path);
        char *item = xformat("%.*s", (int)length, path);
        bool ok = add_item(listing, item);
        free(item);
        path += length;
        if (!ok || !*path) return ok;
    }
}

/* The kernel stamps files from a clock that ticks every few milliseconds. If a file was written in
 * this very tick, a second write could leave its time as pinned, so this waits for the next. */
static void await_next_tick(const struct pinned_file *file) {
    enum { LONGEST_TICK = 10 * MILLISECOND };
    for (struct stat now; clock_gettime(CLOCK_REALTIME_COARSE, &now.st_mtim) == 0;) {
        int64_t time = modified_time(&now);
        if (file->modified < time || file->modified > time + LONGEST_TICK) return;
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND / 4}, NULL);
    }
}

bool list_files(const char *base, const char *path, enum file_content content,
                struct file_list *list, struct error *error) {
    if (!add_items(&(struct listing){base, content, list, error}, path)) return false;
    array_each (file, &list->files) await_next_tick(file);
    return true;
}
