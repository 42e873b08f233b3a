#include "driver/engine/resume/journal.h"

#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* Records gather for this long before a write, or for LONGEST_HOLD while they are held. */
#define WRITE_INTERVAL (20 * MILLISECOND)
#define LONGEST_HOLD (2 * SECOND)
/* Written records outlive the process, but only synced ones outlive its host. */
#define SYNC_INTERVAL (2 * SECOND)
/* A run this short has less to lose than a sync would cost it. */
#define SHORT_RUN SECOND
/* A killed run may take a moment to let go of the lock. */
#define LOCK_PATIENCE (2 * SECOND)

struct batch_of_records {
    struct buffer records;
    ARRAY(char *) removals;
};

struct journal {
    char *folder;
    uint64_t job;
    uint64_t opened;
    char *path;
    char *lock_path;
    int folder_lock;
    int descriptor;
    rdd_bytes earlier_bytes;
    struct earlier_runs earlier;
    pthread_t writer;
    int wakeup;
    atomic_bool held, abandoned;
    atomic_int failure;

    pthread_mutex_t writing; /* taken first, by whoever writes to the file */
    uint64_t last_sync;
    bool unsynced;

    pthread_mutex_t lock; /* guards the fields below */
    struct batch_of_records pending;
    uint64_t checksum;
};

/* ---- Writing ---- */

static void write_pending(struct journal *journal, bool sync) {
    pthread_mutex_lock(&journal->writing);
    pthread_mutex_lock(&journal->lock);
    struct batch_of_records batch = journal->pending;
    journal->pending = (struct batch_of_records){0};
    pthread_mutex_unlock(&journal->lock);

    uint64_t now = clock_now();
    journal->unsynced |= batch.records.size > 0;
    sync = journal->unsynced &&
           (sync || batch.removals.count || now - journal->last_sync >= SYNC_INTERVAL);
    if (!journal->failure && (!state_write(journal->descriptor, &batch.records) ||
                              (sync && fdatasync(journal->descriptor) != 0)))
        journal->failure = errno;
    if (sync) journal->last_sync = now;
    journal->unsynced &= !sync;
    array_each (path, &batch.removals) {
        if (!journal->failure) unlink(*path);
        free(*path);
    }
    pthread_mutex_unlock(&journal->writing);
    array_fini(&batch.removals);
    buffer_fini(&batch.records);
}

static void *run_writer(void *argument) {
    struct journal *journal = argument;
    uint64_t last = clock_now();
    while (!await_readable(journal->wakeup, clock_now() + WRITE_INTERVAL)) {
        if (journal->held && clock_now() - last < LONGEST_HOLD) continue;
        write_pending(journal, false);
        last = clock_now();
    }
    return NULL;
}

void journal_append(struct journal *journal, enum state_kind kind, uint64_t key, uint32_t index,
                    const rdd_bytes *parts, size_t part_count) {
    if (journal->failure || journal->abandoned) return;
    pthread_mutex_lock(&journal->lock);
    struct buffer *records = &journal->pending.records;
    size_t start = state_begin(records, kind, key, index);
    for (size_t i = 0; i < part_count; i++) buffer_append(records, parts[i].data, parts[i].size);
    state_end(records, start, &journal->checksum);
    if (kind == STATE_DROPPED)
        array_push(&journal->pending.removals,
                   state_output_path(journal->folder, journal->job, key, index));
    pthread_mutex_unlock(&journal->lock);
}

void journal_hold(struct journal *journal, bool held) { journal->held = held; }

void journal_sync(struct journal *journal) {
    write_pending(journal, clock_now() - journal->opened >= SHORT_RUN);
}

void journal_abandon(struct journal *journal) {
    if (!atomic_exchange(&journal->abandoned, true)) unlink(journal->path);
}

int journal_failure(struct journal *journal) { return journal->failure; }

const struct earlier_runs *journal_earlier(const struct journal *journal) {
    return &journal->earlier;
}

/* ---- The folder ---- */

enum removal { REMOVE_UNLISTED, REMOVE_OWN, REMOVE_PROGRAMS };

