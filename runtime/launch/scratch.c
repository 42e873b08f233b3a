#include "runtime/launch/scratch.h"

#include "runtime/base/alloc.h"
#include "runtime/base/system.h"
#include "runtime/launch/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define RANDOM_PART "XXXXXX"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static int open_folder(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_if_abandoned(const char *path) {
    int folder = open_folder(path);
    if (folder < 0) return;
    struct stat status;
    if (fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
        flock(folder, LOCK_EX | LOCK_NB) == 0)
        remove_tree(path);
    close(folder);
}

/* Looks at the folders named like `own`. The name holds the host's, since a lock taken on a shared
 * file system may not be seen from other hosts. */
static void remove_abandoned_siblings(const char *own) {
    const char *name = strrchr(own, '/') + 1;
    size_t length = strlen(name);
    char *base = xformat("%.*s", (int)(name - own), own);
    DIR *listing = opendir(base);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strlen(entry->d_name) != length || strcmp(entry->d_name, name) == 0 ||
            strncmp(entry->d_name, name, length - strlen(RANDOM_PART)) != 0)
            continue;
        char *path = xformat("%s%s", base, entry->d_name);
        remove_if_abandoned(path);
        free(path);
    }
    if (listing) closedir(listing);
    free(base);
}

static _Noreturn void run_cleaner(int socket) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "rdd-janitor");
    for (int stream = 0; stream <= STDERR_FILENO; stream++) redirect_to_null(stream);
    close_others(socket);
    char path[PATH_MAX];
    if (receive_exactly(socket, path, sizeof path)) {
        remove_abandoned_siblings(path);
        await_readable(socket, NO_DEADLINE);
        remove_tree(path);
    }
    _exit(0);
}

void scratch_init(struct scratch *scratch) {
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "make a socket pair");
    *scratch = (struct scratch){.lock = -1, .cleaner_socket = ends[0], .cleaner = fork()};
    must(scratch->cleaner >= 0, "start a process");
    if (scratch->cleaner == 0) run_cleaner(ends[1]);
    close(ends[1]);
}

/* False if another job's cleaner removed the folder before it could be locked. */
static bool lock_folder(struct scratch *scratch) {
    scratch->lock = open_folder(scratch->path);
    if (scratch->lock < 0) return errno != ENOENT;
    while (flock(scratch->lock, LOCK_EX) != 0 && errno == EINTR) {
    }
    if (access(scratch->path, F_OK) == 0) return true;
    close(scratch->lock);
    return false;
}

bool scratch_make(struct scratch *scratch, const struct settings *settings, struct error *error) {
    const char *base = *settings->local_dir ? settings->local_dir : getenv("TMPDIR");
    if (!base || !*base) base = "/var/tmp";
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    char absolute[PATH_MAX];
    bool made = realpath(base, absolute) != NULL;
    while (made) {
        snprintf(scratch->path, sizeof scratch->path, "%.3500s/rdd-scratch-%s-" RANDOM_PART,
                 absolute, host);
        made = mkdtemp(scratch->path) != NULL;
        if (!made || !lock_folder(scratch)) continue;
        send_exactly(scratch->cleaner_socket, scratch->path, sizeof scratch->path);
        return true;
    }
    scratch->path[0] = 0;
    return fail(error,
                "cannot make a scratch folder in %s: %s; set RDD_LOCAL_DIR to a folder that "
                "exists and is writable",
                base, strerror(errno));
}

void scratch_fini(struct scratch *scratch) {
    if (*scratch->path) remove_tree(scratch->path);
    if (scratch->lock >= 0) close(scratch->lock);
    shutdown(scratch->cleaner_socket, SHUT_WR);
    await_readable(scratch->cleaner_socket, NO_DEADLINE);
    close(scratch->cleaner_socket);
    reap(scratch->cleaner);
}
