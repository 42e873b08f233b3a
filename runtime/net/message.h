/* Every message of a job: a fixed head, then a payload. All processes run the same build, so heads
 * travel as they lie in memory. No struct here may have padding, which would be sent uninitialised;
 * the compiler checks that, and a field named `unused` fills each gap. */
#ifndef RUNTIME_NET_MESSAGE_H
#define RUNTIME_NET_MESSAGE_H

#include "runtime/plan/node.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/* The driver is {0, 0}. Executors count from 1, and so do their incarnations; incarnation 0 is that
 * executor's supervisor. */
struct peer {
    uint32_t executor;
    uint32_t incarnation;
};

#define DRIVER ((struct peer){0, 0})

static inline bool peer_equal(struct peer a, struct peer b) {
    return a.executor == b.executor && a.incarnation == b.incarnation;
}

static inline uint64_t peer_bits(struct peer peer) {
    return (uint64_t)peer.executor << 32 | peer.incarnation;
}

/* How to reach a peer. Only the transport reads it. */
struct address {
    char bytes[128];
};

/* The comment on each kind names the member of struct message that it uses. A call sets `call`, and
 * is answered by one MSG_REPLY with the same `call`, a `status`, and the member named after
 * "reply". */
enum message_kind {
    /* Executor to driver. Any bytes at all count as a heartbeat. */
    MSG_HELLO,        /* payload: struct hello */
    MSG_HEARTBEAT,    /**/
    MSG_TASK_ROWS,    /* task; payload: packed batches of a result, in order */
    MSG_TASK_END,     /* task_end; payload: metric_count node_metrics, then updates or a message */
    MSG_BLOCK,        /* block; payload: updates */
    MSG_OUTPUT,       /* output; payload: whole lines. Supervisors send it too */
    MSG_WARNING,      /* payload: text for the user and the event log */
    MSG_OUTPUT_SAVED, /* output_saved */
    MSG_DISK_FAILED,  /* payload: why a cached block could not be written, as text */
    MSG_REPAIR_END,   /* repair */

    /* Calls to the driver. */
    MSG_LOCATE_BLOCK, /* locate_block; reply: block_location, with the holders as its payload */
    MSG_LOCATE_MAPS, /* locate_maps; reply: map_source, or REPLY_MISSING. Executors answer it too */
    MSG_PLACE_BLOCK, /* block_id; reply: peers that could take a copy, best first */
    MSG_READ_INPUT,  /* read_input; reply: input_batch, and the packed batch if there is one */
    MSG_READ_GLOBALS, /* read_globals; reply: globals_patches, with the patches as its payload */
    MSG_LOCATE_BROADCAST, /* locate_broadcast; reply: peers to read it from, the driver last */
    MSG_FETCH_NODE,       /* node; a MSG_DEFINE precedes the reply, unless that is REPLY_MISSING */
    MSG_EXPLAIN_CRASH,    /* worker_crash; reply: the pointer to blame, as text, or no payload */

    /* Supervisor to driver, and back. */
    MSG_DIED,    /* died; payload: the reason, as text */
    MSG_KILL,    /* peer: end this incarnation, and start the next */
    MSG_RETIRE,  /* end the executor, and start no other; payload: the reason, if it is refused */
    MSG_DRAIN,   /* drain the sender's executor or, with a host name as payload, all on that host */
    MSG_DRAINED, /* drained. It answers a MSG_DRAIN with a host name, once those have ended */

    /* Driver to executor. */
    MSG_WELCOME,   /* welcome; precedes every other message */
    MSG_PEERS_UP,  /* payload: a struct peer_address for each, which may include the receiver */
    MSG_PEER_DOWN, /* peer */
    MSG_PEER_SLOW, /* peer_slow */
    MSG_REFUSE_REPLICAS, /* last_task: refuse the replicas of that attempt and all earlier ones */
    MSG_DEFINE,      /* payload: an encoded node, new or replacing. A new epoch drops its blocks */
    MSG_RELEASE,     /* node: forget the node, and drop its blocks */
    MSG_DROP,        /* block_id; the partition may be ALL_PARTITIONS */
    MSG_TASK,        /* task. Tasks start in the order sent */
    MSG_CANCEL,      /* task. It still ends with MSG_TASK_END */
    MSG_REPAIR,      /* repair: copy a block from `source`, evicting nothing */
    MSG_SAVE_OUTPUT, /* save_output: write a block or map output to the resume folder */
    MSG_BARRIER,     /* barrier. It is sent back once every earlier message has had its effect */
    MSG_STOP,        /**/

