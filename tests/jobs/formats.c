/* Scenarios for the binary and compressed formats, and for file systems that are shared. They run
 * in an empty folder. */
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <zlib.h>

static struct buffer contents;

/* It lasts until the next call. */
static rdd_bytes read_file(const char *path) {
    struct stat status;
    FILE *file = fopen(path, "r");
    CHECK(file && fstat(fileno(file), &status) == 0);
    size_t size = (size_t)status.st_size;
    CHECK(fread(buffer_reset(&contents, size), 1, size, file) == size && fclose(file) == 0);
    return buffer_bytes(&contents);
}

static void check_same(rdd_context *context, rdd *got, rdd *wanted) {
    CHECK_OK(context, rdd_save_as(got, "got", RDD_SAVE_ONE_FILE | RDD_SAVE_OVERWRITE) &&
                          rdd_save_as(wanted, "wanted", RDD_SAVE_ONE_FILE | RDD_SAVE_OVERWRITE));
    rdd_bytes text = read_file("wanted");
    char *copy = xmemdup(text.data, text.size);
    CHECK(rdd_equal(read_file("got"), (rdd_bytes){copy, text.size}));
    free(copy);
}

static void one_file(rdd_context *context, RDD__UNUSED char **arguments) {
    enum { COUNT = 1000000 };
    rdd *numbers = rdd_range(context, 0, COUNT, 1, 7);
    CHECK_OK(context, rdd_save_as(numbers, "all.bin", RDD_SAVE_BINARY | RDD_SAVE_ONE_FILE));
    rdd_bytes saved = read_file("all.bin");
    CHECK_EQUAL(saved.size, COUNT * sizeof(int64_t));
    for (int64_t i = 0; i < COUNT; i++) CHECK(memcmp(saved.data + i * 8, &i, 8) == 0);
    CHECK(!rdd_save_as(numbers, "all.bin", RDD_SAVE_ONE_FILE));
    CHECK_ERROR(context, "already exists");
    rdd *rest = rdd_binary_records_after(context, "all.bin", 8 * (COUNT - 5), RDD_TYPE(i64), 8, 40);
    check_same(context, rest, rdd_range(context, COUNT - 5, COUNT, 1, 1));
    CHECK(!rdd_save_as(rest, "all.bin", RDD_SAVE_ONE_FILE | RDD_SAVE_OVERWRITE));
    CHECK_ERROR(context, "are read from");
    write_file("uneven", rdd_text("a\nbc\n"));
    for (uint32_t partitions = 1; partitions < 6; partitions += 4) {
        CHECK(!rdd_save_as(rdd_text_file(context, "uneven", partitions), "out", RDD_SAVE_BINARY));
        CHECK_ERROR(context, "differ in size: 1 and 2 bytes");
    }
}

/* These files are long enough to be decompressed on a thread of their own. */
static void compression(rdd_context *context, RDD__UNUSED char **arguments) {
    rdd *numbers = rdd_range(context, 0, 300000, 1, 3);
    for (int zstd = 0; zstd < 2; zstd++) {
        const char *name = zstd ? "all.zst" : "all.gz";
        CHECK_OK(context, rdd_save_as(numbers, "parts",
                                      RDD_SAVE_BINARY | RDD_SAVE_OVERWRITE |
                                          (zstd ? RDD_SAVE_ZSTD : RDD_SAVE_GZIP)));
        check_same(context, rdd_binary_records(context, "parts", RDD_TYPE(i64), 8, 0), numbers);
        CHECK_OK(context, rdd_save_as(numbers, name, RDD_SAVE_ONE_FILE));
        CHECK(read_file(name).size < 1000000 && rename(name, "unnamed") == 0);
        check_same(context, rdd_text_file(context, "unnamed", 0), numbers);
        rdd_batch_free(rdd_take(rdd_text_file(context, "unnamed", 0), 150000));
        CHECK(truncate("unnamed", (off_t)read_file("unnamed").size - 3) == 0);
        CHECK(rdd_count(rdd_text_file(context, "unnamed", 0)) < 0);
        CHECK_ERROR(context, zstd ? "as zstd: it is truncated" : "as gzip: it is truncated");
    }
}

/* Level 0 stores the text as it is. */
static void append_bgzf_block(struct buffer *to, rdd_bytes text, int level) {
    z_stream stream = {
        .next_in = (Bytef *)text.data, .avail_in = (uInt)text.size, .avail_out = 1 << 16};
    unsigned char extra[] = {'B', 'C', 2, 0, 0, 0};
    gz_header header = {.extra = extra, .extra_len = sizeof extra};
    size_t start = to->size;
    stream.next_out = buffer_extend(to, stream.avail_out);
    CHECK(deflateInit2(&stream, level, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY) == Z_OK &&
          deflateSetHeader(&stream, &header) == Z_OK && deflate(&stream, Z_FINISH) == Z_STREAM_END);
    to->size = start + stream.total_out;
    memcpy(to->data + start + 16, &(uint16_t){(uint16_t)(stream.total_out - 1)}, 2);
    deflateEnd(&stream);
}

