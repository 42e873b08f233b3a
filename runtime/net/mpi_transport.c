/* Each pair of ranks has a stream of packets, with one receive posted for the next. A packet is
 * short enough for the receiver's read buffer, unless it lies wholly within the payload that the
 * receiver is then filling, in which case it lands in place. An empty packet ends the stream. */
#include "runtime/net/mpi_transport.h"

#include "runtime/base/array.h"
#include "runtime/base/assert.h"
#include "runtime/base/system.h"
#include "runtime/net/backend.h"
#include "runtime/net/backlog.h"
#include "runtime/net/decoder.h"

#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* MPI cannot wait without spinning. After traffic the thread yields between polls for this long;
 * then it sleeps for an eighth of the time it has been idle, up to a limit. */
#define EAGER_POLLING (MILLISECOND / 5)
#define LONGEST_SLEEP (10 * MILLISECOND)
#define LONGEST_PACKET MIB

enum {
    READ_BUFFER_SIZE = 4000, /* under Open MPI's eager limit for shared memory */
    WINDOW = 16, /* packets in flight to one rank, so that a dead one cannot starve the rest */
    TAG = 1
};

struct packet {
    MPI_Request request;
    size_t size;
};

struct channel {
    pthread_mutex_t lock; /* for the next two */
    struct backlog backlog;
    bool closed; /* writes are discarded */
    atomic_bool dropped;
    atomic_size_t backlog_size; /* readable without the lock */

    struct packet window[WINDOW];
    size_t posted, completed; /* packets, ever */
    size_t in_flight;         /* bytes at the front of the backlog */
    size_t payload_left;      /* of the message that the last packet ended in */
    size_t head_sent;         /* of the head that it ended in */
    struct message head;
    bool sent_end;
    bool gone; /* the rank ended its stream, or died */

    struct decoder decoder;
    bool in_place; /* the posted receive is for the rest of a payload */
    char read_buffer[READ_BUFFER_SIZE];
};

struct mpi {
    struct transport transport;
    int rank, size;
    struct channel *channels;
    MPI_Request *receives;
    int *ready;
    MPI_Status *statuses;
    int wake;
    atomic_bool asleep, has_work, stop_asked;
};

static struct mpi *mpi_of(struct transport *transport) {
    return CONTAINER_OF(transport, struct mpi, transport);
}

static struct peer peer_of(int rank) { return (struct peer){(uint32_t)rank, rank != 0}; }

/* NULL for supervisors and other incarnations, which do not exist here. */
static struct channel *channel_to(struct mpi *mpi, struct peer peer) {
    if (peer.executor >= (uint32_t)mpi->size) return NULL;
    return peer_equal(peer, peer_of((int)peer.executor)) ? &mpi->channels[peer.executor] : NULL;
}

static void wake(struct mpi *mpi) {
    mpi->has_work = true;
    if (atomic_exchange(&mpi->asleep, false)) eventfd_write(mpi->wake, 1);
}

static void end_channel(struct mpi *mpi, int rank, const char *reason) {
    struct channel *channel = &mpi->channels[rank];
    struct receiver *receiver = mpi->transport.receiver;
    if (channel->gone) return;
    channel->gone = true;
    pthread_mutex_lock(&channel->lock);
    channel->closed = true;
    channel->backlog_size = 0;
    pthread_mutex_unlock(&channel->lock);
    if (!channel->dropped && !mpi->stop_asked) receiver->on_closed(receiver, peer_of(rank), reason);
}

/* ---- Sending ---- */

/* How much of `bytes` the next packet takes. It tracks message boundaries exactly as the receiver's
 * decoder will, so that it knows whether the receive is posted for a payload or the read buffer. */