/* Returns whether the folder has files of this program's other builds or commands. */
static bool remove_files(const struct journal *journal, enum removal removal) {
    bool has_others = false;
    DIR *listing = opendir(journal->folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct state_name name;
        if (!state_parse_name(entry->d_name, &name) ||
            (name.job ^ journal->job) >> JOB_BITS_BELOW_PROGRAM)
            continue;
        bool own = name.job == journal->job;
        bool listed = !name.key || earlier_is_saved(&journal->earlier, name.key, name.partition);
        has_others |= !own;
        if (removal == REMOVE_PROGRAMS || (own && (removal == REMOVE_OWN || !listed)))
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing) closedir(listing);
    return has_others;
}

/* A POSIX lock on a file works across NFS, and is not passed on to children. Where the file system
 * has no locks, the job goes on without. */
static enum journal_status lock_folder(struct journal *journal) {
    for (uint64_t deadline = clock_now() + LOCK_PATIENCE; clock_now() < deadline;) {
        int lock = open(journal->lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (lock < 0) return JOURNAL_UNUSABLE;
        bool busy = fcntl(lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 &&
                    (errno == EAGAIN || errno == EACCES);
        /* The last holder removes the file before it unlocks it. */
        struct stat opened, named;
        if (!busy && fstat(lock, &opened) == 0 && stat(journal->lock_path, &named) == 0 &&
            opened.st_ino == named.st_ino) {
            journal->folder_lock = lock;
            return JOURNAL_OPEN;
        }
        close(lock);
        nanosleep(&(struct timespec){.tv_nsec = WRITE_INTERVAL}, NULL);
    }
    return JOURNAL_IN_USE;
}

static bool open_file(struct journal *journal) {
    journal->descriptor =
        open(journal->path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (journal->descriptor < 0) return false;
    journal->earlier_bytes = state_map(journal->path);
    earlier_runs_init(&journal->earlier, journal->earlier_bytes, journal->job);
    journal->checksum = journal->earlier.checksum;
    return journal->earlier.valid_bytes == (size_t)lseek(journal->descriptor, 0, SEEK_END) ||
           ftruncate(journal->descriptor, (off_t)journal->earlier.valid_bytes) == 0;
}

static void journal_free(struct journal *journal) {
    if (journal->descriptor >= 0) close(journal->descriptor);
    if (journal->folder_lock >= 0) {
        unlink(journal->lock_path);
        close(journal->folder_lock);
    }
    earlier_runs_fini(&journal->earlier);
    state_unmap(journal->earlier_bytes);
    array_each (path, &journal->pending.removals) free(*path);
    array_fini(&journal->pending.removals);
    buffer_fini(&journal->pending.records);
    free(journal->folder);
    free(journal->path);
    free(journal->lock_path);
    free(journal);
}

struct journal *journal_open(const char *folder, uint64_t job, struct journal_opening *opening) {
    struct journal *journal = xmalloc(sizeof *journal);
    *journal = (struct journal){.folder = xstrdup(folder),
                                .job = job,
                                .opened = clock_now(),
                                .path = state_journal_path(folder, job),
                                .lock_path = xformat("%s/rdd-lock", folder),
                                .folder_lock = -1,
                                .descriptor = -1,
                                .last_sync = clock_now(),
                                .writing = PTHREAD_MUTEX_INITIALIZER,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    *opening = (struct journal_opening){
        .status = make_folders(journal->folder) ? lock_folder(journal) : JOURNAL_UNUSABLE};
    if (opening->status == JOURNAL_OPEN && !open_file(journal)) opening->status = JOURNAL_UNUSABLE;
    if (opening->status != JOURNAL_OPEN) {
        error_set(&opening->error, "%s", strerror(errno));
        journal_free(journal);
        return NULL;
    }
    opening->has_other_state = remove_files(journal, REMOVE_UNLISTED);
    journal->wakeup = wakeup_new();
    service_thread_start(&journal->writer, run_writer, journal);
    return journal;
}

void journal_close(struct journal *journal, enum journal_ending ending) {
    eventfd_write(journal->wakeup, 1);
    pthread_join(journal->writer, NULL);
    close(journal->wakeup);
    if (ending == JOURNAL_REMOVE || journal->abandoned) {
        /* The journal goes first, since without it the other files mean nothing. */
        unlink(journal->path);
        remove_files(journal, ending == JOURNAL_REMOVE ? REMOVE_PROGRAMS : REMOVE_OWN);
    } else {
        journal_sync(journal);
    }
    journal_free(journal);
}
