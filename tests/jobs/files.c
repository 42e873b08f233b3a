/* Scenarios for reading files. They run in an empty folder. */
#include "files.h"

#include "runtime/base/random.h"

#include <zlib.h>

static uint64_t seed = 1;

static size_t below(size_t bound) { return random_below(&seed, bound); }

/* The model: appends each record of one file, followed by '|'. Returns how many lines it has. */
static size_t split_plainly(rdd_bytes text, const char *delimiter, size_t lines,
                            struct buffer *to) {
    size_t count = 0, at = text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < text.size) {
        size_t terminator = 0;
        for (; at < text.size && !terminator; at += terminator ? terminator : 1) {
            if (delimiter)
                terminator =
                    strncmp(text.data + at, delimiter, strlen(delimiter)) ? 0 : strlen(delimiter);
            else
                terminator =
                    strncmp(text.data + at, "\r\n", 2) ? strchr("\r\n", text.data[at]) != NULL : 2;
            if (!terminator) buffer_append(to, text.data + at, 1);
        }
        buffer_append(to, ++count % lines ? "\n" : "|", 1);
    }
    return count;
}

static void write_gzip(const char *path, rdd_bytes text) {
    gzFile file = gzopen(path, "wb1");
    CHECK(file && gzwrite(file, text.data, (unsigned)text.size) == (int)text.size);
    CHECK(gzclose(file) == Z_OK);
}

/* Runs of letters and terminators, some of them longer than the reader's buffer. */
static void make_random_text(struct buffer *text, size_t size) {
    text->size = 0;
    buffer_printf(text, "%s", below(4) ? "" : "\xef\xbb\xbf");
    while (text->size < size) {
        size_t run = below(size > 1000 ? 20000 : 10) ? 1 : below(size);
        int byte = (unsigned char)"ab\n\r"[below(4)];
        memset(buffer_extend(text, run), byte, run);
    }
    buffer_printf(text, "%s", "");
}

static void make_random_file(const char *path, const char *delimiter, size_t lines,
                             struct buffer *wanted) {
    struct buffer text = {0};
    make_random_text(&text, below(12) ? below(60) : below(400000));
    for (size_t mark = wanted->size;
         split_plainly(buffer_bytes(&text), delimiter, lines, wanted) % lines; wanted->size = mark)
        buffer_printf(&text, "\nz");
    (strstr(path, ".gz") ? write_gzip : write_file)(path, buffer_bytes(&text));
    buffer_fini(&text);
}

static void records_do_not_depend_on_partitions(rdd_context *context, char **arguments) {
    static const char *const delimiters[] = {"a", "\n\n", "aba", "ab", "aaaaa", "\r\n"};
    seed = strtoull(arguments[0], NULL, 10);
    for (int round = 0; round < 150; round++) {
        const char *delimiter = round % 3 == 1 ? delimiters[below(COUNT_OF(delimiters))] : NULL;
        uint32_t lines = round % 3 == 2 ? 1 + (uint32_t)below(5) : 1;
        struct buffer wanted = {0}, path = {0};
        for (size_t file = below(3) + 1; file > 0; file--) {
            size_t start = path.size + 1;
            buffer_printf(&path, ",%zu%s", file, below(6) ? "" : ".gz");
            make_random_file(path.data + start, delimiter, lines, &wanted);
        }
        for (uint32_t partitions = 1; partitions < 100;
             partitions += 1 + (uint32_t)below(8 * (size_t)partitions)) {
            rdd *records =
                delimiter        ? rdd_delimited_file(context, path.data + 1, delimiter, partitions)
                : round % 3 == 2 ? rdd_multiline_file(context, path.data + 1, lines, partitions)
                                 : rdd_text_file(context, path.data + 1, partitions);
            CHECK_THAT(rdd_equal(joined(context, records), buffer_bytes(&wanted)),
                       "seed %s, round %d, %u partitions", arguments[0], round, partitions);
            rdd_release(records);
        }
        buffer_fini(&wanted);
        buffer_fini(&path);
    }
}

RDD_MAP(length_of, (bytes, text), (i64)) { rdd_emit((int64_t)text.size); }

static void a_record_of_100_megabytes(rdd_context *context, char **arguments) {
    (void)arguments;
    write_file("long", rdd_text("a\n"));
    CHECK(truncate("long", 100000002) == 0);
    FILE *file = fopen("long", "a");
    CHECK(file && fputs("\nbc", file) >= 0 && fclose(file) == 0);
    rdd_batch *sizes = rdd_collect(rdd_map(rdd_text_file(context, "long", 5), length_of));
    CHECK_OK(context, sizes && sizes->count == 3);
    CHECK(RDD_GET(sizes, i64, 0, 1) == 100000000 && RDD_GET(sizes, i64, 0, 2) == 2);
    rdd_batch_free(sizes);
}

