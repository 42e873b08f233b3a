/* Counts the bytes that compressible data takes on a slow link, and on a slow disk. */
#include "support/check.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { WORDS = 4 << 20 };

/* The number after `label` in a file of /proc. */
static int64_t counter(const char *path, const char *label) {
    FILE *file = fopen(path, "r");
    CHECK(file != NULL);
    char line[256];
    const char *found = NULL;
    while (!found && fgets(line, sizeof line, file)) found = strstr(line, label);
    fclose(file);
    CHECK(found != NULL);
    return strtoll(found + strlen(label), NULL, 10);
}

/* A sanitizer makes compression so slow that it may not pay. */
static void check_bytes(int64_t bytes, int64_t bound) {
    printf("%lld bytes of %lld\n", (long long)bytes, (long long)bound);
#ifndef RDD__SANITIZED
    CHECK(bytes > 0 && bytes < bound);
#endif
}

RDD_FILTER(sees_every_word, (i64, index)) {
    const int64_t *words = (const void *)rdd_broadcast_value(task, 0).data;
    for (int64_t i = 0; i < WORDS; i++)
        if (words[i] != i) return false;
    return true;
}

/* Needs a network namespace of its own. */
static void broadcast(rdd_context *context, char **arguments) {
    (void)arguments;
    int64_t *words = calloc(WORDS + 1, sizeof *words);
    CHECK(words != NULL);
    for (int64_t i = 0; i < WORDS; i++) words[i] = i;
    rdd_broadcast *shared = rdd_broadcast_new(context, words, WORDS * sizeof *words + 3);
    free(words);
    uint32_t tasks = rdd_default_parallelism(context);
    rdd *checked = rdd_filter(rdd_range(context, 0, tasks, 1, tasks),
                              rdd_with_broadcast(sees_every_word, shared));
    CHECK_EQUAL(rdd_count(checked), tasks);
    check_bytes(counter("/proc/net/dev", "lo:"), (int64_t)2 * WORDS * 8);
}

/* Takes the place of the C library's, for librdd too, and writes 20 MB a second. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int descriptor, const void *from, size_t size, off_t offset) {
    usleep((useconds_t)(size / 20));
    return syscall(SYS_pwrite64, descriptor, from, size, offset);
}

RDD_MAP(with_key, (i64, number), (i64, i64)) { rdd_emit(number, number % 100); }
RDD_MAP(value_of, (i64, key, i64, value), (i64)) { rdd_emit(value); }
RDD_MAP(bytes_written, (i64, index), (i64)) { rdd_emit(counter("/proc/self/io", "wchar:")); }

/* Needs one executor, with far less memory than the records take. */
static void spill(rdd_context *context, char **arguments) {
    (void)arguments;
    enum { RECORDS = 4000000 };
    rdd *pairs = rdd_map(rdd_range(context, 0, RECORDS, 1, 16), with_key);
    rdd *sorted = rdd_sort_by_key(pairs, RDD_DESCENDING, 2);
    CHECK_EQUAL(sum_of(context, rdd_map(sorted, value_of)), RECORDS / 100 * 4950);
    int64_t written = sum_of(context, rdd_map(rdd_range(context, 0, 1, 1, 1), bytes_written));
    check_bytes(written, RECORDS * 16);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(broadcast), SCENARIO(spill));
}
