#include "core/console.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "core/utf8.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#define PROGRESS_DELAY (500 * MILLISECOND)
enum { BAR_WIDTH = 20, TITLE_WIDTH = 18 };

/* The cursor rests at the start of the progress lines, so one sequence erases them, and whatever
 * the program prints meanwhile is never erased with them. */
#define ERASE_BELOW "\033[J"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

struct console {
    pthread_mutex_t lock;
    bool terminal;
    bool can_draw;
    struct buffer shown; /* the progress lines that are on the screen */
};

struct console *console_new(bool terminal) {
    struct console *console = xcalloc(1, sizeof *console);
    pthread_mutex_init(&console->lock, NULL);
    const char *type = getenv("TERM");
    console->terminal = terminal;
    console->can_draw = terminal && !(type && strcmp(type, "dumb") == 0);
    return console;
}

void console_free(struct console *console) {
    console_show_progress(console, NULL, 0, 0);
    pthread_mutex_destroy(&console->lock);
    free(console);
}

static void put(FILE *stream, rdd_bytes bytes) {
    if (bytes.size) fwrite(bytes.data, 1, bytes.size, stream);
    fflush(stream);
}

static void erase_progress(struct console *console) {
    if (console->shown.size) put(stderr, (rdd_bytes){ERASE_BELOW, strlen(ERASE_BELOW)});
    buffer_fini(&console->shown);
}

void console_print(struct console *console, uint32_t stream, rdd_bytes lines) {
    pthread_mutex_lock(&console->lock);
    erase_progress(console);
    /* Through stdio, so that they stay in order with what the program has printed. */
    put(stream == 1 ? stdout : stderr, lines);
    pthread_mutex_unlock(&console->lock);
}

/* ---- Sentences ---- */

static const char *plural(uint32_t count) { return count == 1 ? "" : "s"; }

static void describe_loss(struct buffer *line, const struct note *note) {
    buffer_printf(line, "executor %u was lost: %s.", note->peer.executor, note->text);
    if (!note->held.blocks && !note->held.map_outputs) return;
    buffer_printf(line,
                  " Its %u cached block%s and %u map output%s will come from replicas or be "
                  "computed again.",
                  note->held.blocks, plural(note->held.blocks), note->held.map_outputs,
                  plural(note->held.map_outputs));
}

/* Faults that the job recovers from are news for a person, and noise for a script. */
static void describe_news(struct buffer *line, const struct note *note) {
    if (note->kind == NOTE_EXECUTOR_LOST) describe_loss(line, note);
    if (note->kind == NOTE_EXECUTOR_DIED)
        buffer_printf(line, "the supervisor of executor %u reports that %s.", note->peer.executor,
                      note->text);
    if (note->kind == NOTE_EXECUTOR_UP && note->peer.incarnation > 1)
        buffer_printf(line, "executor %u is back on %s.", note->peer.executor, note->hello->host);
    if (note->kind == NOTE_COPIES_RESTORED)
        buffer_printf(line, "restored %u lost replica%s.", note->count, plural(note->count));
}

static void describe_trouble(struct buffer *line, const struct note *note) {
    if (note->kind == NOTE_EXECUTOR_RETIRED)
        buffer_printf(line, "warning: executor %u is retired: %s", note->peer.executor, note->text);
    if (note->kind != NOTE_WARNING) return;
    buffer_printf(line, "warning: ");
    if (note->peer.executor) buffer_printf(line, "executor %u: ", note->peer.executor);
    buffer_printf(line, "%s", note->text);
}

void console_tell(struct console *console, const struct note *note) {
    struct buffer sentence = {0};
    describe_trouble(&sentence, note);
    if (console->terminal) describe_news(&sentence, note);
    if (!sentence.size) return;
    struct buffer line = {0};
    buffer_printf(&line, "rdd: ");
    utf8_append(&line, sentence.data, SIZE_MAX, CONTROLS_REPLACED);
    buffer_printf(&line, "\n");
    console_print(console, 2, buffer_bytes(&line));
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
    buffer_printf(screen,
                  "\rstage %" PRIu64 " [%s] %u/%u, %u running, %" PRIu64 " s: ", stage->stage, bar,
                  stage->done, stage->total, stage->running, (now - stage->job_started) / SECOND);
    const struct node *shuffle = stage->shuffle;
    const char *title = !shuffle ? stage->action : *shuffle->name ? shuffle->name : shuffle->label;
    utf8_append(screen, title, TITLE_WIDTH, CONTROLS_REPLACED);
}

static void draw(struct buffer *screen, const struct stage_progress *stages, size_t count,
                 uint64_t now) {
    unsigned lines = 0;
    for (size_t i = 0; i < count; i++) {
        if (now - stages[i].job_started < PROGRESS_DELAY) continue;
        buffer_printf(screen, "%s", lines++ ? "\n" : ERASE_BELOW WRAP_OFF);
        draw_stage(screen, &stages[i], now);
    }
    if (lines > 1) buffer_printf(screen, "\033[%uA", lines - 1);
    if (lines) buffer_printf(screen, "\r" WRAP_ON);
}

void console_show_progress(struct console *console, const struct stage_progress *stages,
                           size_t count, uint64_t now) {
    if (!console->can_draw) return;
    struct buffer screen = {0};
    draw(&screen, stages, count, now);
    pthread_mutex_lock(&console->lock);
    if (!screen.size) erase_progress(console);
    if (screen.size && !rdd_equal(buffer_bytes(&screen), buffer_bytes(&console->shown)))
        put(stderr, buffer_bytes(&screen));
    buffer_fini(&console->shown);
    console->shown = screen;
    pthread_mutex_unlock(&console->lock);
}