    /* Calls from one executor to another. */
    MSG_DESCRIBE_BLOCK, /* block_id; reply: block_summary, with the updates as its payload */
    MSG_READ_BLOCK,     /* read_block; reply: block_summary, with the chunk as its payload */
    MSG_PUT_BLOCK,    /* put_block; reply: a status. Only some of a replica's messages are calls */
    MSG_READ_SHUFFLE, /* read_shuffle; reply: shuffle_frames */
    MSG_PROBE,        /* asks whether the link works, on behalf of the pending call `call` */
    MSG_PROBE_ANSWER,

    MSG_REPLY,
    MSG_KINDS
};

#define ALL_PARTITIONS UINT32_MAX

struct hello {
    int32_t pid;
    uint32_t threads;
    uint64_t memory;
    char host[256];
    struct address address;
};

struct peer_address {
    struct peer peer;
    struct address address;
};

struct welcome {
    uint64_t working_memory; /* for each operator of a task, the same across the job */
};

struct task_head {
    uint64_t id;           /* of this attempt, unique in the job */
    struct block_id block; /* an OP_SHUFFLE_WRITE stores it; any other node's rows are sent back */
    uint32_t attempt;
    uint32_t stage; /* the low bits of its id */
    uint32_t
        globals; /* the version that its action captured; 0 for a map task, whose node has one */
    uint32_t unused;
    uint64_t map_epoch; /* see executor/blocks/map_locations.h */
};

enum task_outcome {
    TASK_SUCCEEDED,
    TASK_FAILED,        /* counts against the task's attempts */
    TASK_REFUSED,       /* bad input, which no retry can fix */
    TASK_NO_STORAGE,    /* this executor's disk failed it; another executor may do */
    TASK_MISSING_INPUT, /* `missing` could not be read from `holder`, which is DRIVER if unknown */
    TASK_UNREACHABLE,   /* the same, because `holder` could not be reached */
    TASK_CANCELLED
};

struct task_end {
    uint64_t id;
    uint64_t nanoseconds;
    uint64_t processor_time; /* of its thread */
    enum task_outcome outcome;
    uint32_t metric_count;
    struct block_id missing; /* the partition may be ALL_PARTITIONS */
    struct peer holder;
};

/* What one task did with one partition of one node. Sent for persisted nodes, and for all nodes
 * when there is an event log. */
struct node_metrics {
    struct block_id block;
    rdd_access access;
    uint32_t complete;    /* read to its end */
    uint64_t nanoseconds; /* to produce the records, parents included and consumers excluded */
    uint64_t records;
    uint64_t bytes;
};

/* What was added to one accumulator. */
struct accumulator_update {
    uint64_t accumulator;
    int64_t integer;
    double real;
};

enum block_event {
    BLOCK_COMPUTED, /* whole, just now, by the sender; sizes are 0 if it kept no copy */
    BLOCK_COPIED,   /* the sender now holds a replica */
    BLOCK_MOVED,    /* between memory and disk, or evicted if the sizes are now 0 */
    BLOCK_CORRUPT   /* the sender's copy was bad, and is gone */
};

/* What became of a block at an AUTO level, and why. */
enum auto_choice {
    AUTO_NO_CHOICE, /* another level, or the block went for another reason */
    AUTO_IN_PLACE,
    AUTO_COMPRESSED,
    AUTO_ON_DISK,
    /* With these it is not kept. */
    AUTO_CHEAPER_TO_COMPUTE,
    AUTO_NOT_READ_LATELY,
    AUTO_DISK_IS_FULL
};

/* The sender's copy of a block or map output as it is now. A held copy has a size above 0, even if
 * it has no records. Digest and updates come with BLOCK_COMPUTED and BLOCK_COPIED. */
struct block_report {
    struct block_id block;
    enum block_event event;
    uint32_t epoch;
    uint32_t copy_count; /* BLOCK_COMPUTED: replicas made, each of which its holder reports */
    enum auto_choice choice;
    uint64_t compute_nanoseconds; /* at an AUTO level, if the sender computed it */
    uint64_t digest;
    uint64_t memory_bytes;
    uint64_t off_heap_bytes;
    uint64_t disk_bytes;
};

struct died {
    uint32_t incarnation;
    uint32_t restarting;
    uint64_t task;        /* that crashed, or 0 if none is to blame */
    uint32_t node;        /* whose function was running */
    uint32_t would_recur; /* the engine sets this if no retry can help */
    uint64_t address;     /* that a bad memory access touched, or 0 */
};

struct worker_crash {
    uint64_t node;
    uint64_t address; /* that was touched, and is not mapped */
};

struct drained {
    uint32_t executors; /* that were on the host */
    uint32_t lost;      /* blocks and map outputs that no other executor could take */
};

/* A task does not wait for a slow peer to take a replica, if it has another to turn to. */
struct peer_slow {
    struct peer peer;
    uint32_t is_slow;
};

struct repair {
    struct block_id block;
    uint32_t epoch;
    struct peer source;
    uint32_t succeeded;
};

struct save_output {
    struct block_id block;
    uint64_t job; /* these two name the file */
    uint64_t key;
};

