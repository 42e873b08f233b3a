/* rdd_run, and the source and the action by which its job exchanges arrays with the ranks. */
#include "driver/api/results.h"
#include "driver/api/sources.h"
#include "driver/api/start.h"
#include "executor/executor.h"
#include "runtime/launch/embedded.h"

#include <rdd/mpi.h>

/* How much a task moves in one request to a rank. */
#define TRANSFER_BYTES (2 * MIB)

static struct embedded_job *running; /* NULL outside rdd_run */

int rdd_run(MPI_Comm comm, int (*driver)(rdd_context *context, void *argument), void *argument) {
    int initialised, finalised;
    MPI_Initialized(&initialised);
    MPI_Finalized(&finalised);
    if (!initialised || finalised || running || launch_was_started()) {
        fputs("rdd: rdd_run belongs between MPI_Init and MPI_Finalize, outside any other job\n",
              stderr);
        return 1;
    }
    struct embedded_job *job = running = xmalloc(sizeof *job);
    struct error error;
    bool started = embedded_start(job, comm, executor_serve, &error);
    int status = 1;
    if (job->exchange.rank == 0 && !started) fprintf(stderr, "rdd: %s\n", error.message);
    if (job->exchange.rank == 0 && started) {
        /* The ranks' memory is both input and output here, and no journal could vouch for it. */
        char *resume = job->startup.launch.settings.resume;
        if (*resume) fputs("rdd: warning: RDD_RESUME has no effect on rdd_run\n", stderr);
        *resume = 0;
        rdd_context *context = context_new(&job->startup.launch);
        status = driver(context, argument);
        if (rdd_stop(context) && !status) status = 1;
    }
    status = embedded_finish(job, status);
    running = NULL;
    free(job);
    return status;
}

/* ---- On the executors ---- */

/* A whole number of items, and at least one. */
static size_t transfer_size(const struct rank_directory *ranks) {
    return round_up(TRANSFER_BYTES, ranks->label.item_size);
}

static bool emit_items(rdd_out *out, const char *items, size_t count, size_t item_size) {
    while (count) {
        if (out->count == out->capacity && !rdd__make_room(out)) return false;
        uint32_t taken = (uint32_t)MIN(count, out->capacity - out->count);
        memcpy(out->columns[0].data + out->count * item_size, items, taken * item_size);
        out->count += taken;
        items += taken * item_size;
        count -= taken;
    }
    return true;
}

static void read_from_rank(rdd_input *const *inputs, rdd_out *out, rdd_task *task) {
    (void)inputs;
    const struct rank_directory *ranks = rdd_env(task);
    size_t full = transfer_size(ranks);
    char *items = rdd_scratch(task, full);
    struct error error;
    for (size_t offset = 0, size = full; size == full; offset += size) {
        if (!rank_read(ranks, rdd_partition_index(task), offset, items, &size, &error)) {
            rdd_fail(task, "%s", error.message);
            return;
        }
        if (!emit_items(out, items, size / ranks->label.item_size, ranks->label.item_size)) return;
    }
}

/* Emits the token under which it sent the partition. */
static void send_to_rank(rdd_input *const *inputs, rdd_out *out, rdd_task *task) {
    const struct rank_directory *ranks = rdd_env(task);
    uint64_t token;
    memcpy(&token, nonce_new().bytes, sizeof token);
    token |= 1;
    struct buffer items = {0};
    struct error error;
    bool sent = true;
    for (bool more = true; more && sent;) {
        more = rdd__refill(inputs[0]);
        const rdd_batch *batch = inputs[0]->batch;
        if (more)
            buffer_append(&items, batch->columns[0].data,
                          (size_t)batch->count * ranks->label.item_size);
        if (items.size < (more ? TRANSFER_BYTES / 2 : 1)) continue;
        sent = rank_append(ranks, rdd_partition_index(task) % ranks->count, token,
                           (rdd_bytes){items.data, items.size}, &error);
        items.size = 0;
    }
    buffer_fini(&items);
    if (sent)
        emit_items(out, (const char *)&token, 1, sizeof token);
    else
        rdd_fail(task, "%s", error.message);
}

/* ---- In the driver ---- */

static bool check_array(const char *call, const char *name, struct schema schema,
                        struct error *error) {
    if (!running) return fail(error, "%s works only in the driver function of rdd_run", call);
    if (strlen(name) >= sizeof((struct array_label){0}).name)
        return fail(error, "%s: a name may be at most 63 bytes", call);
    if (!schema.types)
        return fail(error, "%s: rank 0 did not call rdd_offer for \"%s\"", call, name);
    if (schema.count == 1 && type_is_fixed(schema.types) && !schema.types->optional) return true;
    return fail(error, "%s needs one column of numbers or of an RDD_STRUCT, not %s", call,
                schema_name(schema).text);
}

/* `source` is NULL for a function that reads from the ranks. */
static rdd *make_transfer(rdd_context *context, rdd *source, const rdd_code *code,
                          struct array_label label, struct schema result) {
    uint32_t count = (uint32_t)running->exchange.size;
    size_t size = sizeof(struct rank_directory) + count * sizeof(struct address);
    struct rank_directory *ranks = xcalloc(size, 1);
    ranks->credentials = contact_credentials(&running->startup.bootstrap.contact, DRIVER);
    ranks->label = label;
    ranks->count = count;
    memcpy(ranks->addresses, running->addresses, count * sizeof(struct address));
    rdd *made = make_stream(context, &source, source != NULL, code->name,
                            rdd_with((rdd_fn){.code = code}, ranks, size), result, count);
    free(ranks);
    return made;
}

rdd *rdd_from_ranks(rdd_context *context, const char *name) {
    static const rdd_code READ = {"from_ranks", RDD_ROLE_STREAM,
                                  .run = (void (*)(void))read_from_rank};
    struct schema schema = {rank_offered_type(name), 1};
    struct error error;
    if (!check_array(READ.name, name, schema, &error))
        return handle_error(context, "%s", error.message);
    return make_transfer(context, NULL, &READ, array_label_of(name, schema.types), schema);
}

bool rdd_to_ranks(rdd *source, const char *name) {
    static const rdd_code SEND = {"to_ranks", RDD_ROLE_STREAM, .run = (void (*)(void))send_to_rank};
    rdd_context *context = source->context;
    struct error error;
    if (source->error) return context_fail(context, "%s", source->error);
    if (!check_array(SEND.name, name, source->schema, &error))
        return context_fail(context, "%s", error.message);
    struct array_label label = array_label_of(name, source->schema.types);
    rdd_batch *tokens = collect_and_release(
        make_transfer(context, source, &SEND, label, (struct schema){RDD_TYPE(u64), 1}), SEND.name);
    if (!tokens) return false;
    pthread_mutex_lock(&context->lock);
    array_push(&running->deliveries, (struct delivery){label, 0});
    for (uint32_t i = 0; i < tokens->count; i++)
        array_push(&running->deliveries, (struct delivery){label, RDD_GET(tokens, u64, 0, i)});
    pthread_mutex_unlock(&context->lock);
    rdd_batch_free(tokens);
    return true;
}
