/* Stored bytes pass through up to two stages, a decompressor and then a converter, into a ring of
 * chunks. The reader fills the first few itself. If the file cannot be split and there is more, a
 * second thread takes over the filling, so that decompression runs beside the parsing. */
#include "storage/formats/decoder.h"

#include "runtime/base/system.h"

#define CHUNK_BYTES (128 * KIB)
enum { CHUNKS = 8, CHUNKS_BEFORE_THREAD = 4 };

struct stage {
    struct transcoder *transcoder;
    const char *name;
    struct buffer input;
    rdd_bytes unread; /* of `input` */
    bool input_ended;
};

struct file_decoder {
    /* These belong to whichever thread fills the chunks. */
    struct file_reader stored; /* a copy of the reader that reports to `error` */
    uint64_t offset;
    struct stage stages[2];
    size_t stage_count;
    struct error error;

    /* Chunk number n lies in chunks[n % CHUNKS]. */
    struct buffer chunks[CHUNKS];
    rdd_bytes unread; /* of the last chunk taken, which is in use until the next is asked for */
    bool has_thread;
    pthread_t thread;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    uint64_t filled, taken;
    bool ended, failed, closing;
};

static bool read_stored(struct file_decoder *decoder, struct buffer *to, bool *ended) {
    size_t size = MIN(decoder->stored.file.size - decoder->offset, CHUNK_BYTES);
    decoder->offset += size;
    *ended = decoder->offset == decoder->stored.file.size;
    return file_read_stored(&decoder->stored, decoder->offset - size, buffer_extend(to, size),
                            size);
}

/* Appends about a chunk to `to`: the stored bytes after `depth` of the stages. */
static bool produce(struct file_decoder *decoder, size_t depth, struct buffer *to, bool *ended) {
    if (depth == 0) return read_stored(decoder, to, ended);
    struct stage *stage = &decoder->stages[depth - 1];
    size_t limit = to->size + CHUNK_BYTES;
    buffer_reserve(to, limit);
    for (;;) {
        enum transcoder_status status = stage->transcoder->run(stage->transcoder, &stage->unread,
                                                               stage->input_ended, to, limit);
        *ended = status == TRANSCODER_DONE;
        if (status == TRANSCODER_FAILED)
            return fail(&decoder->error, "cannot read %s as %s: %s", decoder->stored.file.path,
                        stage->name, stage->transcoder->problem);
        if (status != TRANSCODER_NEEDS_INPUT) return true;
        stage->input.size = stage->unread.size;
        if (stage->unread.size) memmove(stage->input.data, stage->unread.data, stage->unread.size);
        if (!produce(decoder, depth - 1, &stage->input, &stage->input_ended)) return false;
        stage->unread = buffer_bytes(&stage->input);
    }
}

/* Called with the lock held, which it gives up while it works. */
static void fill_chunk(struct file_decoder *decoder) {
    struct buffer *chunk = &decoder->chunks[decoder->filled % CHUNKS];
    pthread_mutex_unlock(&decoder->lock);
    bool ended = false;
    chunk->size = 0;
    bool ok = produce(decoder, decoder->stage_count, chunk, &ended);
    pthread_mutex_lock(&decoder->lock);
    decoder->filled += ok;
    decoder->failed = !ok;
    decoder->ended = ended || !ok;
    pthread_cond_signal(&decoder->changed);
}

static void *fill_chunks(void *argument) {
    struct file_decoder *decoder = argument;
    pthread_mutex_lock(&decoder->lock);
    while (!decoder->ended && !decoder->closing) {
        if (decoder->filled - decoder->taken < CHUNKS - 1)
            fill_chunk(decoder);
        else
            pthread_cond_wait(&decoder->changed, &decoder->lock);
    }
    pthread_mutex_unlock(&decoder->lock);
    return NULL;
}

/* False if there are no more. */
static bool take_chunk(struct file_decoder *decoder) {
    pthread_mutex_lock(&decoder->lock);
    if (!decoder->has_thread && !decoder->ended && !decoder->stored.file.splittable &&
        decoder->filled == CHUNKS_BEFORE_THREAD) {
        decoder->has_thread = true;
        service_thread_start(&decoder->thread, fill_chunks, decoder);
    }
    while (decoder->taken == decoder->filled && !decoder->ended) {
        if (decoder->has_thread)
            pthread_cond_wait(&decoder->changed, &decoder->lock);
        else
            fill_chunk(decoder);
    }
    bool found = decoder->taken < decoder->filled;
    if (found) decoder->unread = buffer_bytes(&decoder->chunks[decoder->taken++ % CHUNKS]);
    /* The thread is woken for half a ring at a time. */
    if (decoder->filled - decoder->taken < CHUNKS / 2) pthread_cond_signal(&decoder->changed);
    pthread_mutex_unlock(&decoder->lock);
    return found;
}

bool file_decoder_next(struct file_decoder *decoder, struct file_reader *reader, size_t size,
                       rdd_bytes *bytes) {
    while (!decoder->unread.size && take_chunk(decoder)) continue;
    *bytes = (rdd_bytes){decoder->unread.data, MIN(decoder->unread.size, size)};
    if (!decoder->unread.size && decoder->failed) {
        *reader->error = decoder->error;
        reader->may_retry = decoder->stored.may_retry;
        return false;
    }
    bytes_advance(&decoder->unread, bytes->size);
    return true;
}

static void add_stage(struct file_decoder *decoder, struct transcoder *transcoder,
                      const char *name) {
    if (transcoder) {
        decoder->stages[decoder->stage_count++] =
            (struct stage){.transcoder = transcoder, .name = name};
    } else {
        decoder->ended = decoder->failed = true;
        file_report(&decoder->stored, "iconv on this host lacks the encoding %s", name);
    }
}

struct file_decoder *file_decoder_new(const struct file_reader *reader, uint64_t offset) {
    struct file_decoder *decoder = xmalloc(sizeof *decoder);
    *decoder = (struct file_decoder){.stored = *reader,
                                     .offset = offset,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    decoder->stored.error = &decoder->error;
    const struct compression_format *compression = compression_format_of(reader->file.compression);
    if (reader->file.compression)
        add_stage(decoder, compression->decompressor_new(), compression->name);
    if (reader->encoding)
        add_stage(decoder, encoding_converter_new(reader->encoding, "UTF-8"), reader->encoding);
    return decoder;
}

void file_decoder_free(struct file_decoder *decoder) {
    if (!decoder) return;
    pthread_mutex_lock(&decoder->lock);
    decoder->closing = true;
    pthread_cond_signal(&decoder->changed);
    pthread_mutex_unlock(&decoder->lock);
    if (decoder->has_thread) pthread_join(decoder->thread, NULL);
    for (size_t i = 0; i < decoder->stage_count; i++) {
        decoder->stages[i].transcoder->release(decoder->stages[i].transcoder);
        buffer_fini(&decoder->stages[i].input);
    }
    for (size_t i = 0; i < CHUNKS; i++) buffer_fini(&decoder->chunks[i]);
    pthread_cond_destroy(&decoder->changed);
    pthread_mutex_destroy(&decoder->lock);
    free(decoder);
}
