#include "storage/codec/resume_state.h"

#include "runtime/base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

static uint64_t checksum_of(const struct state_record *record, uint64_t previous) {
    uint64_t head = XXH3_64bits_withSeed(record, offsetof(struct state_record, checksum), previous);
    return XXH3_64bits_withSeed(record + 1, record->size, head);
}

size_t state_begin(struct buffer *to, enum state_kind kind, uint64_t key, uint32_t index) {
    size_t start = to->size;
    buffer_append(to, &(struct state_record){kind, index, key, 0, 0}, sizeof(struct state_record));
    return start;
}

void state_end(struct buffer *to, size_t start, uint64_t *checksum) {
    static const char zeros[16];
    struct state_record *record = (void *)(to->data + start);
    record->size = to->size - start - sizeof *record;
    *checksum = record->checksum = checksum_of(record, *checksum);
    buffer_append(to, zeros, round_up(to->size, 16) - to->size);
}

void state_append(struct buffer *to, struct state_record record, const void *payload,
                  uint64_t *checksum) {
    size_t start = state_begin(to, record.kind, record.key, record.index);
    buffer_append(to, payload, record.size);
    state_end(to, start, checksum);
}

const struct state_record *state_next(struct state_reader *reader) {
    const struct state_record *record = (const void *)reader->rest.data;
    if (reader->rest.size < sizeof *record ||
        record->size > (reader->rest.size - sizeof *record) / 16 * 16 ||
        record->checksum != checksum_of(record, reader->checksum))
        return NULL;
    size_t size = sizeof *record + round_up(record->size, 16);
    reader->rest = (rdd_bytes){reader->rest.data + size, reader->rest.size - size};
    reader->checksum = record->checksum;
    return record;
}

const struct state_record *state_header(struct state_reader *reader, uint64_t key) {
    const struct state_record *record = state_next(reader);
    return record && record->kind == STATE_HEADER && record->index == STATE_VERSION &&
                   record->key == key
               ? record
               : NULL;
}

rdd_bytes state_map(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    size_t size = descriptor >= 0 && fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    /* The file goes on top of anonymous memory, which supplies the padding. */
    void *data = size ? mmap(NULL, size + PADDING, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                      : MAP_FAILED;
    if (data != MAP_FAILED &&
        mmap(data, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
        munmap(data, size + PADDING);
        data = MAP_FAILED;
    }
    if (descriptor >= 0) close(descriptor);
    return data == MAP_FAILED ? (rdd_bytes){0} : (rdd_bytes){data, size};
}

void state_unmap(rdd_bytes file) {
    if (file.size) munmap((void *)file.data, file.size + PADDING);
}

bool state_write(int descriptor, struct buffer *records) {
    size_t size = records->size;
    records->size = 0;
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, records->data + done, size - done);
        if (written < 0 && errno != EINTR) return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

char *state_journal_path(const char *folder, uint64_t job) {
    return xformat("%s/rdd-%016" PRIx64 "-journal", folder, job);
}

char *state_output_path(const char *folder, uint64_t job, uint64_t key, uint32_t partition) {
    return xformat("%s/rdd-%016" PRIx64 "-%016" PRIx64 "-%" PRIu32, folder, job, key, partition);
}

bool state_parse_name(const char *name, struct state_name *parsed) {
    if (strncmp(name, "rdd-", 4) != 0) return false;
    char *rest;
    *parsed = (struct state_name){.job = strtoull(name + 4, &rest, 16)};
    if (*rest == '-') parsed->key = strtoull(rest + 1, &rest, 16);
    if (*rest == '-') parsed->partition = (uint32_t)strtoul(rest + 1, &rest, 10);
    char *ours = parsed->key ? state_output_path("", parsed->job, parsed->key, parsed->partition)
                             : state_journal_path("", parsed->job);
    bool same = strcmp(ours + 1, name) == 0;
    free(ours);
    return same;
}