static size_t next_packet_size(struct channel *channel, struct iovec bytes) {
    if (channel->payload_left) {
        size_t size = MIN(MIN(bytes.iov_len, channel->payload_left), LONGEST_PACKET);
        channel->payload_left -= size;
        return size;
    }
    size_t size = MIN(bytes.iov_len, (size_t)READ_BUFFER_SIZE);
    for (size_t at = 0; at < size;) {
        size_t step = MIN(size - at, sizeof channel->head - channel->head_sent);
        memcpy((char *)&channel->head + channel->head_sent, (char *)bytes.iov_base + at, step);
        channel->head_sent += step;
        at += step;
        if (channel->head_sent < sizeof channel->head) break;
        channel->head_sent = 0;
        step = MIN(size - at, channel->head.payload.size);
        channel->payload_left = channel->head.payload.size - step;
        at += step;
    }
    return size;
}

/* Two sends in each window are synchronous. They complete only once they are received, which keeps
 * a sender from running more than a window ahead. */
static bool post_packet(struct channel *channel, int rank, const void *data, size_t size) {
    ASSERT(channel->posted - channel->completed < WINDOW);
    struct packet *packet = &channel->window[channel->posted++ % WINDOW];
    *packet = (struct packet){.request = MPI_REQUEST_NULL, .size = size};
    channel->in_flight += size;
    return (channel->posted % (WINDOW / 2) ? MPI_Isend : MPI_Issend)(
               data, (int)size, MPI_BYTE, rank, TAG, MPI_COMM_WORLD, &packet->request) ==
           MPI_SUCCESS;
}

