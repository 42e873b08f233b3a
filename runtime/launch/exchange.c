#include "runtime/launch/exchange.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/hex.h"
#include "runtime/base/system.h"

#include <lz4.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_PAUSE (50 * MILLISECOND)

/* A value is compressed, being mostly zeros, and published in pieces. A short piece is the last. */
enum { PIECE = MPI_MAX_PORT_NAME / 2 - 2 };

/* One daemon may serve many jobs, so a key includes the job's name. */
static struct exchange_key key_of(const struct exchange *exchange, int rank, size_t offset) {
    const char *job = getenv("PMIX_NAMESPACE");
    struct exchange_key key;
    snprintf(key.text, sizeof key.text, "rdd.%u.%d.%zu.%s", exchange->round, rank, offset,
             job ? job : "");
    return key;
}

struct exchange exchange_over(MPI_Comm communicator, bool by_names) {
    struct exchange exchange = {.communicator = communicator, .by_names = by_names};
    MPI_Comm_rank(communicator, &exchange.rank);
    MPI_Comm_size(communicator, &exchange.size);
    return exchange;
}

void exchange_fini(struct exchange *exchange) { array_fini(&exchange->published); }

static void check(bool succeeded) {
    if (succeeded) return;
    fputs("rdd: mpirun's name service failed during start-up\n", stderr);
    _exit(1);
}

/* Call this on receiving a value. Its sender has read all that this rank published before it, so
 * nothing of the handshake outlasts it but the last broadcast, which holds no secret. */
static void withdraw_published(struct exchange *exchange) {
    array_each (key, &exchange->published) MPI_Unpublish_name(key->text, MPI_INFO_NULL, "");
    exchange->published.count = 0;
}

static void publish(struct exchange *exchange, const void *data, size_t size) {
    int bound = LZ4_compressBound((int)size);
    char *packed = xmalloc((size_t)bound);
    size_t length = (size_t)LZ4_compress_default(data, packed, (int)size, bound);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "persistence", "app"); /* the daemon forgets the name when the job ends */
    for (size_t offset = 0; offset <= length; offset += PIECE) {
        char text[MPI_MAX_PORT_NAME] = "x"; /* so that it is never empty */
        hex_encode(packed + offset, MIN(length - offset, (size_t)PIECE), text + 1);
        array_push(&exchange->published, key_of(exchange, exchange->rank, offset));
        check(MPI_Publish_name(array_last(&exchange->published).text, info, text) == MPI_SUCCESS);
    }
    MPI_Info_free(&info);
    free(packed);
}

/* If a rank dies instead of publishing, mpirun ends the others. */
static void await_name(struct exchange_key key, char text[MPI_MAX_PORT_NAME]) {
    for (uint64_t pause = MILLISECOND / 4;; pause = MIN(pause + pause / 4, LONGEST_PAUSE)) {
        int result = MPI_Lookup_name(key.text, MPI_INFO_NULL, text);
        if (result == MPI_SUCCESS) return;
        check(result == MPI_ERR_NAME);
        poll_until(NULL, 0, clock_now() + pause);
    }
}

static void look_up(const struct exchange *exchange, int rank, void *data, size_t size) {
    char *packed = NULL;
    size_t length = 0;
    for (size_t piece = PIECE; piece == PIECE; length += piece) {
        char text[MPI_MAX_PORT_NAME] = "";
        await_name(key_of(exchange, rank, length), text);
        piece = strlen(text + 1) / 2;
        packed = xrealloc(packed, length + piece);
        hex_decode(text + 1, packed + length, piece);
    }
    check(LZ4_decompress_safe(packed, data, (int)length, (int)size) == (int)size);
    free(packed);
}

/* Open MPI 4 reports a missing name on the first of these, and Open MPI 5 on the second. */
static void begin_round(struct exchange *exchange) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    exchange->round++;
}

void exchange_gather(struct exchange *exchange, const void *mine, size_t size, void *all) {
    if (!exchange->by_names) {
        MPI_Gather(mine, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, 0, exchange->communicator);
        return;
    }
    begin_round(exchange);
    publish(exchange, mine, size);
    for (int rank = 0; exchange->rank == 0 && rank < exchange->size; rank++)
        look_up(exchange, rank, (char *)all + (size_t)rank * size, size);
    if (exchange->rank == 0) withdraw_published(exchange);
}

void exchange_broadcast(struct exchange *exchange, void *data, size_t size) {
    if (!exchange->by_names) {
        MPI_Bcast(data, (int)size, MPI_BYTE, 0, exchange->communicator);
        return;
    }
    begin_round(exchange);
    if (exchange->rank == 0) {
        publish(exchange, data, size);
    } else {
        look_up(exchange, 0, data, size);
        withdraw_published(exchange);
    }
}
