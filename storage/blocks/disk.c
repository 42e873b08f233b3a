#include "storage/blocks/disk.h"

#include "runtime/base/alloc.h"
#include "runtime/base/assert.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Estimates start from this many imagined bytes at about the page cache's speed, and follow the
 * latest MEASURED_BYTES or so. Reading is assumed to take a quarter of the time of writing. */
#define ASSUMED_BYTES (1.0 * MIB)
#define ASSUMED_WRITE_COST 0.4
#define MEASURED_BYTES (64.0 * MIB)
#define ROOM_CHECK_INTERVAL (20 * MILLISECOND)
#define FAILURE_PAUSE (10 * SECOND)

struct disk_file {
    struct work_item removal;
    struct disk *disk;
    char *path;
    atomic_uint references;
    atomic_uint_fast64_t size;
    pthread_mutex_t lock; /* guards the fields below */
    int descriptor;
    unsigned opens;
};

void disk_init(struct disk *disk, const char *folder) {
    *disk = (struct disk){.folder = xstrdup(folder), .lock = PTHREAD_MUTEX_INITIALIZER};
    work_queue_init(&disk->remover, "rdd-remove");
}

void disk_fini(struct disk *disk) {
    work_queue_fini(&disk->remover);
    free(disk->folder);
}

static void fade(struct throughput *totals, double factor) {
    *totals = (struct throughput){totals->nanoseconds * factor, totals->bytes * factor};
}

static void measure(struct disk *disk, struct throughput *totals, uint64_t start, size_t bytes) {
    uint64_t nanoseconds = clock_now() - start;
    pthread_mutex_lock(&disk->lock);
    if (totals->bytes > MEASURED_BYTES) fade(totals, 0.5);
    totals->nanoseconds += (double)nanoseconds;
    totals->bytes += (double)bytes;
    pthread_mutex_unlock(&disk->lock);
}

static double cost_of(struct throughput totals, double assumed) {
    return (totals.nanoseconds + assumed * ASSUMED_BYTES) / (totals.bytes + ASSUMED_BYTES);
}

struct disk_estimate disk_estimate(struct disk *disk) {
    pthread_mutex_lock(&disk->lock);
    double write_cost = cost_of(disk->writes, ASSUMED_WRITE_COST);
    struct disk_estimate estimate = {.read_cost = cost_of(disk->reads, write_cost / 4),
                                     .write_cost = write_cost,
                                     .full =
                                         disk->nearly_full || clock_now() < disk->failing_until};
    pthread_mutex_unlock(&disk->lock);
    return estimate;
}

void disk_age_estimate(struct disk *disk) {
    pthread_mutex_lock(&disk->lock);
    fade(&disk->reads, 0.95);
    fade(&disk->writes, 0.95);
    pthread_mutex_unlock(&disk->lock);
}

void disk_check_room(struct disk *disk, uint64_t reserve) {
    uint64_t now = clock_now();
    pthread_mutex_lock(&disk->lock);
    bool due = now - disk->room_checked_at >= ROOM_CHECK_INTERVAL;
    if (due) disk->room_checked_at = now;
    pthread_mutex_unlock(&disk->lock);
    struct statvfs status;
    if (!due || statvfs(disk->folder, &status) != 0) return;
    pthread_mutex_lock(&disk->lock);
    disk->nearly_full =
        status.f_bavail < status.f_blocks / 10 && status.f_bavail * status.f_frsize < reserve;
    pthread_mutex_unlock(&disk->lock);
}

static void file_free(struct disk_file *file) {
    free(file->path);
    free(file);
}

static void remove_file(struct work_item *removal) {
    struct disk_file *file = CONTAINER_OF(removal, struct disk_file, removal);
    unlink(file->path);
    file_free(file);
}

struct disk_file *disk_file_new(struct disk *disk, const char *format, ...) {
    char name[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    uint64_t serial = atomic_fetch_add(&disk->files_made, 1);
    struct disk_file *file = xmalloc(sizeof *file);
    *file = (struct disk_file){.removal.run = remove_file,
                               .disk = disk,
                               .path = xformat("%s/%s.%" PRIu64, disk->folder, name, serial),
                               .references = 1,
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    return file;
}

struct disk_file *disk_file_retain(struct disk_file *file) {
    atomic_fetch_add(&file->references, 1);
    return file;
}

void disk_file_release(struct disk_file *file) {
    if (!file || atomic_fetch_sub(&file->references, 1) > 1) return;
    if (file->size)
        work_queue_submit(&file->disk->remover, &file->removal);
    else
        file_free(file);
}

const char *disk_file_path(const struct disk_file *file) { return file->path; }

uint64_t disk_file_extend(struct disk_file *file, uint64_t size) {
    return atomic_fetch_add(&file->size, size);
}

/* Returns 0 or an errno. */
static int open_file(struct disk_file *file, int flags) {
    pthread_mutex_lock(&file->lock);
    if (file->opens == 0) file->descriptor = open(file->path, O_RDWR | O_CLOEXEC | flags, 0600);
    int problem = file->descriptor < 0 ? errno : 0;
    file->opens += !problem;
    pthread_mutex_unlock(&file->lock);
    return problem;
}

void disk_file_close(struct disk_file *file) {
    pthread_mutex_lock(&file->lock);
    ASSERT(file->opens > 0);
    if (--file->opens == 0) close(file->descriptor);
    pthread_mutex_unlock(&file->lock);
}

bool disk_file_write(struct disk_file *file, uint64_t offset, rdd_bytes bytes,
                     struct error *error) {
    struct disk *disk = file->disk;
    uint64_t start = clock_now();
    int problem = open_file(file, O_CREAT);
    if (!problem) {
        if (!write_all_at(file->descriptor, bytes.data, bytes.size, offset)) problem = errno;
        disk_file_close(file);
    }
    if (!problem) {
        measure(disk, &disk->writes, start, bytes.size);
        return true;
    }
    pthread_mutex_lock(&disk->lock);
    disk->failing_until = start + FAILURE_PAUSE;
    pthread_mutex_unlock(&disk->lock);
    return fail(error, "cannot write %s: %s; set RDD_LOCAL_DIR or raise RDD_MEMORY", file->path,
                strerror(problem));
}

bool disk_file_open(struct disk_file *file, struct error *error) {
    int problem = open_file(file, 0);
    return !problem || fail(error, "cannot open %s: %s", file->path, strerror(problem));
}

bool disk_file_read(struct disk_file *file, uint64_t offset, char *to, size_t size,
                    struct error *error) {
    uint64_t start = clock_now();
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->descriptor, to + done, size - done, (off_t)(offset + done));
        if (got == 0) return fail(error, "%s has been truncated", file->path);
        if (got < 0 && errno != EINTR)
            return fail(error, "cannot read %s: %s", file->path, strerror(errno));
        done += (size_t)MAX(got, 0);
    }
    measure(file->disk, &file->disk->reads, start, size);
    return true;
}
