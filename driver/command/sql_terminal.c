/* `rdd sql` under mpirun, which reads the user's terminal itself and gives the shell a pipe. As a
 * remote login does, the shell has that terminal pass on each key, and feeds the keys to a
 * pseudo-terminal of its own. */
#include "driver/command/sql.h"
#include "runtime/base/alloc.h"
#include "runtime/base/system.h"

#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* This has file scope because signal handlers use it to restore the terminal's modes. */
static struct {
    int terminal, keys, master;
    struct termios modes; /* the terminal's original modes */
    pthread_t shell;
} launcher;

/* The character device on one of the launcher's descriptors, or 0. */
static dev_t launcher_device(int descriptor) {
    char *link = xformat("/proc/%d/fd/%d", getppid(), descriptor);
    struct stat status;
    bool is_device = stat(link, &status) == 0 && S_ISCHR(status.st_mode);
    free(link);
    return is_device ? status.st_rdev : 0;
}

/* -1 unless mpirun is the parent, and has the terminal's foreground for its input and output. */
static int open_launcher_terminal(void) {
    struct stat input;
    if (!getenv("OMPI_COMM_WORLD_RANK") || fstat(STDIN_FILENO, &input) != 0 ||
        !S_ISFIFO(input.st_mode))
        return -1;
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    unsigned device;
    if (terminal >= 0 && ioctl(terminal, TIOCGDEV, &device) == 0 &&
        tcgetpgrp(terminal) == getpgid(getppid()) && launcher_device(STDIN_FILENO) == device &&
        launcher_device(STDOUT_FILENO) == device && launcher_device(STDERR_FILENO) == device)
        return terminal;
    if (terminal >= 0) close(terminal);
    return -1;
}

static void give_back(void) { tcsetattr(launcher.terminal, TCSANOW, &launcher.modes); }

static void give_back_and_die(int number) {
    give_back();
    raise(number);
}

/* The pseudo-terminal controls no session, so it sends no signal for Ctrl-C. */
static void *pass_keys(RDD__UNUSED void *unused) {
    char keys[256];
    for (ssize_t count; (count = read(launcher.keys, keys, sizeof keys)) > 0;) {
        if (write(launcher.master, keys, (size_t)count) < 0) break;
        if (memchr(keys, launcher.modes.c_cc[VINTR], (size_t)count))
            pthread_kill(launcher.shell, SIGINT);
    }
    close(launcher.master);
    return NULL;
}

/* Ctrl-\ is left to mpirun, as a way to end the job. */
static void enter_raw_mode(void) {
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    const struct sigaction once = {.sa_handler = give_back_and_die, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) sigaction(fatal[i], &once, NULL);
    atexit(give_back);
    signal(SIGTTOU, SIG_IGN); /* a rank is in the background */
    struct termios modes = launcher.modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
    modes.c_cc[VINTR] = modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    modes.c_cc[VMIN] = 1;
    tcsetattr(launcher.terminal, TCSANOW, &modes);
}

void shell_attach_terminal(void) {
    int slave;
    struct winsize size;
    if ((launcher.terminal = open_launcher_terminal()) < 0) return;
    if (tcgetattr(launcher.terminal, &launcher.modes) != 0 ||
        ioctl(launcher.terminal, TIOCGWINSZ, &size) != 0 ||
        openpty(&launcher.master, &slave, NULL, &launcher.modes, &size) != 0) {
        close(launcher.terminal);
        return;
    }
    launcher.keys = dup(STDIN_FILENO);
    launcher.shell = pthread_self();
    pthread_t relay;
    service_thread_start(&relay, pass_keys, NULL);
    pthread_detach(relay);
    enter_raw_mode();
    dup2(slave, STDIN_FILENO);
    close(slave);
    /* mpirun would hold back a prompt, or mix up the order of the two streams. Its pipes stay open,
     * or it would end the input. */
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        fcntl(stream, F_DUPFD_CLOEXEC, 0);
        dup2(launcher.terminal, stream);
    }
}
