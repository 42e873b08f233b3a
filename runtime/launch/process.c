#include "runtime/launch/process.h"

#include "runtime/base/array.h"
#include "runtime/base/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const internal_names[] = {SUPERVISOR_VARIABLE, RUN_VARIABLE, JOIN_VARIABLE};

typedef ARRAY(int) descriptor_array;

/* Copies, since main may change any of these before it calls rdd_start. */
static struct {
    char **arguments;
    char **environment; /* with a free first entry */
    char *directory;
    descriptor_array channels; /* see close_inherited_channels */
    char *internal[COUNT_OF(internal_names)];
} origin;

static char **copy_strings(char **strings, size_t lead) {
    size_t count = 0;
    while (strings && strings[count]) count++;
    char **copy = xcalloc(lead + count + 1, sizeof *copy);
    for (size_t i = 0; i < count; i++) copy[lead + i] = xstrdup(strings[i]);
    return copy;
}

/* Those above the standard three. */
static descriptor_array open_descriptors(void) {
    descriptor_array descriptors = {0};
    DIR *listing = opendir("/proc/self/fd");
    if (!listing) return descriptors;
    for (struct dirent *entry; (entry = readdir(listing));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && descriptor != dirfd(listing))
            array_push(&descriptors, descriptor);
    }
    closedir(listing);
    return descriptors;
}

static void remember_channels(void) {
    descriptor_array descriptors = open_descriptors();
    array_each (each, &descriptors) {
        struct stat status;
        if (fcntl(*each, F_GETFD) == 0 && fstat(*each, &status) == 0 &&
            (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
            array_push(&origin.channels, *each);
    }
    array_fini(&descriptors);
}

/* glibc gives constructors the arguments of main. */
__attribute__((constructor(101))) static void remember_origin(int argc, char **argv) {
    (void)argc;
    for (size_t i = 0; i < COUNT_OF(internal_names); i++) {
        const char *value = getenv(internal_names[i]);
        if (!value) continue;
        origin.internal[i] = xstrdup(value);
        unsetenv(internal_names[i]);
    }
    const char *socket = inherited(SUPERVISOR_VARIABLE);
    if (socket) fcntl((int)strtol(socket, NULL, 10), F_SETFD, FD_CLOEXEC);
    if (inherited(JOIN_VARIABLE)) remember_channels();
    origin.arguments = copy_strings(argv, 0);
    origin.environment = copy_strings(environ, 1);
    origin.directory = getcwd(NULL, 0);
}

const char *inherited(const char *name) {
    for (size_t i = 0; i < COUNT_OF(internal_names); i++)
        if (strcmp(name, internal_names[i]) == 0) return origin.internal[i];
    return NULL;
}

char *const *original_arguments(void) { return origin.arguments; }
const char *original_directory(void) { return origin.directory; }

static void add_stream(posix_spawn_file_actions_t *actions, int source, int target) {
    if (source < 0)
        posix_spawn_file_actions_addopen(actions, target, "/dev/null", O_RDWR, 0);
    else
        posix_spawn_file_actions_adddup2(actions, source, target);
}

/* The real path suits debuggers and Valgrind; the link still works after a rebuild replaced it. */
const char *own_program(char path[PATH_MAX]) {
    static const char link[] = "/proc/self/exe";
    return realpath(link, path) ? path : link;
}

/* Returns a descriptor of the directory that was left, or -1. posix_spawn can change a child's
 * directory only from glibc 2.29 on. */
static int enter_original_directory(void) {
    int here = origin.directory ? open(".", O_PATH | O_CLOEXEC) : -1;
    if (here < 0 || chdir(origin.directory) == 0) return here;
    close(here);
    return -1;
}

pid_t process_spawn(const struct spawn *request, struct error *error) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    add_stream(&actions, -1, STDIN_FILENO);
    add_stream(&actions, request->output, STDOUT_FILENO);
    add_stream(&actions, request->errors, STDERR_FILENO);
    if (request->shared >= 0) fcntl(request->shared, F_SETFD, 0);
    int here = enter_original_directory();
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, request->own_group ? POSIX_SPAWN_SETPGROUP : 0);
    char path[PATH_MAX];
    const char *program = request->command ? request->command[0] : own_program(path);
    origin.environment[0] = (char *)request->variable;
    pid_t child;
    int failure =
        posix_spawnp(&child, program, &actions, &attributes,
                     request->command ? request->command : origin.arguments, origin.environment);
    origin.environment[0] = NULL;
    if (here >= 0) {
        must(fchdir(here) == 0, "return to the working directory");
        close(here);
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (failure) error_set(error, "cannot start %s: %s", program, strerror(failure));
    return failure ? -1 : child;
}

void process_name(const char *role, uint32_t executor) {
    char name[32];
    snprintf(name, sizeof name, "rdd-%s-%u", role, executor);
    prctl(PR_SET_NAME, name);
}

void redirect_to_null(int descriptor) {
    int null = open("/dev/null", O_RDWR);
    if (null < 0 || null == descriptor) return;
    dup2(null, descriptor);
    close(null);
}

void close_others(int kept) {
    descriptor_array descriptors = open_descriptors();
    array_each (each, &descriptors)
        if (*each != kept) close(*each);
    array_fini(&descriptors);
}

void close_inherited_channels(void) {
    array_each (each, &origin.channels) redirect_to_null(*each);
}

static void do_nothing(int number) { (void)number; }

void ignore_signals(const int *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) signal(numbers[i], do_nothing);
}

/* mpirun ends some messages with a zero byte, which would make a log look binary. */
void show_captured(int file) {
    char text[4096];
    ssize_t size;
    for (off_t offset = 0; (size = pread(file, text, sizeof text, offset)) > 0; offset += size) {
        size_t kept = 0;
        for (ssize_t i = 0; i < size; i++)
            if (text[i]) text[kept++] = text[i];
        fwrite(text, 1, kept, stderr);
    }
}

char **split_words(const char *text, size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size; i++) count += text[i] == 0;
    char **words = xcalloc((count + 1) * sizeof *words + size, 1);
    char *word = memcpy(words + count + 1, text, size);
    for (size_t i = 0; i < count; i++, word += strlen(word) + 1) words[i] = word;
    return words;
}

static bool handlers_are_marked, skips_program_handlers;

/* Handlers run in the reverse order of their registration, so this one precedes the program's. */
static void stop_exiting(int status, void *unused) {
    (void)unused;
    if (skips_program_handlers) _exit(status);
}

void mark_program_exit_handlers(void) { handlers_are_marked = on_exit(stop_exiting, NULL) == 0; }

void exit_without_program_handlers(int status) {
    skips_program_handlers = true;
    if (handlers_are_marked) exit(status);
    _exit(status);
}

int reap(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

void describe_end(int wait_status, struct error *description) {
#define NAMED(number) [number] = #number
    static const char *const names[NSIG] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGPROF), NAMED(SIGSYS)};
    int number = WTERMSIG(wait_status);
    if (!WIFSIGNALED(wait_status))
        error_set(description, "exited with status %d", WEXITSTATUS(wait_status));
    else if (number < NSIG && names[number])
        error_set(description, "was killed by %s (%s)", names[number], strsignal(number));
    else
        error_set(description, "was killed by signal %d", number);
}