RDD_STRUCT(padded, (u8, small), (i32, large));

static void binary_records(rdd_context *context, char **arguments) {
    (void)arguments;
    static int32_t numbers[90000];
    for (int32_t i = 0; i < 90000; i++) numbers[i] = i;
    write_file("plain", (rdd_bytes){(char *)numbers, sizeof numbers});
    write_gzip("packed.gz", (rdd_bytes){(char *)numbers, sizeof numbers});
    for (uint32_t partitions = 1; partitions < 40; partitions += 6) {
        rdd_batch *rows = rdd_collect(
            rdd_binary_records(context, "plain,packed.gz", RDD_TYPE(i32_array), 12, partitions));
        CHECK_OK(context, rows && rows->count == 60000);
        for (size_t i = 0; i < rows->count; i++)
            CHECK_EQUAL(RDD_GET(rows, i32_array, 0, i).items[2], i % 30000 * 3 + 2);
        rdd_batch_free(rows);
    }
    write_file("structs", rdd_text("1abc22221xyz2222"));
    CHECK_EQUAL(
        rdd_count(rdd_distinct(rdd_binary_records(context, "structs", RDD_TYPE(padded), 8, 2), 1)),
        1);
    CHECK(rdd_count(rdd_binary_records(context, "structs", RDD_TYPE(boolean), 1, 1)) < 0);
    CHECK_ERROR(context, "neither 0 nor 1");
    CHECK(rdd_count(rdd_binary_records(context, "plain", RDD_TYPE(bytes), 7, 1)) < 0);
    CHECK_ERROR(context, "not whole records of 7 bytes");
    CHECK(rdd_count(rdd_binary_records(context, "packed.gz", RDD_TYPE(bytes), 7, 1)) < 0);
    CHECK_ERROR(context, "part-way through a record of 7 bytes");
    CHECK(rdd_count(rdd_binary_records(context, "plain", RDD_TYPE(i64), 4, 1)) < 0);
    CHECK_ERROR(context, "4 bytes cannot be read as one i64");
}

static void whole_files(rdd_context *context, char **arguments) {
    (void)arguments;
    static char large[300000];
    memset(large, '\n', sizeof large);
    write_file("a.in", rdd_text("one\r\ntwo"));
    write_file("b.in", rdd_text(""));
    write_gzip("c.in.gz", (rdd_bytes){large, sizeof large});
    rdd *files = rdd_whole_files(context, "*.in*", 2);
    CHECK(strstr(joined(context, rdd_keys(files)).data, "/b.in|/"));
    rdd_bytes contents = joined(context, rdd_values(files));
    CHECK(contents.size == 11 + sizeof large && memcmp(contents.data, "one\r\ntwo||\n", 11) == 0);
}

RDD_FILTER(refuse_bad, (bytes, line)) {
    if (line.size && line.data[0] == '!') rdd_fail(task, "a bad line");
    return true;
}

static void failures_name_the_line(rdd_context *context, char **arguments) {
    (void)arguments;
    struct buffer text = {0};
    for (int line = 1; line <= 60000; line++)
        buffer_printf(&text, "%s%s", line == 54321 ? "!" : "a line",
                      line % 3   ? "\r\n"
                      : line % 2 ? "\r"
                                 : "\n");
    write_file("lines", buffer_bytes(&text));
    write_gzip("lines.gz", buffer_bytes(&text));
    buffer_fini(&text);
    rdd *sources[] = {rdd_text_file(context, "lines", 7), rdd_text_file(context, "lines.gz", 0),
                      rdd_multiline_file(context, "lines", 4, 3)};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        CHECK(rdd_count(rdd_filter(sources[i], refuse_bad)) < 0);
        CHECK_ERROR(context, "54321");
    }
    CHECK(rdd_count(rdd_multiline_file(context, "lines", 7, 3)) < 0);
    CHECK_ERROR(context, "part-way through a record of 7 lines");
}