static void write_bgzf(const char *path, rdd_bytes text, int level, struct buffer *packed) {
    packed->size = 0;
    for (size_t at = 0, size; at < text.size; at += size) {
        size = MIN(text.size - at, 1 + (at * 7919 + 500) % 9000);
        append_bgzf_block(packed, (rdd_bytes){text.data + at, size}, level);
    }
    append_bgzf_block(packed, rdd_text(""), level);
    write_file(path, buffer_bytes(packed));
}

static void bgzf(rdd_context *context, RDD__UNUSED char **arguments) {
    struct buffer text = {0}, packed = {0}, nested = {0};
    for (int i = 0; i < 12000; i++)
        buffer_printf(&text, "@%d\n%x\n+\n@%d\n", i, (unsigned)i * 2654435761U, i % 7);
    write_file("plain", buffer_bytes(&text));
    write_bgzf("reads.gz", buffer_bytes(&text), 1, &packed);
    for (uint32_t partitions = 1; partitions < 100; partitions = partitions * 4 + 1) {
        rdd *reads = rdd_multiline_file(context, "reads.gz", 4, partitions);
        CHECK_EQUAL(rdd_partition_count(reads), partitions);
        check_same(context, reads, rdd_text_file(context, "plain", 1));
        check_same(context, rdd_delimited_file(context, "reads.gz", "\n@", partitions),
                   rdd_delimited_file(context, "plain", "\n@", 1));
    }
    /* Blocks inside stored blocks mislead a search for the first one in a range. */
    write_bgzf("nested.gz", buffer_bytes(&packed), 0, &nested);
    CHECK_OK(context,
             rdd_save_as(rdd_binary_records_after(context, "nested.gz", 3, RDD_TYPE(u8), 1, 23),
                         "inner", RDD_SAVE_BINARY | RDD_SAVE_ONE_FILE));
    CHECK(rdd_equal(read_file("inner"), (rdd_bytes){packed.data + 3, packed.size - 3}));
    gzFile file = gzopen("reads.gz", "ab");
    CHECK(gzputs(file, "an ordinary member\n") > 0 && gzclose(file) == Z_OK);
    CHECK_EQUAL(rdd_count(rdd_text_file(context, "reads.gz", 5)), 48001);
    buffer_fini(&text);
    buffer_fini(&packed);
    buffer_fini(&nested);
}

RDD_STRUCT(probe, (u8, tag), (f64, level));

RDD_MAP(to_sample, (i64, i), (probe)) { rdd_emit((probe){(uint8_t)i, (double)i / 2}); }
RDD_MAP(to_columns, (i64, i), (u8, f64)) { rdd_emit((uint8_t)i, (double)i / 2); }
RDD_MAP(to_row, (i64, i), (f32_array)) { rdd_emit((rdd_f32_array){(float[]){(float)i, 1, 2}, 3}); }

static void write_npy(const char *path, const char *dictionary, rdd_bytes data) {
    struct buffer file = {0};
    buffer_printf(&file, "\x93NUMPY\1%c%c%c%-117s\n", 0, 118, 0, dictionary);
    buffer_append(&file, data.data, data.size);
    write_file(path, buffer_bytes(&file));
    buffer_fini(&file);
}

static void npy(rdd_context *context, RDD__UNUSED char **arguments) {
    rdd *numbers = rdd_range(context, 0, 5000, 1, 3), *samples = rdd_map(numbers, to_sample),
        *rows = rdd_map(numbers, to_row);
    CHECK_OK(context, rdd_save_as(rows, "rows.npy", RDD_SAVE_NPY) &&
                          rdd_save_as(samples, "aligned.npy", RDD_SAVE_NPY) &&
                          rdd_save_as(rdd_map(numbers, to_columns), "packed.npy", RDD_SAVE_NPY));
    CHECK_CONTAINS(read_file("rows.npy").data + 10,
                   "{'descr': '<f4', 'fortran_order': False, 'shape': (5000, 3), }");
    check_same(context, rdd_npy_file(context, "rows.npy", RDD_TYPE(f32_array), 7), rows);
    check_same(context, rdd_npy_file(context, "aligned.npy,packed.npy", RDD_TYPE(probe), 7),
               rdd_union(samples, samples));
    write_npy("columns.npy", "{'descr': '<i2', 'fortran_order': True, 'shape': (3, 2), }",
              (rdd_bytes){(const char *)(int16_t[]){1, 3, 5, 2, 4, 6}, 12});
    CHECK_JOINED(context,
                 rdd_pipe(rdd_npy_file(context, "columns.npy", RDD_TYPE(i16_array), 2), "cat"),
                 "1 2|3 4|5 6|");
    CHECK(rdd_count(rdd_npy_file(context, "rows.npy", RDD_TYPE(f64_array), 0)) < 0);
    CHECK_ERROR(context, "its rows are arrays of f32, not f64_array");
    CHECK(rdd_count(rdd_binary_records(context, "rows.npy", RDD_TYPE(f32), 4, 0)) < 0);
    CHECK_ERROR(context, "it is a NumPy array; read it with rdd_npy_file");
    write_npy("big.npy", "{'descr': '>i2', 'fortran_order': False, 'shape': (1,), }",
              rdd_text("ab"));
    CHECK(rdd_count(rdd_npy_file(context, "big.npy", RDD_TYPE(i16), 0)) < 0);
    CHECK_ERROR(context, "big-endian");
    CHECK(truncate("rows.npy", 128 + 12) == 0 &&
          rdd_count(rdd_npy_file(context, "rows.npy", RDD_TYPE(f32_array), 0)) < 0);
    CHECK_ERROR(context, "truncated");
}

