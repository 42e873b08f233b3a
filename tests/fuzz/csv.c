/* Reads any bytes as CSV. What is read must not depend on the size of the reads or of the pieces,
 * and must come back the same after it is written. */
#include "executor/operators/csv_steps.h"

#include <sys/mman.h>
#include <unistd.h>

static void require(bool holds) {
    if (!holds) abort();
}

static struct pinned_file file_with(const void *data, size_t size) {
    static int descriptor = -1;
    static char path[64];
    if (descriptor < 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor = memfd_create("csv", 0));
    struct stat status;
    require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size &&
            fstat(descriptor, &status) == 0);
    return (struct pinned_file){path, size, modified_time(&status), false};
}

/* Writes every record again, and returns how the reading ended. */
static enum csv_result rewrite(const struct pinned_file *file, struct csv_job *job,
                               size_t read_size, struct buffer *to) {
    struct csv_reader reader;
    enum csv_result result =
        csv_open(&reader, file, 0, &job->format, read_size) ? CSV_RECORD : CSV_UNREADABLE;
    while (result == CSV_RECORD && (result = csv_next(&reader, UINT64_MAX)) == CSV_RECORD) {
        uint32_t count = (uint32_t)MIN(reader.field_count, MAX_COLUMNS);
        if (!job->field_count)
            job->field_count = count, job->header_digest = csv_header_digest(&reader);
        for (uint32_t i = 0; i < count; i++) {
            rdd_value text = {RDD_STRING, .string = reader.fields[i].text};
            csv_append(to, &job->format,
                       csv_is_null(&job->format, &reader.fields[i]) ? rdd_null() : text, i, count);
        }
        buffer_append(to, "\n", 1);
    }
    csv_close(&reader);
    return result;
}

/* The types and lines, and any problem, from pieces that each start where the last ended. */
static void survey(const struct pinned_file *file, const struct csv_job *job, uint64_t piece_size,
                   struct buffer *to) {
    struct csv_reader reader;
    struct buffer report = {0};
    uint64_t next = 0, lines = 0;
    memset(buffer_reset(to, job->field_count), EVERY_TYPE, job->field_count);
    for (uint64_t start = 0; start < file->size && to->size == job->field_count;
         start += piece_size) {
        struct file_range range = {*file, start, MIN(start + piece_size, file->size)};
        require(csv_survey(job, &range, UNKNOWN_START, 16, &reader, &report));
        if (((const struct csv_report *)(void *)report.data)->start != next)
            require(csv_survey(job, &range, next, 16, &reader, &report));
        const struct csv_report *found = (const void *)report.data;
        const char *types = (const char *)(found + 1);
        for (uint32_t i = 0; i < job->field_count; i++) to->data[i] &= types[i];
        buffer_printf(to, "%s", types + job->field_count);
        next = found->end;
        lines += found->lines;
    }
    buffer_append(to, &lines, sizeof lines);
    buffer_fini(&report);
}

static bool same(const struct buffer *a, const struct buffer *b) {
    return rdd_equal((rdd_bytes){a->data, a->size}, (rdd_bytes){b->data, b->size});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    struct csv_job job = {{",;\t|"[data[0] & 3], '"', data[0] & 4, "", 0}, .infers = true};
    struct pinned_file file = file_with(data + 2, size - 2);
    struct buffer first = {0}, second = {0}, whole = {0}, pieces = {0};
    enum csv_result result = rewrite(&file, &job, CSV_READ_SIZE, &first);
    if (result != CSV_UNREADABLE && rewrite(&file, &job, data[1], &second) != CSV_UNREADABLE) {
        require(same(&first, &second));
        survey(&file, &job, size, &whole);
        survey(&file, &job, 1 + data[1] + size / 16, &pieces);
        require(same(&whole, &pieces));
        second.size = 0;
        file = file_with(first.size ? first.data : "", first.size);
        result = rewrite(&file, &job, CSV_READ_SIZE, &second);
        require(result == CSV_UNREADABLE || (result == CSV_END && same(&first, &second)));
    }
    buffer_fini(&first);
    buffer_fini(&second);
    buffer_fini(&whole);
    buffer_fini(&pieces);
    return 0;
}
