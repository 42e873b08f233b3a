#include "driver/api/files_commit.h"

#include "runtime/base/random.h"
#include "runtime/base/system.h"
#include "runtime/launch/scratch.h"
#include "storage/formats/parameters.h"
#include "storage/formats/writer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

static bool fail_to_save(const struct commit *commit, struct error *error) {
    return fail(error, "cannot save to %s: %s", commit->folder, strerror(errno));
}

static bool refuse_existing(const struct commit *commit, struct error *error) {
    return fail(error, "cannot save to %s: it already exists; remove it, or choose a new folder",
                commit->folder);
}

/* `kept` is a path in the folder, or NULL. */
static void empty_folder(const char *folder, const char *kept) {
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.') continue;
        char *path = xformat("%s/%s", folder, entry->d_name);
        if (!kept || strcmp(path, kept) != 0) remove_tree(path);
        free(path);
    }
    if (listing) closedir(listing);
}

/* Where locks do not work, a second save to the same folder makes the first one fail. */
static bool take_hidden(struct commit *commit, struct error *error) {
    int lock = make_folders(commit->hidden)
                   ? open(commit->hidden, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                   : -1;
    if (lock < 0) return fail_to_save(commit, error);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock);
        return fail(error, "cannot save to %s: another save to it is running", commit->folder);
    }
    commit->lock = lock;
    empty_folder(commit->hidden, commit->staged);
    return true;
}

bool commit_init(struct commit *commit, const char *folder, uint64_t token, bool durable,
                 struct error *error) {
    *commit =
        (struct commit){.folder = absolute_path(folder, error), .lock = -1, .durable = durable};
    if (!commit->folder) return fail(error, "cannot save: %s", error->message);
    if (strstr(commit->folder, "://"))
        return fail(error, "cannot save to %s: URLs are not supported; give a folder", folder);
    const char *name = strrchr(commit->folder, '/') + 1;
    commit->hidden =
        xformat("%.*s.%.200s._temporary", (int)(name - commit->folder), commit->folder, name);
    commit->staged = xformat("%s/%016llx", commit->hidden, (unsigned long long)token);
    commit->attempts = xformat("%s/_attempts", commit->staged);
    return true;
}

bool commit_can_continue(const struct commit *commit) {
    size_t entries = 0;
    DIR *listing = opendir(commit->staged);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        entries += entry->d_name[0] != '.';
    if (listing) closedir(listing);
    return entries == 1 && access(commit->attempts, F_OK) == 0;
}

bool commit_begin(struct commit *commit, struct error *error) {
    struct stat status;
    if (lstat(commit->folder, &status) == 0) return refuse_existing(commit, error);
    if (errno != ENOENT) return fail_to_save(commit, error);
    return take_hidden(commit, error) &&
           (make_folders(commit->attempts) || fail_to_save(commit, error));
}

bool commit_part(struct commit *commit, uint64_t attempt, uint64_t size, uint32_t partition,
                 const char *suffix, struct error *error) {
    char *from = xformat(ATTEMPT_PATH, commit->attempts, (unsigned long long)attempt);
    char *to = xformat(PART_PATH, commit->staged, partition, suffix);
    struct stat status;
    bool ok = (rename(from, to) == 0 && stat(to, &status) == 0) || fail_to_save(commit, error);
    if (ok && (uint64_t)status.st_size != size)
        ok = fail(error, "cannot save to %s: part %u has %lld bytes, but %llu were written",
                  commit->folder, partition, (long long)status.st_size, (unsigned long long)size);
    free(from);
    free(to);
    return ok;
}

bool commit_file(struct commit *commit, const char *name, rdd_bytes contents, struct error *error) {
    char *path = xformat("%s/%s", commit->staged, name);
    struct file_writer writer;
    bool written = file_create(&writer, path, false) && file_write(&writer, contents) &&
                   (!commit->durable || file_sync(&writer));
    bool ok = file_finish(&writer, written) || fail_to_save(commit, error);
    free(path);
    return ok;
}

static bool sync_names(const struct commit *commit, const char *folder, struct error *error) {
    return !commit->durable || folder_sync(folder) || fail_to_save(commit, error);
}

bool commit_seal(struct commit *commit, struct error *error) {
    /* Moved out whole, so that an attempt that was given up cannot add to the result. */
    char *strays = xformat("%s.strays", commit->staged);
    bool ok = rename(commit->attempts, strays) == 0 || fail_to_save(commit, error);
    free(strays);
    return ok && commit_file(commit, "_SUCCESS", (rdd_bytes){0}, error) &&
           sync_names(commit, commit->staged, error);
}

uint64_t commit_stamp(const char *folder) {
    char *path = xformat("%s/_SUCCESS", folder);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    free(path);
    return exists ? random_stream(status.st_ino, (uint64_t)modified_time(&status)) | 1 : 0;
}

bool commit_publish(struct commit *commit, struct error *error) {
    if (rename(commit->staged, commit->folder) != 0)
        return errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR
                   ? refuse_existing(commit, error)
                   : fail_to_save(commit, error);
    char *above = xformat("%s/..", commit->folder);
    bool ok = sync_names(commit, above, error);
    free(above);
    return ok;
}

void commit_end(struct commit *commit) {
    enum { TRIES = 100 }; /* cancelled attempts may still be creating their files */
    if (commit->lock >= 0) {
        for (int i = 0; !commit->keeps_attempts && i < TRIES && rmdir(commit->hidden) != 0 &&
                        errno == ENOTEMPTY;
             i++)
            empty_folder(commit->hidden, NULL);
        close(commit->lock);
    }
    free(commit->folder);
    free(commit->hidden);
    free(commit->staged);
    free(commit->attempts);
}