static void standard_input(rdd_context *context, RDD__UNUSED char **arguments) {
    write_file("input", rdd_text("a\nb\n"));
    CHECK(freopen("input", "r", stdin) != NULL);
    CHECK_JOINED(context, rdd_text_file(context, "/dev/stdin", 0), "a|b|");
    CHECK(unlink("input") == 0 && rdd_count(rdd_text_file(context, "/dev/stdin", 0)) < 0);
    CHECK_ERROR(context, "it is open in this process only");
}

static int64_t sum_of_table(rdd_context *context, rdd_table *table) {
    rdd_batch *rows = rdd_table_collect(rdd_table_select(table, "sum(n)"));
    CHECK_OK(context, rows != NULL);
    int64_t sum = rdd_table_value(rows, 0, 0).bigint;
    rdd_batch_free(rows);
    return sum;
}

static void a_cached_file_is_rewritten(rdd_context *context, RDD__UNUSED char **arguments) {
    rdd_session *session = rdd_session_new(context);
    write_file("t.csv", rdd_text("n\n1\n"));
    rdd_table *old = rdd_table_cache(rdd_table_read_csv(session, "t.csv", NULL));
    CHECK_EQUAL(sum_of_table(context, old), 1);
    CHECK(rename("t.csv", "first.csv") == 0);
    write_file("t.csv", rdd_text("n\n2\n"));
    CHECK_EQUAL(sum_of_table(context, rdd_table_read_csv(session, "t.csv", NULL)), 2);
    CHECK_EQUAL(sum_of_table(context, old), 1);
    write_file("t.csv", rdd_text("n\n3\n"));
    CHECK_OK(context, rdd_table_refresh(old));
    CHECK_EQUAL(sum_of_table(context, old), 3);
    CHECK_EQUAL(rdd_table_level(rdd_table_read_csv(session, "t.csv", NULL)), RDD_MEMORY_AND_DISK);
    CHECK(rename("first.csv", "t.csv") == 0);
    CHECK_EQUAL(sum_of_table(context, rdd_table_read_csv(session, "t.csv", NULL)), 1);
}

/* ---- NFS. These take the place of the C library's calls, and act as an NFS client's do ---- */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
/* Other hosts do not see a lock on a folder, and each job here stands for a host. */
int flock(int descriptor, int operation) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/.nfs._temporary")) return 0;
    return (int)syscall(SYS_flock, descriptor, operation);
}

/* Attributes that are asked for by name come from a cache. */
int stat(const char *restrict path, struct stat *restrict status) {
    int result = fstatat(AT_FDCWD, path, status, 0);
    if (result == 0 && strstr(path, "/stale")) status->st_size--, status->st_mtim.tv_sec--;
    return result;
}

/* The protocol has no way to exchange two names. */
int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    if (flags && strstr(to, "/nfs")) return errno = EINVAL, -1;
    return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void stale_attributes(rdd_context *context, RDD__UNUSED char **arguments) {
    write_file("stale", rdd_text("new"));
    CHECK_JOINED(context, rdd_text_file(context, "stale", 0), "new|");
}

RDD_FILTER(await_signal, (i64, number)) {
    char name[32];
    snprintf(name, sizeof name, "go%lld", (long long)number);
    puts("writing");
    fflush(stdout);
    while (access(name, F_OK) != 0) usleep(2000);
    return true;
}

/* Saves the number in its argument, once a file named for that appears. */
static void save_on_nfs(rdd_context *context, char **arguments) {
    int64_t number = strtoll(arguments[0], NULL, 10);
    rdd_save_as(rdd_filter(rdd_range(context, number, number + 1, 1, 1), await_signal), "nfs",
                arguments[1] ? RDD_SAVE_OVERWRITE : RDD_SAVE_TEXT);
}

int main(int argc, char **argv) {
    int status =
        RUN_SCENARIO(argc, argv, SCENARIO(one_file), SCENARIO(compression), SCENARIO(bgzf),
                     SCENARIO(npy), SCENARIO(standard_input), SCENARIO(a_cached_file_is_rewritten),
                     SCENARIO(stale_attributes), SCENARIO(save_on_nfs));
    buffer_fini(&contents);
    return status;
}