struct output_saved {
    struct save_output order;
    uint64_t nanoseconds;
    uint32_t saved;
    int32_t failure; /* an errno, unless the block was gone */
};

/* Asks where a persisted partition is. The reply waits while another task computes it. */
struct locate_block {
    struct block_id block;
    uint32_t epoch;
    uint32_t unused;
    uint64_t task;  /* the attempt that asks */
    uint64_t since; /* 0, or the `as_of` of an earlier reply, whose copies could not be read */
};

/* With no holders, the caller is to compute the block. */
struct block_location {
    uint64_t digest; /* that a copy must have */
    uint64_t as_of;
};

struct locate_broadcast {
    uint64_t host; /* a hash of the caller's host name */
    uint32_t node;
    uint32_t unused;
};

/* Asks the driver for one batch of the data given to rdd_parallelize, or any peer for one piece of
 * a broadcast. */
struct read_input {
    struct block_id block;
    uint32_t batch;
};

struct input_batch {
    uint32_t is_last;
    uint32_t codec; /* of a piece of a broadcast; 0 if it is as the program gave it */
};

/* The arguments and the result of globals_patches. */
struct read_globals {
    uint32_t from;
    uint32_t to;
    uint32_t cursor;
};

struct globals_patches {
    uint32_t cursor;
};

struct locate_maps {
    uint32_t node;
    uint32_t refuses_referral; /* to the driver: the executor that it named could not answer */
    uint64_t version;          /* to an executor: that of the list that is wanted */
};

/* The payload has the holder of each map output, unless `peer` is an executor to ask instead. */
struct map_source {
    uint64_t version;
    struct peer peer;
};

struct read_block {
    struct block_id block;
    uint32_t chunk;
};

struct block_summary {
    uint64_t digest;
    uint32_t chunk_count;
    rdd_level level; /* RDD_NONE for a map output */
};

enum put_part {
    PUT_CHUNK,  /* payload: the chunk */
    PUT_END,    /* follows the last chunk; payload: the updates */
    PUT_DISCARD /* the sender has given the replica up */
};

/* One message of a replica. */
struct put_block {
    uint64_t stream; /* the sender's number for the replica */
    uint64_t task;   /* the attempt that sends it */
    uint64_t digest; /* with PUT_END */
    struct block_id block;
    rdd_level level;
    uint32_t epoch;
    enum put_part part;
    uint32_t chunks_before;
};

/* A struct shuffle_query. The payload has a bit for each map output to read or, with
 * `maps_are_listed`, their numbers in ascending order. */
struct read_shuffle {
    uint32_t node;
    uint32_t reducer;
    uint32_t byte_limit;
    uint32_t at_least_one;
    uint32_t from_map;
    uint32_t from_frame;
    uint32_t maps_are_listed;
};

/* The payload has the frames, then the number of each frame's map. */
struct shuffle_frames {
    uint32_t next_map;
    uint32_t next_frame;
    uint32_t frame_count;
    uint32_t missing_map; /* with REPLY_MISSING; may be ALL_PARTITIONS */
    uint32_t unused;
};

enum reply_status { REPLY_OK, REPLY_MISSING, REPLY_REFUSED };

struct output {
    uint32_t stream; /* 1 or 2 */
};

struct message {
    enum message_kind kind;
    enum reply_status status; /* of a MSG_REPLY */
    uint64_t call;            /* pairs a reply with its call; 0 in other messages */
    union {
        struct welcome welcome;
        struct task_head task;
        struct task_end task_end;
        struct block_report block;
        struct died died;
        struct drained drained;
        struct peer_slow peer_slow;
        uint64_t last_task;
        struct repair repair;
        struct save_output save_output;
        struct output_saved output_saved;
        struct locate_block locate_block;
        struct block_location block_location;
        struct locate_maps locate_maps;
        struct map_source map_source;
        struct locate_broadcast locate_broadcast;
        struct read_input read_input;
        struct input_batch input_batch;
        struct read_globals read_globals;
        struct worker_crash worker_crash;
        struct globals_patches globals_patches;
        struct read_block read_block;
        struct block_summary block_summary;
        struct put_block put_block;
        struct read_shuffle read_shuffle;
        struct shuffle_frames shuffle_frames;
        struct block_id block_id;
        uint32_t node;
        uint64_t barrier;
        struct output output;
        struct peer peer;
    };
    rdd_bytes payload; /* in a received message, 16-aligned with PADDING after it */
};

#pragma GCC diagnostic pop

/* Room for a batch that holds the largest record in each of a few columns. */
#define MAX_PAYLOAD ((size_t)UINT32_MAX)

/* A received message: `head`, and room for its payload, to fill through *payload. */
struct message *message_new(const struct message *head, size_t payload_size, char **payload);
void message_free(struct message *message);

#endif
