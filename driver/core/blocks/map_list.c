#include "driver/core/blocks/map_list.h"

#include "driver/core/outbox.h"

/* A shorter list costs the driver less than the referral would cost the executors. */
enum { LEAST_MAPS_TO_REFER = 1024 };
/* The driver, and each executor that has the list, pass it to this many others. */
enum { FAN_OUT = 16 };

struct map_list {
    sequence_number version;
    ARRAY(struct peer) callers; /* in the order in which they asked */
    struct peer holders[];      /* by map */
};

void map_list_free(struct rdd_state *shuffle) {
    if (shuffle->map_list) array_fini(&shuffle->map_list->callers);
    free(shuffle->map_list);
    shuffle->map_list = NULL;
}

void map_list_invalidate(struct core *core, struct rdd_state *shuffle) {
    core->map_epoch += shuffle->map_list != NULL;
    map_list_free(shuffle);
}

static struct map_list *map_list_new(struct core *core, const struct rdd_state *shuffle) {
    uint32_t maps = shuffle->node->partitions;
    struct map_list *list = xcalloc(1, sizeof *list + maps * sizeof *list->holders);
    list->version = core_next_sequence(core);
    for (uint32_t i = 0; i < maps; i++)
        list->holders[i] =
            membership_executor(core, shuffle->blocks[i].copies[0].at.executor)->peer;
    return list;
}

/* The executor that the caller should ask, or DRIVER. */
static struct peer choose_source(const struct core *core, struct map_list *list,
                                 struct peer caller) {
    size_t position = list->callers.count;
    array_push(&list->callers, caller);
    if (position < FAN_OUT) return DRIVER;
    const struct executor_state *source =
        membership_find(core, list->callers.items[position / FAN_OUT - 1]);
    return source && executor_is_usable(source) && !peer_equal(source->peer, caller) ? source->peer
                                                                                     : DRIVER;
}

void map_list_answer(struct core *core, struct peer caller, const struct message *call) {
    struct rdd_state *shuffle = lineage_find(core, call->locate_maps.node);
    if (!shuffle || !has_all_blocks(shuffle)) {
        outbox_reply(core, caller, call, (struct message){.status = REPLY_MISSING});
        return;
    }
    if (!shuffle->map_list) shuffle->map_list = map_list_new(core, shuffle);
    uint32_t maps = shuffle->node->partitions;
    struct message reply = {.map_source = {.version = shuffle->map_list->version}};
    if (maps >= LEAST_MAPS_TO_REFER && !call->locate_maps.refuses_referral)
        reply.map_source.peer = choose_source(core, shuffle->map_list, caller);
    if (peer_equal(reply.map_source.peer, DRIVER))
        reply.payload = peers_payload(shuffle->map_list->holders, maps);
    outbox_reply(core, caller, call, reply);
}
