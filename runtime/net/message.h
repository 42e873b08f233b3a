/* Every message of a job: a fixed head, then a payload. All processes run the same build, so heads
 * travel as they lie in memory. */
#ifndef RUNTIME_NET_MESSAGE_H
#define RUNTIME_NET_MESSAGE_H

#include "runtime/plan/node.h"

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

enum message_kind {
    /* Executor to driver. Any bytes at all count as a heartbeat. */
    MSG_HELLO,      /* payload: struct hello */
    MSG_HEARTBEAT,  /**/
    MSG_TASK_ROWS,  /* task; payload: packed batches of a result, in order */
    MSG_TASK_END,   /* task_end; payload: metric_count node_metrics, then updates or a message */
    MSG_BLOCK,      /* block; payload: updates */
    MSG_OUTPUT,     /* output; payload: whole lines. Supervisors send it too */
    MSG_WARNING,    /* payload: text for the user and the event log */
    MSG_REPAIR_END, /* repair */
    /* Calls to the driver, each answered by one MSG_REPLY. */
    MSG_LOCATE_BLOCK, /* request.block; reply: the holders, and its digest in `token` */
    MSG_LOCATE_MAPS,  /* request.block.node; reply: a peer per map output, or REPLY_MISSING */
    MSG_PLACE_BLOCK,  /* request.block; reply: peers that could take a copy, best first; the first
                       * copies - 1 are on other hosts than the caller and each other, if possible */
    MSG_READ_INPUT,   /* request.block, request.index; reply: that packed batch of parallelize's
                       * data, with `last` set on the final one; an empty partition has no payload */

    /* Supervisor to driver, and back. */
    MSG_DIED,   /* died; payload: the reason, as text */
    MSG_KILL,   /* peer: end this incarnation, and start the next */
    MSG_RETIRE, /* end the executor, and start no other */

    /* Driver to executor. */
    MSG_WELCOME,   /* welcome; precedes every other message */
    MSG_PEER_UP,   /* peer; payload: struct address */
    MSG_PEER_DOWN, /* peer */
    MSG_DEFINE,    /* payload: an encoded node, new or replacing. RDD_NONE drops its blocks, unless
                    * they are map outputs. Precedes any task that reads the node */
    MSG_RELEASE,   /* request.block.node: forget the node, and drop its blocks */
    MSG_DROP,      /* request.block; the partition may be ALL_PARTITIONS */
    MSG_TASK,      /* task. Tasks start in the order sent */
    MSG_CANCEL,    /* task. It still ends with MSG_TASK_END */
    MSG_REPAIR,    /* repair: copy a block from `source`, evicting nothing */
    MSG_BARRIER, /* request.token. Sent back as it is, once every earlier message has had its effect
                  */
    MSG_STOP,    /**/

    /* Executor to executor. */
    MSG_READ_BLOCK,
    MSG_PUT_BLOCK,
    MSG_READ_SHUFFLE,

    MSG_REPLY, /* reply */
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

struct welcome {
    uint64_t
        working_memory; /* working memory for each operator of a task, the same across the job */
};

struct task_head {
    uint64_t id;           /* of this attempt, unique in the job */
    struct block_id block; /* an OP_SHUFFLE_WRITE stores it; any other node's rows are sent back */
    uint32_t attempt;
};

enum task_outcome {
    TASK_SUCCEEDED,
    TASK_FAILED,        /* counts against the task's attempts */
    TASK_REFUSED,       /* bad input, which no retry can mend */
    TASK_NO_STORAGE,    /* this executor's disk failed it; another executor may do */
    TASK_MISSING_INPUT, /* `missing` could not be read from `holder`, which is DRIVER if unknown */
    TASK_UNREACHABLE,   /* the same, because `holder` could not be reached */
    TASK_CANCELLED
};

struct task_end {
    uint64_t id;
    uint64_t nanoseconds;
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

/* The sender's copy of a block or map output as it is now. A held copy has a size above 0, even if
 * it has no records. Digest and updates come with BLOCK_COMPUTED and BLOCK_COPIED. */
struct block_report {
    struct block_id block;
    enum block_event event;
    uint32_t epoch;
    uint32_t copy_count; /* BLOCK_COMPUTED: replicas made, each of which its holder reports */
    uint64_t digest;
    uint64_t memory_bytes;
    uint64_t off_heap_bytes;
    uint64_t disk_bytes;
};

struct died {
    uint32_t incarnation;
    uint32_t restarting;
    uint64_t task; /* that crashed, or 0 if none is to blame */
    uint32_t node; /* whose function was running */
};

struct repair {
    struct block_id block;
    uint32_t epoch;
    struct peer source;
    uint32_t succeeded;
};

struct request {
    uint64_t call; /* echoed by the reply */
    struct block_id block;
    uint32_t index;
    uint32_t flags;
    uint64_t token;
    uint32_t epoch; /* MSG_PUT_BLOCK: of the block's node */
};

enum reply_status { REPLY_OK, REPLY_MISSING, REPLY_REFUSED };

struct reply {
    uint64_t call;
    enum reply_status status;
    uint32_t last;
    uint32_t count;
    uint64_t token;
};

struct output {
    uint32_t stream; /* 1 or 2 */
};

struct message {
    enum message_kind kind;
    union {
        struct welcome welcome;
        struct task_head task;
        struct task_end task_end;
        struct block_report block;
        struct died died;
        struct repair repair;
        struct request request;
        struct reply reply;
        struct output output;
        struct peer peer;
    };
    rdd_bytes payload; /* in a received message, 16-aligned with PADDING after it */
};

/* Room for a batch that holds the largest record in each of a few columns. */
#define MAX_PAYLOAD ((size_t)UINT32_MAX)

/* A received message: `head`, and room for its payload, to fill through *payload. */
struct message *message_new(const struct message *head, size_t payload_size, char **payload);
void message_free(struct message *message);

#endif
