#include "driver/api/files_commit.h"

#include "runtime/base/random.h"
#include "runtime/base/system.h"
#include "runtime/launch/scratch.h"
#include "storage/formats/folder_keys.h"
#include "storage/formats/listing.h"
#include "storage/formats/writer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

bool commit_fail(const struct commit *commit, struct error *error) {
    return fail(error, "cannot save to %s: %s", commit->target, strerror(errno));
}

static bool exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

bool commit_write(const struct commit *commit, const char *path, rdd_bytes contents,
                  struct error *error) {
    struct file_writer writer;
    bool written = file_create(&writer, path, COMPRESSION_NONE) && file_write(&writer, contents);
    enum file_ending ending = !written          ? FILE_ABANDONED
                              : commit->durable ? FILE_SYNCED
                                                : FILE_COMPLETE;
    return file_finish(&writer, ending) || commit_fail(commit, error);
}

static bool is_dot_entry(const char *name) { return !strcmp(name, ".") || !strcmp(name, ".."); }

/* ---- What may be replaced ---- */

/* What librdd and Spark write, and in key=value folders also what pandas and DuckDB do. */
static bool is_dataset_file(const char *name, bool in_key_folder) {
    static const char *const anywhere[] = {
        "part-[0-9]*", "part-[mr]-[0-9]*", "_SUCCESS",    "_dataset",
        "_metadata",   "_common_metadata", ".rdd-schema", ".*.crc"};
    static const char *const in_key_folders[] = {"*-[0-9]*.parquet", "data_[0-9]*.*"};
    for (size_t i = 0; i < COUNT_OF(anywhere); i++)
        if (fnmatch(anywhere[i], name, 0) == 0) return true;
    for (size_t i = 0; in_key_folder && i < COUNT_OF(in_key_folders); i++)
        if (fnmatch(in_key_folders[i], name, 0) == 0) return true;
    return false;
}

static bool holds_only_a_dataset(const struct commit *commit, const char *folder,
                                 bool in_key_folder, struct error *error) {
    DIR *listing = opendir(folder);
    if (!listing) return commit_fail(commit, error);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        if (is_dot_entry(entry->d_name)) continue;
        char *path = xformat("%s/%s", folder, entry->d_name);
        struct stat status;
        if (lstat(path, &status) != 0)
            ok = commit_fail(commit, error);
        else if (S_ISDIR(status.st_mode) && is_key_folder(entry->d_name))
            ok = holds_only_a_dataset(commit, path, true, error);
        else if (!S_ISREG(status.st_mode) || !is_dataset_file(entry->d_name, in_key_folder))
            ok = fail(error,
                      "cannot overwrite %s: it holds %s, which is not one of a dataset's files; "
                      "move that, or choose another folder",
                      commit->target, path);
        free(path);
    }
    closedir(listing);
    return ok;
}

static bool refuse_existing(const struct commit *commit, struct error *error) {
    return fail(error,
                "cannot save to %s: it already exists; remove it, ask to overwrite it, or "
                "choose a new name",
                commit->target);
}

/* Whether the target is absent or may be replaced. */
static bool check_target(const struct commit *commit, struct error *error) {
    struct stat status;
    if (lstat(commit->target, &status) != 0) return errno == ENOENT || commit_fail(commit, error);
    if (!commit->overwrites) return refuse_existing(commit, error);
    if (commit->one_file ? !S_ISREG(status.st_mode) : !S_ISDIR(status.st_mode))
        return fail(error, "cannot overwrite %s: it is %s", commit->target,
                    S_ISLNK(status.st_mode) ? "a symbolic link; name what it points to"
                    : commit->one_file      ? "not a regular file"
                                            : "not a folder");
    return commit->one_file || holds_only_a_dataset(commit, commit->target, false, error);
}

/* ---- The hidden folder ---- */

/* A save's own folder has this file, with its process id and then what host_tag gives. */
#define OWNER_PATH "%s/owner"

static const char *host_tag(struct arena *arena) {
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    return arena_format(arena, "@%s", name);
}

static bool is_abandoned(const char *folder) {
    struct arena arena = {0};
    struct error ignored;
    rdd_bytes owner;
    int64_t process;
    bool abandoned =
        !read_small_file(arena_format(&arena, OWNER_PATH, folder), &arena, &owner, &ignored) ||
        (take_digits(&owner, 1, 9, &process) && rdd_equal(owner, rdd_text(host_tag(&arena))) &&
         kill((pid_t)process, 0) != 0 && errno == ESRCH);
    arena_fini(&arena);
    return abandoned;
}

/* It is renamed first, so that neither its save nor a straggling task can use a part of it. */
static void remove_save_folder(const struct commit *commit, const char *path) {
    char *doomed = xformat("%s/removed-%016" PRIx64, commit->hidden, unique_token());
    if (rename(path, doomed) == 0) remove_tree(doomed);
    free(doomed);
}

static void remove_other_saves(const struct commit *commit) {
    DIR *listing = opendir(commit->hidden);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *path = xformat("%s/%s", commit->hidden, entry->d_name);
        if (!is_dot_entry(entry->d_name) && strcmp(path, commit->own) != 0 &&
            (commit->published || is_abandoned(path)))
            remove_save_folder(commit, path);
        free(path);
    }
    if (listing) closedir(listing);
}

