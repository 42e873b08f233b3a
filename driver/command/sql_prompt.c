/* `rdd sql` on standard input: line editing, history, and Ctrl-C. */
#include "driver/command/sql.h"
#include "driver/sql/parser/syntax.h"
#include "runtime/base/alloc.h"
#include "runtime/base/system.h"
#include "runtime/base/wire.h"

#include <editline/readline.h>
#include <locale.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static const char help[] =
    "End a statement with ;   Ctrl-C cancels it; Ctrl-D or quit leaves.\n"
    "  CREATE TEMPORARY VIEW t USING csv OPTIONS (path 'FILE', header 'true');\n"
    "  SELECT ... FROM t;    EXPLAIN SELECT ...;    DESCRIBE t;    SHOW TABLES;\n"
    "  CACHE [LAZY] TABLE t [OPTIONS ('storageLevel' 'MEMORY_ONLY_2')] [AS SELECT ...];\n"
    "  UNCACHE TABLE t;    REFRESH TABLE t;    CLEAR CACHE;    DROP VIEW t;\n";

enum { HISTORY_LINES = 1000 };

/* ---- Ctrl-C. A signal handler cannot take locks, so a thread calls rdd_cancel ---- */

static sem_t interruptions;
static atomic_bool interrupted, leaving;

static void on_interrupt(RDD__UNUSED int number) {
    interrupted = true;
    sem_post(&interruptions);
}

static void *cancel_on_interrupt(void *context) {
    while (!leaving)
        if (sem_wait(&interruptions) == 0 && interrupted) rdd_cancel(context);
    return NULL;
}

/* ---- Lines ---- */

struct prompt {
    struct shell *shell;
    bool shown;
    bool edits;
    char *history_path;
    pthread_t canceller;
    struct buffer pending; /* the start of a statement */
    bool failed, ended;
};

static void start_editing(struct prompt *prompt) {
    setlocale(LC_CTYPE, "");
    sem_init(&interruptions, 0, 0);
    prompt->edits = true;
    service_thread_start(&prompt->canceller, cancel_on_interrupt, prompt->shell->context);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    rl_readline_name = "rdd";
    stifle_history(HISTORY_LINES);
    const char *home = getenv("HOME");
    if (home && *home) read_history(prompt->history_path = xformat("%s/.rdd_sql_history", home));
}

static void stop_editing(struct prompt *prompt) {
    signal(SIGINT, SIG_DFL);
    leaving = true;
    sem_post(&interruptions);
    pthread_join(prompt->canceller, NULL);
    free(prompt->history_path);
}

static void remember(const struct prompt *prompt, rdd_bytes statement) {
    char *entry = xformat("%.*s;", (int)statement.size, statement.data);
    if (!strstr(entry, "--"))
        for (char *end = entry; (end = strchr(end, '\n'));) *end = ' ';
    add_history(entry);
    free(entry);
    if (prompt->history_path) write_history(prompt->history_path);
}

/* Adds a line to what is pending. False at the end of input, or after Ctrl-C. */
static bool read_line(struct prompt *prompt) {
    const char *text = prompt->pending.size ? "   > " : "sql> ";
    char *line = NULL;
    size_t capacity = 0;
    if (prompt->shown && !prompt->edits) fputs(text, stderr);
    if (prompt->edits) line = readline(text);
    ssize_t size = !prompt->edits ? getline(&line, &capacity, stdin)
                   : line         ? (ssize_t)strlen(line)
                                  : -1;
    if (size > 0) buffer_append(&prompt->pending, line, (size_t)size);
    if (size >= 0 && prompt->edits) buffer_append(&prompt->pending, "\n", 1);
    free(line);
    return size >= 0;
}

/* Handles the shell's own commands, such as help and quit, which need no semicolon. */
static bool run_shell_command(struct prompt *prompt, rdd_bytes text) {
    while (text.size && (uint8_t)text.data[text.size - 1] <= ' ') text.size--;
    if (is_word(text, "help")) return fputs(help, stderr), true;
    return prompt->ended = is_word(text, "quit") || is_word(text, "exit");
}

static void execute(struct prompt *prompt, rdd_bytes statement) {
    if (run_shell_command(prompt, statement)) return;
    if (prompt->edits) remember(prompt, statement);
    prompt->failed |= !shell_execute(prompt->shell, statement, "");
}

static void run_finished(struct prompt *prompt) {
    rdd_bytes rest = buffer_bytes(&prompt->pending), statement;
    while (next_statement(&rest, &statement))
        if (!prompt->ended && !interrupted) execute(prompt, statement);
    if (prompt->ended || run_shell_command(prompt, statement)) statement.size = 0;
    if (prompt->pending.data) memmove(prompt->pending.data, statement.data, statement.size);
    prompt->pending.size = statement.size;
}

bool shell_read_input(struct shell *shell, bool prompts) {
    enum { SHORT = 4096 };
    struct prompt prompt = {shell, .shown = prompts};
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) start_editing(&prompt);
    if (prompts) fputs("librdd " RDD_VERSION ". Type help for help.\n", stderr);
    while (!prompt.ended) {
        size_t before = prompt.pending.size;
        if (read_line(&prompt)) {
            /* A long statement is scanned again only when a line may have ended it. */
            if (before < SHORT ||
                memchr(prompt.pending.data + before, ';', prompt.pending.size - before))
                run_finished(&prompt);
        } else {
            prompt.ended = !interrupted;
            if (prompts) fputc('\n', stderr);
        }
        if (atomic_exchange(&interrupted, false)) prompt.pending.size = 0;
    }
    if (prompt.pending.size) execute(&prompt, buffer_bytes(&prompt.pending));
    if (prompt.edits) stop_editing(&prompt);
    buffer_fini(&prompt.pending);
    return prompts || !prompt.failed;
}
