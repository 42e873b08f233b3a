/* A shuffle on a large cluster, with a map and a reducer for each of 16 threads on each executor.
 * The driver's core and executor 1 are real, and are measured. The other executors are models that
 * hold empty map outputs, and that ask of executor 1 whatever it asks of them. It is the first to
 * learn the map locations, and passes them on, so it is the busiest. `--verbose` shows the figures.
 */
#include "driver/core/core.h"
#include "executor/executor.h"
#include "runtime/base/array.h"
#include "runtime/net/backend.h"
#include "runtime/net/decoder.h"
#include "runtime/plan/parameters.h"
#include "storage/shuffle/shuffle_index.h"
#include "support/folders.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

enum { THREADS = 16, RECORDS_PER_MAP = 100 };
enum { RANGE = 1, SHUFFLE, REDUCED, COUNTED };
#define REAL ((struct peer){1, 1})

/* What one process sent and received, and the processor time that it took. */
struct cost {
    uint64_t messages;
    uint64_t bytes;
    uint64_t nanoseconds;
};

struct envelope {
    struct peer to;
    struct message *message;
};

typedef ARRAY(struct envelope) envelope_list;

struct cluster {
    struct transport transport; /* the real executor's; the test's thread is its network thread */
    pthread_mutex_t lock;       /* guards the next two */
    pthread_cond_t changed;
    envelope_list from_real;

    struct core *core;
    envelope_list to_models;
    uint32_t owed_by_real; /* the ends of tasks, and replies */
    bool *knows_locations; /* by executor */

    ARRAY(uint32_t) real_maps;
    struct cost driver, executor;
};

/* ---- The real executor's transport ---- */

static struct cluster *cluster_of(struct transport *transport) {
    return CONTAINER_OF(transport, struct cluster, transport);
}

static void do_nothing(struct transport *transport) { (void)transport; }

static void add_peer(struct transport *transport, struct peer peer, const struct address *address) {
    (void)transport, (void)peer, (void)address;
}

static size_t backlog(struct transport *transport, struct peer to) {
    (void)transport, (void)to;
    return 0;
}

static void write_pieces(struct transport *transport, struct peer to, const struct iovec *pieces,
                         size_t count) {
    struct cluster *cluster = cluster_of(transport);
    struct decoder decoder = {0};
    pthread_mutex_lock(&cluster->lock);
    for (size_t i = 0; i < count; i++) {
        rdd_bytes input = {pieces[i].iov_base, pieces[i].iov_len};
        for (struct message *message; (message = decoder_next(&decoder, &input));)
            array_push(&cluster->from_real, (struct envelope){to, message});
    }
    pthread_cond_signal(&cluster->changed);
    pthread_mutex_unlock(&cluster->lock);
    decoder_fini(&decoder);
}

static const struct transport_operations operations = {.run = do_nothing,
                                                       .ask_to_stop = do_nothing,
                                                       .add_peer = add_peer,
                                                       .write = write_pieces,
                                                       .backlog = backlog};

static void *serve(void *cluster) {
    const struct settings settings = {.threads = THREADS,
                                      .memory = GIB,
                                      .off_heap_memory = MIB,
                                      .heartbeat_timeout = 600 * SECOND};
    executor_serve(&(struct executor_start){.settings = &settings,
                                            .self = REAL,
                                            .host = "host1",
                                            .scratch = test_path("."),
                                            .transport = &((struct cluster *)cluster)->transport});
    return NULL;
}

/* ---- Delivery ---- */

static void count(struct cost *cost, const struct message *message) {
    cost->messages++;
    cost->bytes += sizeof *message + message->payload.size;
}

static struct message *copy_of(const struct message *message) {
    char *payload;
    struct message *copy = message_new(message, message->payload.size, &payload);
    if (message->payload.size) memcpy(payload, message->payload.data, message->payload.size);
    return copy;
}

static void tell_real(struct cluster *cluster, struct peer from, const struct message *message) {
    count(&cluster->executor, message);
    cluster->owed_by_real +=
        message->kind == MSG_TASK || (message->call && message->kind != MSG_REPLY);
    if (message->kind == MSG_TASK && message->task.block.node == SHUFFLE)
        array_push(&cluster->real_maps, message->task.block.partition);
    uint64_t start = clock_thread_time();
    cluster->transport.receiver->on_message(cluster->transport.receiver, from, copy_of(message));
    cluster->executor.nanoseconds += clock_thread_time() - start;
}