static bool take_hidden(struct commit *commit, struct error *error) {
    int lock = make_folders(arena_format(&commit->arena, "%s", commit->hidden))
                   ? open(commit->hidden, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                   : -1;
    if (lock < 0) return commit_fail(commit, error);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock);
        return fail(error, "cannot save to %s: another save to it is running", commit->target);
    }
    commit->lock = lock;
    remove_other_saves(commit);
    return true;
}

bool commit_init(struct commit *commit, const char *target, uint64_t token, struct error *error) {
    struct arena *arena = &commit->arena;
    commit->lock = -1;
    char *absolute = absolute_path(target, error);
    if (!absolute) return fail(error, "cannot save: %s", error->message);
    commit->target = arena_copy(arena, absolute, strlen(absolute));
    free(absolute);
    if (strstr(commit->target, "://"))
        return fail(error, "cannot save to %s: URLs are not supported; give a folder", target);
    const char *name = strrchr(commit->target, '/') + 1;
    if (!*name || is_dot_entry(name))
        return fail(error, "cannot save to %s: give the folder by its own name", commit->target);
    commit->hidden = arena_format(arena, "%.*s.%.200s._temporary", (int)(name - commit->target),
                                  commit->target, name);
    commit->own = arena_format(arena, "%s/%016" PRIx64, commit->hidden, token);
    commit->attempts = arena_format(arena, "%s/_attempts", commit->own);
    commit->staged = arena_format(arena, "%s/result", commit->own);
    return true;
}

bool commit_can_continue(const struct commit *commit) {
    return exists(commit->attempts) && !exists(commit->staged);
}

bool commit_begin(struct commit *commit, struct error *error) {
    struct arena *arena = &commit->arena;
    if (!check_target(commit, error) || !take_hidden(commit, error)) return false;
    if (!make_folders(arena_format(arena, "%s", commit->attempts)))
        return commit_fail(commit, error);
    const char *path = arena_format(arena, OWNER_PATH, commit->own);
    unlink(path);
    const char *owner = arena_format(arena, "%d%s", (int)getpid(), host_tag(arena));
    return commit_write(&(struct commit){.target = commit->target}, path, rdd_text(owner), error);
}

uint64_t commit_stamp(const struct commit *commit, const char *path) {
    char *marker = xformat("%s%s", path, commit->one_file ? "" : "/_SUCCESS");
    struct stat status;
    bool found = stat(marker, &status) == 0;
    free(marker);
    return found ? random_stream(status.st_ino, (uint64_t)modified_time(&status)) | 1 : 0;
}

bool commit_part(struct commit *commit, const char *from, uint64_t size, const char *name,
                 struct error *error) {
    char *to = xformat("%s/%s", commit->staged, name);
    /* Only key=value folders are made, so a save whose own folder was removed cannot go on. */
    for (char *slash = to + strlen(commit->staged); (slash = strchr(slash + 1, '/'));
         *slash = '/') {
        *slash = 0;
        mkdir(to, 0777); /* the rename reports any failure */
    }
    struct stat status = {0};
    bool ok = (rename(from, to) == 0 && stat(to, &status) == 0) || commit_fail(commit, error);
    if (ok && (uint64_t)status.st_size != size)
        ok = fail(error, "cannot save to %s: %s has %lld bytes, but %llu were written",
                  commit->target, name, (long long)status.st_size, (unsigned long long)size);
    free(to);
    return ok;
}

/* ---- Publishing. These return false with errno set ---- */

/* Where a file system cannot exchange two names, as on NFS, the old folder first moves aside. If
 * the driver dies just then, the user finds it there. */
static bool replace_folder(struct commit *commit) {
    if (renameat2(AT_FDCWD, commit->staged, AT_FDCWD, commit->target, RENAME_EXCHANGE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS) return false;
    const char *old =
        arena_format(&commit->arena, "%s.replaced-%016" PRIx64, commit->target, unique_token());
    if (rename(commit->target, old) != 0) return false;
    bool replaced = rename(commit->staged, commit->target) == 0;
    int reason = errno;
    if (replaced)
        remove_tree(old);
    else
        rename(old, commit->target);
    errno = reason;
    return replaced;
}

static bool move_into_place(struct commit *commit) {
    if (commit->overwrites && !commit->one_file && exists(commit->target))
        return replace_folder(commit);
    /* A rename refuses to replace a folder that holds anything, but would replace a file. */
    if (commit->one_file && !commit->overwrites) {
        if (link(commit->staged, commit->target) == 0) return true;
        if (errno != EPERM && errno != ENOTSUP) return false; /* these mean that it has no links */
    }
    return rename(commit->staged, commit->target) == 0;
}

bool commit_publish(struct commit *commit, struct error *error) {
    if (!check_target(commit, error)) return false;
    if (commit->durable && !folder_sync(commit->staged)) return commit_fail(commit, error);
    commit->published = move_into_place(commit);
    if (!commit->published) return commit_fail(commit, error);
    return !commit->durable || folder_sync(arena_format(&commit->arena, "%s/..", commit->target)) ||
           commit_fail(commit, error);
}

void commit_end(struct commit *commit, struct error *error) {
    /* An earlier run may have published, and been killed before it cleared up. */
    if (commit->lock >= 0 || commit->published) {
        if (!commit->published && exists(commit->target) &&
            (!commit->overwrites || !exists(commit->own)))
            error_set(error, "cannot save to %s: another save to it finished first",
                      commit->target);
        if (!commit->keeps_attempts) remove_save_folder(commit, commit->own);
        remove_other_saves(commit);
        rmdir(commit->hidden);
    }
    if (commit->lock >= 0) close(commit->lock);
    arena_fini(&commit->arena);
}
