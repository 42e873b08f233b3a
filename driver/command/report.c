/* `rdd report`: its options and files. */
#include "driver/report/report.h"
#include "driver/command/command.h"

#include <errno.h>
#include <getopt.h>
#include <sys/stat.h>

static const char usage[] =
    "Usage: rdd report EVENTS [-o FILE.html]\n"
    "\n"
    "Summarises the event log of a finished or running job, and advises what to persist.\n"
    "A job writes the log if RDD_EVENT_LOG names a file. EVENTS may be - for standard input.\n"
    "\n"
    "  -o, --output FILE   also write a self-contained page, with a timeline and the lineage\n"
    "  -h, --help          print this text\n";

static bool is_same_file(FILE *stream, const char *path) {
    struct stat opened, named;
    return fstat(fileno(stream), &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static bool read_log(struct history *history, const char *path, const char *page_path,
                     struct error *error) {
    FILE *log = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!log) return fail(error, "cannot read %s: %s", path, strerror(errno));
    bool ok = history_read(history, log, error) ||
              fail(error, "cannot read %s: %s", path, error->message);
    if (ok && page_path && is_same_file(log, page_path))
        ok = fail(error, "the page would replace the log %s; give -o another name", page_path);
    fclose(log);
    return ok;
}

static bool write_page(const struct history *history, const char *path, struct error *error) {
    FILE *page = fopen(path, "we");
    if (page) {
        report_write_page(page, history);
        bool written = !ferror(page);
        if (fclose(page) == 0 && written) return true;
    }
    return fail(error, "cannot write %s: %s", path, strerror(errno));
}

static bool write_summary(const struct history *history, struct error *error) {
    report_write_summary(stdout, history);
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    return fail(error, "cannot write the summary: %s", strerror(errno));
}

int command_report(int argc, char **argv) {
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *page_path = NULL;
    int option;
    while ((option = getopt_long(argc, argv, "o:h", options, NULL)) == 'o') page_path = optarg;
    if (option != -1 || optind != argc - 1) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : EXIT_USAGE;
    }

    struct history history = {0};
    struct error error = {0};
    bool ok = read_log(&history, argv[optind], page_path, &error) &&
              (!page_path || write_page(&history, page_path, &error)) &&
              write_summary(&history, &error);
    if (!ok) fprintf(stderr, "rdd report: %s\n", error.message);
    history_fini(&history);
    return ok ? 0 : 1;
}