static bool complete_packets(struct channel *channel) {
    for (; channel->completed < channel->posted; channel->completed++) {
        struct packet *packet = &channel->window[channel->completed % WINDOW];
        int done;
        if (MPI_Test(&packet->request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS) return false;
        if (!done) break;
        ASSERT(packet->size <= channel->in_flight);
        channel->in_flight -= packet->size;
        pthread_mutex_lock(&channel->lock);
        backlog_consume(&channel->backlog, packet->size);
        channel->backlog_size = channel->backlog.size;
        pthread_mutex_unlock(&channel->lock);
    }
    return true;
}

/* Only streams between the driver and an executor are ended: on stopping, or on dropping the peer.
 */
static bool must_send_end(struct mpi *mpi, int rank) {
    struct channel *channel = &mpi->channels[rank];
    return (rank == 0) != (mpi->rank == 0) && !channel->sent_end &&
           (mpi->stop_asked || channel->dropped);
}

static bool post_packets(struct mpi *mpi, int rank) {
    struct channel *channel = &mpi->channels[rank];
    while (!channel->sent_end && channel->posted - channel->completed < WINDOW) {
        bool leaving = must_send_end(mpi, rank);
        struct iovec next = {0};
        pthread_mutex_lock(&channel->lock);
        if (!channel->dropped) backlog_peek(&channel->backlog, channel->in_flight, &next, 1);
        pthread_mutex_unlock(&channel->lock);
        if (!next.iov_len && !leaving) break;
        channel->sent_end = !next.iov_len;
        if (!post_packet(channel, rank, next.iov_base, next_packet_size(channel, next)))
            return false;
    }
    return true;
}

/* Returns whether anything moved. */
static bool send_some(struct mpi *mpi) {
    bool moved = false;
    for (int rank = 0; rank < mpi->size; rank++) {
        struct channel *channel = &mpi->channels[rank];
        size_t before = channel->posted + channel->completed;
        bool is_busy = channel->backlog_size || channel->posted > channel->completed ||
                       must_send_end(mpi, rank);
        if (channel->gone || !is_busy) continue;
        if (!post_packets(mpi, rank) || !complete_packets(channel))
            end_channel(mpi, rank, "MPI reports that its rank failed");
        moved |= channel->posted + channel->completed != before;
    }
    return moved;
}

/* ---- Receiving ---- */

static void post_receive(struct mpi *mpi, int rank) {
    struct channel *channel = &mpi->channels[rank];
    channel->in_place = channel->decoder.message != NULL;
    struct iovec room = channel->in_place ? channel->decoder.unfilled
                                          : (struct iovec){channel->read_buffer, READ_BUFFER_SIZE};
    if (MPI_Irecv(room.iov_base, (int)MIN(room.iov_len, LONGEST_PACKET), MPI_BYTE, rank, TAG,
                  MPI_COMM_WORLD, &mpi->receives[rank]) != MPI_SUCCESS)
        end_channel(mpi, rank, "MPI reports that its rank failed");
}

static void take_packet(struct mpi *mpi, int rank, size_t size) {
    struct channel *channel = &mpi->channels[rank];
    struct receiver *receiver = mpi->transport.receiver;
    struct decoder *decoder = &channel->decoder;
    rdd_bytes input = {channel->read_buffer, channel->in_place ? 0 : size};
    struct message *message =
        channel->in_place ? decoder_filled(decoder, size) : decoder_next(decoder, &input);
    for (; message; message = decoder_next(decoder, &input)) {
        if (channel->dropped || channel->gone)
            message_free(message);
        else
            receiver->on_message(receiver, peer_of(rank), message);
    }
    if (decoder->message && receiver->on_progress && !channel->dropped)
        receiver->on_progress(receiver, peer_of(rank));
    if (decoder->failed)
        end_channel(mpi, rank, "it sent a malformed message");
    else
        post_receive(mpi, rank);
}

static bool receive_some(struct mpi *mpi) {
    int count = 0;
    int result = MPI_Testsome(mpi->size, mpi->receives, &count, mpi->ready, mpi->statuses);
    for (int i = 0; i < count; i++) {
        int rank = mpi->ready[i];
        int size = 0;
        MPI_Get_count(&mpi->statuses[i], MPI_BYTE, &size);
        if (result != MPI_SUCCESS && mpi->statuses[i].MPI_ERROR != MPI_SUCCESS) {
            mpi->receives[rank] = MPI_REQUEST_NULL;
            end_channel(mpi, rank, "MPI reports that its rank failed");
        } else if (size == 0) {
            end_channel(mpi, rank, "it left the job");
        } else {
            take_packet(mpi, rank, (size_t)size);
        }
    }
    return count > 0;
}

/* ---- The network thread ---- */

static void wait_for_work(struct mpi *mpi, uint64_t now, uint64_t idle) {
    if (idle < EAGER_POLLING) {
        sched_yield();
        return;
    }
    mpi->asleep = true;
    eventfd_t ignored;
    if (!mpi->has_work && await_readable(mpi->wake, now + MIN(idle / 8, LONGEST_SLEEP)))
        eventfd_read(mpi->wake, &ignored);
    mpi->asleep = false;
}

uint32_t mpi_transport_unresponsive_executor(struct transport *transport) {
    struct mpi *mpi = mpi_of(transport);
    for (int rank = 1; rank < mpi->size; rank++)
        if (!mpi->channels[rank].gone) return (uint32_t)rank;
    return 0;
}

static bool has_finished(struct mpi *mpi) {
    struct channel *driver = &mpi->channels[0];
    if (mpi->rank == 0) return mpi_transport_unresponsive_executor(&mpi->transport) == 0;
    if (!driver->gone) return driver->sent_end && driver->completed == driver->posted;
    /* A driver that ended its stream first waits for this end too. If it died, the send fails. */
    if (!driver->sent_end) MPI_Send(NULL, 0, MPI_BYTE, 0, TAG, MPI_COMM_WORLD);
    return true;
}

static void mpi_run(struct transport *transport) {
    struct mpi *mpi = mpi_of(transport);
    struct receiver *receiver = transport->receiver;
    for (int rank = 0; rank < mpi->size; rank++) post_receive(mpi, rank);
    uint64_t last_traffic = clock_now();
    uint64_t next_tick = last_traffic + transport->tick;
    for (uint64_t deadline = NO_DEADLINE;;) {
        mpi->has_work = false;
        bool moved = send_some(mpi);
        moved |= receive_some(mpi);
        uint64_t now = clock_now();
        if (mpi->stop_asked) {
            deadline = MIN(deadline, now + STOP_TIMEOUT);
            if (has_finished(mpi) || now >= deadline) break;
        } else if (now >= next_tick && transport->tick && receiver->on_tick) {
            next_tick = now + transport->tick;
            receiver->on_tick(receiver);
        }
        if (moved)
            last_traffic = now;
        else
            wait_for_work(mpi, now, now - last_traffic);
    }
    for (int rank = 0; rank < mpi->size; rank++) {
        if (mpi->receives[rank] == MPI_REQUEST_NULL) continue;
        MPI_Cancel(&mpi->receives[rank]);
        MPI_Request_free(&mpi->receives[rank]);
    }
}

/* ---- The other operations ---- */

static void mpi_write(struct transport *transport, struct peer to, const struct iovec *pieces,
                      size_t count) {
    struct mpi *mpi = mpi_of(transport);
    struct channel *channel = channel_to(mpi, to);
    if (!channel || channel->dropped) return;
    pthread_mutex_lock(&channel->lock);
    if (!channel->closed) {
        backlog_add(&channel->backlog, pieces, count, 0);
        channel->backlog_size = channel->backlog.size;
    }
    pthread_mutex_unlock(&channel->lock);
    wake(mpi);
}

static size_t mpi_backlog(struct transport *transport, struct peer to) {
    struct channel *channel = channel_to(mpi_of(transport), to);
    return channel && !channel->dropped ? channel->backlog_size : 0;
}

static void mpi_add_peer(struct transport *transport, struct peer peer,
                         const struct address *address) {
    (void)transport, (void)peer, (void)address;
}

static void mpi_drop_peer(struct transport *transport, struct peer peer) {
    struct channel *channel = channel_to(mpi_of(transport), peer);
    if (channel) channel->dropped = true;
    wake(mpi_of(transport));
}

static void mpi_ask_to_stop(struct transport *transport) {
    mpi_of(transport)->stop_asked = true;
    wake(mpi_of(transport));
}

static void mpi_free(struct transport *transport) {
    struct mpi *mpi = mpi_of(transport);
    for (int rank = 0; rank < mpi->size; rank++) {
        backlog_clear(&mpi->channels[rank].backlog);
        decoder_fini(&mpi->channels[rank].decoder);
        pthread_mutex_destroy(&mpi->channels[rank].lock);
    }
    close(mpi->wake);
    free(mpi->channels);
    free(mpi->receives);
    free(mpi->ready);
    free(mpi->statuses);
    free(mpi);
}

struct transport *mpi_transport_new(void) {
    static const struct transport_operations operations = {.run = mpi_run,
                                                           .ask_to_stop = mpi_ask_to_stop,
                                                           .free = mpi_free,
                                                           .add_peer = mpi_add_peer,
                                                           .drop_peer = mpi_drop_peer,
                                                           .write = mpi_write,
                                                           .backlog = mpi_backlog};
    struct mpi *mpi = xcalloc(1, sizeof *mpi);
    mpi->transport.operations = &operations;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &mpi->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &mpi->size);
    size_t size = (size_t)mpi->size;
    mpi->channels = xcalloc(size, sizeof *mpi->channels);
    mpi->receives = xcalloc(size, sizeof(MPI_Request));
    mpi->ready = xcalloc(size, sizeof *mpi->ready);
    mpi->statuses = xcalloc(size, sizeof *mpi->statuses);
    for (size_t rank = 0; rank < size; rank++) {
        mpi->receives[rank] = MPI_REQUEST_NULL;
        pthread_mutex_init(&mpi->channels[rank].lock, NULL);
    }
    mpi->wake = wakeup_new();
    return &mpi->transport;
}