static void changes_are_unseen_until_refresh(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK(mkdir("in", 0777) == 0);
    write_file("in/a", rdd_text("1\n2\n"));
    rdd *lines = rdd_text_file(context, "in", 3), *cached = rdd_cache(rdd_distinct(lines, 2));
    rdd *pairs = rdd_multiline_file(context, "in/*", 2, 3);
    rdd *indexed = rdd_zip_with_index(lines);
    CHECK_EQUAL(rdd_count(cached), 2);
    write_file("in/a", rdd_text("1\n2\n3\n4\n"));
    write_file("in/b", rdd_text("5\n6\n"));
    CHECK(chdir("in") == 0);
    CHECK_EQUAL(rdd_count(cached), 2);
    CHECK(rdd_count(lines) < 0);
    CHECK_ERROR(context, "in/a has changed");
    CHECK(!rdd_refresh(cached));
    CHECK_ERROR(context, "reads no files");
    CHECK_OK(context, rdd_refresh(lines) && rdd_refresh(pairs));
    CHECK_EQUAL(rdd_count(cached), 6);
    CHECK(rdd_count(indexed) < 0);
    CHECK_ERROR(context, "call rdd_zip_with_index again");
    CHECK_JOINED(context, pairs, "1\n2|3\n4|5\n6|");
}

RDD_FILTER(note_reading, (bytes, line)) {
    if (line.data[line.size - 1] == '0') puts("read");
    return true;
}

/* Prints a line for every hundredth record that the sort's sampling reads. */
static void sorting_samples_little(rdd_context *context, char **arguments) {
    (void)arguments;
    struct buffer text = {0};
    for (int line = 0; line < 400000; line++)
        buffer_printf(&text, "%018d%d\n", line, line % 100 != 0);
    write_file("sorted", buffer_bytes(&text));
    buffer_fini(&text);
    rdd *sorted = rdd_sort_by_key(rdd_filter(rdd_text_file(context, "sorted", 2), note_reading),
                                  RDD_ASCENDING, 4);
    puts("sampled");
    rdd_iterator *parts = rdd_iterator_new(sorted);
    uint32_t total = 0;
    for (const rdd_batch *part; (part = rdd_iterator_next(parts)); total += part->count)
        CHECK(part->count > 60000 && part->count < 140000);
    rdd_iterator_free(parts);
    CHECK_EQUAL(total, 400000);
}

static void pipes(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *few = rdd_range(context, 0, 4, 1, 2), *many = rdd_range(context, 0, 300000, 1, 2);
    CHECK_JOINED(context, rdd_pipe(few, "tr 0-3 a-d; printf 'no end'"), "a|b|no end|c|d|no end|");
    CHECK_EQUAL(rdd_count(rdd_pipe(many, "sed p")), 600000);
    CHECK_JOINED(context, rdd_pipe(many, "head -n 1"), "0|150000|");
    rdd_batch *first = rdd_take(rdd_pipe(few, "yes"), 3);
    CHECK_OK(context, first && first->count == 3);
    rdd_batch_free(first);
    CHECK(rdd_count(rdd_pipe(many, "exit 3")) < 0);
    CHECK_ERROR(context, "`exit 3` exited with status 3");
}

static void a_pipe_outlives_its_executor(rdd_context *context, char **arguments) {
    (void)arguments;
    const char *command =
        "if mkdir once 2>&-; then echo stuck under $PPID >&2; sleep 1000; fi; cat";
    CHECK_JOINED(context, rdd_pipe(rdd_range(context, 0, 2, 1, 1), command), "0|1|");
}

RDD_MAP(parse_number, (bytes, line), (f64)) {
    double number;
    CHECK(rdd_parse_f64(line, &number));
    rdd_emit(number);
}

static rdd_summary summarize(rdd_context *context, const char *text) {
    write_file("numbers", rdd_text(text));
    rdd_summary summary;
    CHECK_OK(context,
             rdd_stats(rdd_map(rdd_text_file(context, "numbers", 3), parse_number), &summary));
    return summary;
}

static void numbers_that_are_not_finite(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_summary summary = summarize(context, "1\ninf\n2\n3\n4\n");
    CHECK(summary.mean == INFINITY && summary.min == 1 && summary.max == INFINITY);
    summary = summarize(context, "nan\n1\n2\n3\n4\n");
    CHECK(isnan(summary.mean) && summary.min == 1 && isnan(summary.max));
    CHECK(isnan(summarize(context, "nan\n").min));
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(
        argc, argv, SCENARIO(records_do_not_depend_on_partitions),
        SCENARIO(a_record_of_100_megabytes), SCENARIO(binary_records), SCENARIO(whole_files),
        SCENARIO(failures_name_the_line), SCENARIO(changes_are_unseen_until_refresh),
        SCENARIO(sorting_samples_little), SCENARIO(pipes), SCENARIO(numbers_that_are_not_finite),
        SCENARIO(a_pipe_outlives_its_executor));
}
