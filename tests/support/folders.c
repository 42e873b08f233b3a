#include "support/folders.h"

#include "runtime/base/arena.h"
#include "runtime/base/buffer.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct arena strings;
static char *folder;
static pid_t folder_owner;

static void free_strings(void) { arena_fini(&strings); }

char *test_format(const char *format, ...) {
    if (!strings.slabs) atexit(free_strings);
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) abort();
    char *kept = arena_copy(&strings, text, (size_t)size);
    free(text);
    return kept;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void remove_folder(void) {
    if (getpid() != folder_owner || getenv("LIBRDD_TEST_KEEP")) return;
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *test_folder(void) {
    if (folder) return folder;
    const char *parent = getenv("TMPDIR");
    folder = test_format("%s/rdd-test-XXXXXX", parent && *parent ? parent : "/tmp");
    cr_assert(mkdtemp(folder), "cannot make %s: %s", folder, strerror(errno));
    folder_owner = getpid();
    atexit(remove_folder);
    return folder;
}

const char *test_path(const char *name) {
    return name[0] == '/' ? name : test_format("%s/%s", test_folder(), name);
}

const char *test_mkdir(const char *name) {
    const char *path = test_path(name);
    cr_assert(mkdir(path, 0755) == 0, "cannot make %s: %s", path, strerror(errno));
    return path;
}

const char *test_write_bytes(const char *name, const void *data, size_t size) {
    const char *path = test_path(name);
    FILE *file = fopen(path, "we");
    cr_assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0,
              "cannot write %s: %s", path, strerror(errno));
    return path;
}

const char *test_write(const char *name, const char *text) {
    return test_write_bytes(name, text, strlen(text));
}

static void append_contents(struct buffer *to, const char *path) {
    FILE *file = fopen(path, "re");
    cr_assert(file, "cannot read %s: %s", path, strerror(errno));
    char chunk[65536];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, file)) > 0;)
        buffer_append(to, chunk, size);
    fclose(file);
}

static void append_name(struct buffer *to, const char *path) { buffer_printf(to, "%s\n", path); }

static char *join_matches(const char *pattern, void (*append)(struct buffer *, const char *)) {
    struct buffer joined = {0};
    buffer_reserve(&joined, 1);
    glob_t matches = {0};
    glob(test_path(pattern), 0, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++) append(&joined, matches.gl_pathv[i]);
    globfree(&matches);
    char *text = arena_copy(&strings, joined.data, joined.size);
    buffer_fini(&joined);
    return text;
}

char *test_read(const char *pattern) { return join_matches(pattern, append_contents); }
char *test_list(const char *pattern) { return join_matches(pattern, append_name); }

size_t count_occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part)) count++;
    return count;
}

const char *source_path(const char *name) { return test_format("%s/%s", SOURCE_FOLDER, name); }

const char *build_path(const char *name) {
    const char *chosen = getenv("LIBRDD_TEST_BUILD");
    return test_format("%s/%s", chosen ? chosen : BUILD_FOLDER, name);
}

uint64_t test_setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}
