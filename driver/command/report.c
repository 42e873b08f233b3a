/* `rdd report`: its options and files. */
#include "driver/report/report.h"
#include "driver/command/command.h"
#include "driver/report/wording.h"

#include <errno.h>
#include <getopt.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char usage[] =
    "Usage: rdd report EVENTS [-o FILE.html] [--watch]\n"
    "\n"
    "Summarises the event log of a finished or running job, and advises what to persist.\n"
    "A job writes the log if RDD_EVENT_LOG names a file. Without --watch, EVENTS may be -,\n"
    "for standard input.\n"
    "\n"
    "  -o, --output FILE   also write a self-contained page, with a timeline and the lineage\n"
    "  -w, --watch         follow the job until it ends, and keep the page fresh\n"
    "  -h, --help          print this text\n";

static bool is_same_file(FILE *stream, const char *path) {
    struct stat opened, named;
    return fstat(fileno(stream), &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

struct report {
    const char *log_path;
    const char *page_path; /* NULL if no page is wanted */
    FILE *log;
    struct history history;
    struct error error;
};

static bool open_log(struct report *report) {
    report->log = strcmp(report->log_path, "-") == 0 ? stdin : fopen(report->log_path, "re");
    if (!report->log)
        return fail(&report->error, "cannot read %s: %s", report->log_path, strerror(errno));
    if (report->page_path && is_same_file(report->log, report->page_path))
        return fail(&report->error, "the page would replace the log %s; give -o another name",
                    report->page_path);
    return true;
}

static void close_log(struct report *report) {
    if (report->log) fclose(report->log);
    history_fini(&report->history);
    report->log = NULL;
    report->history = (struct history){0};
}

static bool read_log(struct report *report) {
    struct error *error = &report->error;
    return history_read(&report->history, report->log, error) ||
           fail(error, "cannot read %s: %s", report->log_path, error->message);
}

static bool write_page(struct report *report, const char *path,
                       void (*write)(FILE *, const struct history *)) {
    FILE *page = fopen(path, "we");
    if (page) {
        write(page, &report->history);
        bool written = !ferror(page);
        if (fclose(page) == 0 && written) return true;
    }
    return fail(&report->error, "cannot write %s: %s", report->page_path, strerror(errno));
}

static bool flush_output(struct report *report) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    return fail(&report->error, "cannot write the summary: %s", strerror(errno));
}

static bool write_report(struct report *report) {
    if (report->page_path && !write_page(report, report->page_path, report_write_page))
        return false;
    report_write_summary(stdout, &report->history);
    return flush_output(report);
}

/* ---- --watch ---- */

#define CLEAR_SCREEN "\033[H\033[J"

/* Renames a finished page into place, so that a browser never loads half of one. */
static bool replace_page(struct report *report) {
    if (!report->page_path) return true;
    char *draft = xformat("%s.%d", report->page_path, getpid());
    bool ok = write_page(report, draft, report_write_reloading_page) &&
              (rename(draft, report->page_path) == 0 ||
               fail(&report->error, "cannot write %s: %s", report->page_path, strerror(errno)));
    if (!ok) unlink(draft);
    free(draft);
    return ok;
}

/* A terminal gets as much of the summary as fits, in place. A file gets a line for each change. */
static bool show_progress(struct report *report) {
    struct arena arena = {0};
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0) {
        puts(wording_overview(&arena, &report->history));
    } else {
        char *text;
        size_t size;
        FILE *summary = open_memstream(&text, &size);
        report_write_summary(summary, &report->history);
        fclose(summary);
        fputs(CLEAR_SCREEN, stdout);
        char *rest = text;
        for (int row = 1; rest && row < (window.ws_row ? window.ws_row : 24); row++)
            puts(wording_shorten(&arena, strsep(&rest, "\n"), window.ws_col ? window.ws_col : 80));
        free(text);
    }
    arena_fini(&arena);
    return flush_output(report);
}

/* Waits for the log to appear, and starts over if a new run of the job replaces it. */
static bool watch(struct report *report) {
    if (access(report->log_path, F_OK) != 0)
        fprintf(stderr, "rdd report: waiting for %s to appear\n", report->log_path);
    for (off_t shown = 0;; nanosleep(&(struct timespec){.tv_nsec = 500000000}, NULL)) {
        struct stat file;
        if (stat(report->log_path, &file) != 0) continue;
        if (!S_ISREG(file.st_mode))
            return fail(&report->error, "cannot watch %s: it is not a file", report->log_path);
        if (file.st_size == 0) continue;
        if (report->log && (file.st_size < shown || !is_same_file(report->log, report->log_path)))
            close_log(report);
        else if (file.st_size == shown)
            continue;
        shown = file.st_size;
        if (!report->log && !open_log(report)) return false;
        clearerr(report->log);
        if (!read_log(report)) return false;
        if (report->history.finished) break;
        if (!replace_page(report) || !show_progress(report)) return false;
    }
    if (isatty(STDOUT_FILENO)) fputs(CLEAR_SCREEN, stdout);
    return true;
}

int command_report(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"watch", no_argument, NULL, 'w'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct report report = {0};
    bool watching = false;
    int option;
    while ((option = getopt_long(argc, argv, "o:wh", options, NULL)) == 'o' || option == 'w') {
        if (option == 'o') report.page_path = optarg;
        watching |= option == 'w';
    }
    if (option != -1 || optind != argc - 1 || (watching && strcmp(argv[optind], "-") == 0)) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : EXIT_USAGE;
    }
    report.log_path = argv[optind];
    bool ok = (watching ? watch(&report) : open_log(&report) && read_log(&report)) &&
              write_report(&report);
    if (!ok) fprintf(stderr, "rdd report: %s\n", report.error.message);
    close_log(&report);
    return ok ? 0 : 1;
}