static void carry_out(struct cluster *cluster, const struct command *command) {
    if (command->kind == COMMAND_END_JOB) command->submission->ended = true;
    if (command->kind != COMMAND_SEND) return;
    const struct message *message = &command->message;
    count(&cluster->driver, message);
    if (peer_equal(command->peer, REAL))
        tell_real(cluster, DRIVER, message);
    else if (message->kind == MSG_TASK || message->kind == MSG_REPLY)
        array_push(&cluster->to_models, (struct envelope){command->peer, copy_of(message)});
}

static void step(struct cluster *cluster, struct event event) {
    uint64_t start = clock_thread_time();
    struct commands commands = core_step(cluster->core, &event, 0);
    cluster->driver.nanoseconds += clock_thread_time() - start;
    for (size_t i = 0; i < commands.count; i++) carry_out(cluster, &commands.items[i]);
}

static void tell_driver(struct cluster *cluster, struct peer from, struct message message) {
    count(&cluster->driver, &message);
    step(cluster, (struct event){.kind = EVENT_MESSAGE, .peer = from, .message = &message});
}

/* ---- The modelled executors ---- */

/* The peer has no frames for the reducer, and asks the same of the real executor. */
static void mirror_read(struct cluster *cluster, struct peer peer, const struct message *read) {
    tell_real(cluster, peer,
              &(struct message){
                  .kind = MSG_REPLY, .call = read->call, .shuffle_frames.next_map = SHUFFLE_END});
    struct message own = *read;
    own.read_shuffle.reducer = (read->read_shuffle.reducer + peer.executor * THREADS) %
                               core_node(cluster->core, REDUCED)->partitions;
    own.read_shuffle.from_map = 0;
    own.read_shuffle.maps_are_listed = true;
    own.payload = (rdd_bytes){(const char *)cluster->real_maps.items,
                              cluster->real_maps.count * sizeof(uint32_t)};
    tell_real(cluster, peer, &own);
}

static void run_model(struct cluster *cluster, struct peer peer, const struct message *message) {
    if (message->kind == MSG_REPLY) {
        if (peer_equal(message->map_source.peer, REAL))
            tell_real(cluster, peer,
                      &(struct message){.kind = MSG_LOCATE_MAPS,
                                        .call = 1,
                                        .locate_maps.version = message->map_source.version});
        return;
    }
    struct block_id block = message->task.block;
    if (block.node == SHUFFLE)
        tell_driver(cluster, peer,
                    (struct message){MSG_BLOCK, .block = {block, BLOCK_COMPUTED, .disk_bytes = 1}});
    if (block.node == COUNTED && !cluster->knows_locations[peer.executor]) {
        cluster->knows_locations[peer.executor] = true;
        tell_driver(cluster, peer,
                    (struct message){MSG_LOCATE_MAPS, .call = 1, .locate_maps.node = SHUFFLE});
    }
    tell_driver(cluster, peer, (struct message){MSG_TASK_END, .task_end.id = message->task.id});
}

/* ---- A run ---- */

static envelope_list await_real(struct cluster *cluster) {
    pthread_mutex_lock(&cluster->lock);
    while (!cluster->from_real.count) pthread_cond_wait(&cluster->changed, &cluster->lock);
    envelope_list sent = cluster->from_real;
    cluster->from_real = (envelope_list){0};
    pthread_mutex_unlock(&cluster->lock);
    return sent;
}

static void hear_real(struct cluster *cluster) {
    envelope_list sent = await_real(cluster);
    array_each (envelope, &sent) {
        const struct message *message = envelope->message;
        count(&cluster->executor, message);
        if (message->status != REPLY_OK) cr_assert_fail("the real executor could not answer");
        cluster->owed_by_real -= message->kind == MSG_TASK_END || message->kind == MSG_REPLY;
        if (peer_equal(envelope->to, DRIVER)) tell_driver(cluster, REAL, *message);
        if (message->kind == MSG_READ_SHUFFLE) mirror_read(cluster, envelope->to, message);
        message_free(envelope->message);
    }
    array_fini(&sent);
}

/* The models act only while the real executor is idle, so that they take no task that is its share.
 */
static void run_job(struct cluster *cluster, struct submission *job) {
    step(cluster, (struct event){.kind = EVENT_SUBMIT, .submission = job});
    while (!job->ended || cluster->owed_by_real || cluster->to_models.count) {
        while (cluster->owed_by_real) hear_real(cluster);
        envelope_list due = cluster->to_models;
        cluster->to_models = (envelope_list){0};
        array_each (envelope, &due) {
            run_model(cluster, envelope->to, envelope->message);
            message_free(envelope->message);
        }
        array_fini(&due);
    }
}

