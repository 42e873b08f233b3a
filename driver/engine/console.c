#include "driver/engine/console.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/map.h"
#include "runtime/text/plural.h"
#include "runtime/text/utf8.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#define PROGRESS_DELAY (500 * MILLISECOND)
enum { BAR_WIDTH = 20, TITLE_WIDTH = 18 };

/* The progress lines begin at the cursor, which goes back there. So one sequence erases them, and
 * nothing that the program prints is erased with them, not even an unfinished line. */
#define ERASE_BELOW "\033[J"
#define SCROLL_DOWN "\033D" /* to the next line, in the same column */
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

struct console {
    pthread_mutex_t lock;
    struct terminal terminal;
    bool can_draw;
    bool lost_output;
    struct buffer shown; /* the progress lines that are on the screen */
    struct map warnings; /* the hashes of those that executors have given; for console_tell alone */
};

struct console *console_new(struct terminal terminal) {
    struct console *console = xcalloc(1, sizeof *console);
    pthread_mutex_init(&console->lock, NULL);
    const char *type = getenv("TERM");
    console->terminal = terminal;
    console->can_draw = terminal.screen && !(type && strcmp(type, "dumb") == 0);
    return console;
}

void console_free(struct console *console) {
    console_show_progress(console, NULL, 0, 0);
    pthread_mutex_destroy(&console->lock);
    map_fini(&console->warnings);
    free(console);
}

/* Returns 0 or an errno. */
static int put(FILE *stream, rdd_bytes bytes) {
    bool written = !bytes.size || fwrite(bytes.data, 1, bytes.size, stream) == bytes.size;
    return written && fflush(stream) == 0 ? 0 : errno;
}

static void erase_progress(struct console *console) {
    if (console->shown.size) put(console->terminal.screen, rdd_text(ERASE_BELOW));
    buffer_fini(&console->shown);
}

/* The network thread blocks signals, so the SIGPIPE that ends `./job | head` is sent on to the
 * program, whose choice it is to ignore it. */
static void report_lost_output(struct console *console, int failure) {
    if (failure == EPIPE)
        kill(getpid(), SIGPIPE);
    else if (!console->lost_output)
        fprintf(stderr, "rdd: warning: cannot write what executors print: %s\n", strerror(failure));
    console->lost_output = true;
}

static void print(struct console *console, FILE *stream, rdd_bytes lines) {
    pthread_mutex_lock(&console->lock);
    erase_progress(console);
    int failure = put(stream, lines);
    if (failure) report_lost_output(console, failure);
    pthread_mutex_unlock(&console->lock);
}

/* The lines go through stdio, so that they stay in order with what the program has printed. */
void console_print(struct console *console, uint32_t stream, rdd_bytes lines) {
    print(console, stream == 1 ? stdout : stderr, lines);
}

/* ---- Sentences ---- */

static void describe_loss(struct buffer *line, const struct log_event *event) {
    buffer_printf(line, "executor %u was lost: %s.", event->peer.executor, event->text);
    if (!event->held.blocks && !event->held.map_outputs) return;
    buffer_printf(line,
                  " Its %u cached block%s and %u map output%s will come from replicas or be "
                  "computed again.",
                  event->held.blocks, plural(event->held.blocks), event->held.map_outputs,
                  plural(event->held.map_outputs));
}

/* Describes a fault that the job recovers from. Only a terminal shows these, so that the output of
 * a script stays the same. */
static void describe_recovery(struct buffer *line, const struct log_event *event) {
    if (event->kind == LOG_EXECUTOR_LOST) describe_loss(line, event);
    if (event->kind == LOG_EXECUTOR_DIED)
        buffer_printf(line, "the supervisor of executor %u reports that %s.", event->peer.executor,
                      event->text);
    if (event->kind == LOG_EXECUTOR_UP && event->peer.incarnation > 1)
        buffer_printf(line, "executor %u is back on %s.", event->peer.executor, event->hello->host);
    if (event->kind == LOG_EXECUTOR_SLOW)
        buffer_printf(line, "executor %u gets no new work for now: %s.", event->peer.executor,
                      event->text);
    if (event->kind == LOG_EXECUTOR_RECOVERED)
        buffer_printf(line, "executor %u gets work again.", event->peer.executor);
    if (event->kind == LOG_COPIES_RESTORED)
        buffer_printf(line, "restored %u lost replica%s.", event->count, plural(event->count));
}