static void define(struct cluster *cluster, struct node fields) {
    fields.parents = &(struct parent){fields.id - 1, fields.partitions};
    fields.parent_count = fields.id > 1;
    fields.schema = (struct schema){RDD_TYPE(i64), 1};
    struct event event = {.kind = EVENT_DEFINE, .node = node_new(&fields)};
    struct error error;
    cr_assert(node_encode(event.node, &event.encoded, &error));
    step(cluster, event);
    node_release(event.node);
}

static void define_shuffle(struct cluster *cluster, uint32_t partitions) {
    struct range_parameters range = {.step = 1, .count = (uint64_t)partitions * RECORDS_PER_MAP};
    struct shuffle_parameters shuffle = {.reducers = partitions, .order.key_columns = 1};
    define(cluster, (struct node){RANGE, OP_RANGE, .partitions = partitions,
                                  .parameters = AS_PARAMETERS(range)});
    define(cluster, (struct node){SHUFFLE, OP_SHUFFLE_WRITE, .partitions = partitions,
                                  .parameters = AS_PARAMETERS(shuffle)});
    define(cluster,
           (struct node){REDUCED, OP_SHUFFLE_READ, DEPENDS_SHUFFLE, .partitions = partitions});
    define(cluster, (struct node){COUNTED, OP_COUNT, .partitions = partitions});
}

static void start_executors(struct cluster *cluster, uint32_t executors, pthread_t *thread) {
    cr_assert_eq(pthread_create(thread, NULL, serve, cluster), 0);
    hear_real(cluster); /* its hello */
    for (uint32_t id = 2; id <= executors; id++) {
        struct hello hello = {.threads = THREADS, .memory = GIB};
        snprintf(hello.host, sizeof hello.host, "host%u", id);
        tell_driver(cluster, (struct peer){id, 1},
                    (struct message){MSG_HELLO, .payload = {(const char *)&hello, sizeof hello}});
    }
}

static uint64_t time_of_other_threads(void) {
    return (uint64_t)clock() * (SECOND / CLOCKS_PER_SEC) - clock_thread_time();
}

static void show(uint32_t executors, const char *whose, struct cost cost) {
    cr_log_info("%u executors, %s: %" PRIu64 " messages, %" PRIu64 " bytes, %.6f s", executors,
                whose, cost.messages, cost.bytes, (double)cost.nanoseconds / SECOND);
}

static void measure(uint32_t executors, struct cost *driver, struct cost *executor) {
    struct core_config config = {executors, .survives_loss = true, .heartbeat_timeout = SECOND,
                                 .max_result_size = GIB};
    struct cluster cluster = {.transport.operations = &operations,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER,
                              .core = core_new(&config),
                              .knows_locations = xcalloc(executors + 1, sizeof(bool))};
    pthread_t thread;
    start_executors(&cluster, executors, &thread);
    show(executors, "driver at start-up", cluster.driver);
    cluster.driver = cluster.executor = (struct cost){0};

    uint32_t partitions = executors * THREADS;
    struct error error = {0};
    struct submission job = {{"count", COUNTED, .partition_count = partitions},
                             .results = xcalloc(partitions, sizeof(struct buffer)),
                             .error = &error};
    uint64_t before = time_of_other_threads();
    define_shuffle(&cluster, partitions);
    run_job(&cluster, &job);
    cluster.executor.nanoseconds += time_of_other_threads() - before;
    cr_assert(job.succeeded, "%s", error.message);
    cr_assert_eq(cluster.real_maps.count, THREADS);
    show(executors, "driver", *driver = cluster.driver);
    show(executors, "busiest executor", *executor = cluster.executor);

    step(&cluster, (struct event){.kind = EVENT_STOP});
    pthread_join(thread, NULL);
    core_free(cluster.core);
    for (uint32_t i = 0; i < partitions; i++) buffer_fini(&job.results[i]);
    free(job.results);
    free(cluster.knows_locations);
    array_fini(&cluster.real_maps);
    array_each (envelope, &cluster.from_real) message_free(envelope->message);
    array_fini(&cluster.from_real);
}

Test(scale, a_shuffles_traffic_grows_linearly_from_a_hundred_executors_to_a_thousand) {
    struct cost driver[2];
    struct cost executor[2];
    measure(100, &driver[0], &executor[0]);
    measure(1000, &driver[1], &executor[1]);
    cr_assert_leq(driver[1].messages, 11 * driver[0].messages);
    cr_assert_leq(driver[1].bytes, 11 * driver[0].bytes);
    cr_assert_leq(executor[1].messages, 11 * executor[0].messages);
    cr_assert_leq(executor[1].bytes, 11 * executor[0].bytes);
}