static void describe_warning(struct buffer *line, const struct log_event *event) {
    if (event->kind == LOG_EXECUTOR_RETIRED && !event->ok)
        buffer_printf(line, "warning: executor %u is retired: %s", event->peer.executor,
                      event->text);
    if (event->kind != LOG_USER_WARNING) return;
    buffer_printf(line, "warning: ");
    if (event->peer.executor) buffer_printf(line, "executor %u: ", event->peer.executor);
    buffer_printf(line, "%s", event->text);
}

/* Executors all run the same code, so many may have the same to say. */
static bool repeats_warning(struct console *console, const struct log_event *event) {
    return event->kind == LOG_USER_WARNING && event->peer.executor &&
           map_put(&console->warnings, XXH3_64bits(event->text, strlen(event->text)), console);
}

void console_tell(struct console *console, const struct log_event *event) {
    if (repeats_warning(console, event)) return;
    struct buffer sentence = {0};
    describe_warning(&sentence, event);
    if (console->terminal.screen) describe_recovery(&sentence, event);
    if (!sentence.size) return;
    struct buffer line = {0};
    buffer_printf(&line, "rdd: ");
    utf8_append(&line, sentence.data, SIZE_MAX, CONTROLS_REPLACED);
    buffer_printf(&line, "\n");
    print(console, console->terminal.screen ? console->terminal.screen : stderr,
          buffer_bytes(&line));
    buffer_fini(&line);
    buffer_fini(&sentence);
}

/* ---- Progress ---- */

static void draw_stage(struct buffer *screen, const struct stage_progress *stage, uint64_t now) {
    uint64_t total = MAX(stage->total, 1);
    size_t filled = (uint64_t)stage->done * BAR_WIDTH / total;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, ' ', BAR_WIDTH);
    memset(bar, '=', filled);
    if (stage->running && filled < BAR_WIDTH) bar[filled] = '>';
    buffer_printf(screen, "stage %" PRIu64 " [%s] %u/%u, %u running, %" PRIu64 " s: ", stage->stage,
                  bar, stage->done, stage->total, stage->running,
                  (now - stage->job_started) / SECOND);
    const struct node *shuffle = stage->shuffle;
    const char *title = !shuffle ? stage->action : *shuffle->name ? shuffle->name : shuffle->label;
    utf8_append(screen, title, TITLE_WIDTH, CONTROLS_REPLACED);
}

static void draw(struct buffer *screen, const struct stage_progress *stages, size_t count,
                 uint64_t now) {
    struct buffer text = {0};
    unsigned lines = 0;
    for (size_t i = 0; i < count; i++) {
        if (now - stages[i].job_started < PROGRESS_DELAY) continue;
        if (lines++) buffer_printf(&text, "\r\n");
        draw_stage(&text, &stages[i], now);
    }
    /* Room is made first, since a saved position does not move when the screen scrolls. */
    for (unsigned line = 1; line < lines; line++) buffer_printf(screen, SCROLL_DOWN);
    if (lines > 1) buffer_printf(screen, "\033[%uA", lines - 1);
    if (lines)
        buffer_printf(screen, SAVE_CURSOR ERASE_BELOW WRAP_OFF "%.*s" RESTORE_CURSOR WRAP_ON,
                      (int)text.size, text.data);
    buffer_fini(&text);
}

/* A job in the background would draw over the shell's prompt, or another program. */
static bool in_background(const struct terminal *terminal) {
    pid_t foreground = tcgetpgrp(fileno(terminal->screen));
    return foreground > 0 && foreground != terminal->group;
}

void console_show_progress(struct console *console, const struct stage_progress *stages,
                           size_t count, uint64_t now) {
    if (!console->can_draw) return;
    struct buffer screen = {0};
    if (count && !in_background(&console->terminal)) draw(&screen, stages, count, now);
    pthread_mutex_lock(&console->lock);
    if (!screen.size) erase_progress(console);
    if (screen.size && !rdd_equal(buffer_bytes(&screen), buffer_bytes(&console->shown)))
        put(console->terminal.screen, buffer_bytes(&screen));
    buffer_fini(&console->shown);
    console->shown = screen;
    pthread_mutex_unlock(&console->lock);
}
