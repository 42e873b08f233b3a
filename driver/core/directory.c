/* The block directory: which executors hold each persisted partition and each map output. */
#include "driver/core/parts.h"

struct block_entry *directory_entry(const struct core *core, struct block_id block) {
    struct dataset *dataset = lineage_find(core, block.node);
    if (!dataset || !dataset->blocks || block.partition >= dataset->node->partitions) return NULL;
    return &dataset->blocks[block.partition];
}

void directory_open(struct dataset *dataset) {
    dataset->blocks = xcalloc(dataset->node->partitions, sizeof *dataset->blocks);
    if (dataset->node->epoch && !dataset->counted_epochs)
        dataset->counted_epochs =
            xcalloc(dataset->node->partitions, sizeof *dataset->counted_epochs);
}

void directory_close(struct dataset *dataset) {
    for (uint32_t i = 0; dataset->blocks && i < dataset->node->partitions; i++) {
        free(dataset->blocks[i].copies);
        digests_forget(&dataset->blocks[i]);
    }
    free(dataset->blocks);
    free(dataset->map_holders);
    dataset->blocks = NULL;
    dataset->map_holders = NULL;
    dataset->stored = dataset->replicated = 0;
}

/* ---- Copies ---- */

static struct copy *find_copy(const struct block_entry *entry, uint32_t executor) {
    for (uint32_t i = 0; i < entry->copy_count; i++)
        if (entry->copies[i].at.executor == executor) return &entry->copies[i];
    return NULL;
}

static struct copy *add_copy(struct dataset *dataset, struct block_entry *entry) {
    entry->copies = xrealloc(entry->copies, ++entry->copy_count * sizeof *entry->copies);
    dataset->stored += entry->copy_count == 1;
    dataset->replicated += entry->copy_count == dataset_wanted_copies(dataset);
    return &entry->copies[entry->copy_count - 1];
}

static void remove_copy(struct core *core, struct dataset *dataset, uint32_t partition,
                        struct copy *copy) {
    struct block_entry *entry = &dataset->blocks[partition];
    dataset->stored -= entry->copy_count == 1;
    dataset->replicated -= entry->copy_count == dataset_wanted_copies(dataset);
    *copy = entry->copies[--entry->copy_count];
    free(dataset->map_holders);
    dataset->map_holders = NULL;
    struct slot *map = dataset->stage ? &dataset->stage->slots[partition] : NULL;
    if (map && map->state == SLOT_DONE && entry->copy_count == 0) stages_reopen_slot(core, map);
}

static void log_change(struct core *core, struct block_id block, rdd_copy copy,
                       const char *change) {
    LOG_NOTE(core, .kind = NOTE_BLOCK, .block = block, .copy = copy, .text = change,
             .count = directory_entry(core, block)->copy_count);
}

static void discard_copy(struct core *core, struct dataset *dataset, uint32_t partition,
                         struct copy *copy) {
    rdd_copy gone = {.executor = copy->at.executor};
    remove_copy(core, dataset, partition, copy);
    log_change(core, (struct block_id){dataset->node->id, partition}, gone, "dropped");
}

void directory_forget_copies(struct core *core, struct dataset *dataset, uint32_t partition) {
    struct block_entry *entry = &dataset->blocks[partition];
    while (entry->copy_count) discard_copy(core, dataset, partition, entry->copies);
}

void directory_doubt(struct core *core, struct block_id missing, const struct member *holder,
                     moment launched) {
    struct dataset *dataset = lineage_find(core, missing.node);
    if (!dataset || !dataset->blocks) return;
    bool all = missing.partition == ALL_PARTITIONS;
    uint32_t end = dataset->node->partitions;
    if (!all) end = MIN(end, missing.partition + 1);
    for (uint32_t i = all ? 0 : missing.partition; i < end; i++) {
        struct copy *copy = find_copy(&dataset->blocks[i], holder->peer.executor);
        /* A newer copy already replaces the one that the task missed. */
        if (!copy || copy->since > launched) continue;
        discard_copy(core, dataset, i, copy);
        outbox_send_drop(core, holder->peer, (struct block_id){missing.node, i});
    }
}

static uint32_t evacuate_dataset(struct core *core, struct dataset *dataset,
                                 const struct member *member) {
    uint32_t held = 0;
    for (uint32_t i = 0; dataset->stored && i < dataset->node->partitions; i++) {
        struct copy *copy = find_copy(&dataset->blocks[i], member->peer.executor);
        if (copy || dataset->blocks[i].unannounced)
            repair_request(core, (struct block_id){dataset->node->id, i});
        if (!copy) continue;
        if (member->state == MEMBER_UP)
            discard_copy(core, dataset, i, copy);
        else
            remove_copy(core, dataset, i, copy);
        held++;
    }
    if (held && member->state == MEMBER_UP)
        outbox_send_drop(core, member->peer, (struct block_id){dataset->node->id, ALL_PARTITIONS});
    return held;
}

void directory_evacuate(struct core *core, const struct member *member, struct note *note) {
    core->unsettled_until = core->watched + core->config.heartbeat_timeout;
    map_each (entry, &core->datasets) {
        uint32_t held = evacuate_dataset(core, entry->value, member);
        *(dataset_is_shuffle(entry->value) ? &note->held.map_outputs : &note->held.blocks) += held;
    }
    /* It may have held replicas that it had yet to report. */
    array_each (promise, &core->promises) repair_request(core, promise->block);
    stages_review_all(core);
}

/* ---- Reports ---- */

static bool is_held(const struct block_report *report) {
    return report->memory_bytes || report->off_heap_bytes || report->disk_bytes;
}

static bool brings_version(const struct block_report *report) {
    return report->event == BLOCK_COMPUTED || report->event == BLOCK_COPIED;
}

static void log_shortfall(struct core *core, struct block_id block, uint32_t copies) {
    LOG_NOTE(core, .kind = NOTE_SHORTFALL, .block = block, .count = copies,
             .wanted = dataset_wanted_copies(lineage_find(core, block.node)));
}

static void note_shortfall(struct core *core, struct dataset *dataset, struct block_id block,
                           uint32_t copies) {
    uint32_t wanted = dataset_wanted_copies(dataset);
    log_shortfall(core, block, copies);
    if (dataset->warned || core->watched < core->unsettled_until) return;
    dataset->warned = true;
    const char *cause =
        core->config.executor_count < wanted
            ? "the job has too few executors; start more with RDD_EXECUTORS or mpirun"
            : "no other executor could take one just then";
    outbox_warn(
        core, 0,
        outbox_text(core, "partition %u of %s has %u of the %u copies its level asks for: %s",
                    block.partition, node_describe(dataset->node).text, copies, wanted, cause));
}

static void check_replicas(struct core *core, struct dataset *dataset,
                           const struct block_report *report) {
    uint32_t made = report->copy_count + is_held(report);
    const struct block_entry *entry = &dataset->blocks[report->block.partition];
    uint32_t known = entry->copy_count;
    /* Copies from another computation would pass for the new ones, so then no count will do. */
    uint32_t expected = report->copy_count && entry->times_computed > 1 ? UINT32_MAX : made;
    if (known < expected)
        array_push(&core->promises, (struct promise){.block = report->block, .copies = expected});
    if (made == 0 || MAX(made, known) >= dataset_wanted_copies(dataset)) return;
    note_shortfall(core, dataset, report->block, MAX(made, known));
    repair_request(core, report->block);
}

bool directory_promises_kept(struct core *core) {
    while (core->promises.count) {
        struct promise promise = array_last(&core->promises);
        const struct block_entry *entry = directory_entry(core, promise.block);
        if (entry && entry->copy_count < promise.copies) return false;
        core->promises.count--;
    }
    return true;
}

void directory_break_promise(struct core *core, struct promise promise) {
    const struct block_entry *entry = directory_entry(core, promise.block);
    if (!entry || entry->copy_count == 0) return;
    uint32_t wanted = dataset_wanted_copies(lineage_find(core, promise.block.node));
    if (entry->copy_count >= MIN(promise.copies, wanted)) return;
    log_shortfall(core, promise.block, entry->copy_count);
}

static void record(struct core *core, struct dataset *dataset, uint32_t executor,
                   const struct block_report *report) {
    static const char *const changes[] = {[BLOCK_COMPUTED] = "computed",
                                          [BLOCK_COPIED] = "copied",
                                          [BLOCK_MOVED] = "moved",
                                          [BLOCK_CORRUPT] = "corrupt"};
    struct block_entry *entry = &dataset->blocks[report->block.partition];
    struct copy *copy = find_copy(entry, executor);
    /* This one has been dropped since, and its holder will find out. */
    if (!copy && !brings_version(report)) return;
    rdd_copy at = {executor, report->memory_bytes, report->off_heap_bytes, report->disk_bytes};
    if (is_held(report)) {
        if (!copy) copy = add_copy(dataset, entry);
        if (brings_version(report)) copy->since = core_moment(core);
        copy->at = at;
    } else if (copy) {
        remove_copy(core, dataset, report->block.partition, copy);
    }
    bool evicted = report->event == BLOCK_MOVED && !is_held(report);
    log_change(core, report->block, at, evicted ? "evicted" : changes[report->event]);
}

void directory_report(struct core *core, struct member *sender, const struct message *message) {
    const struct block_report *report = &message->block;
    struct dataset *dataset = lineage_find(core, report->block.node);
    struct block_entry *entry = dataset ? directory_entry(core, report->block) : NULL;
    if (dataset && report->epoch != dataset->node->epoch) {
        if (report->event == BLOCK_COMPUTED) digests_count_late(core, dataset, message);
        return;
    }
    if (entry && entry->purging) return;
    if (entry && brings_version(report) && !digests_admit(core, dataset, sender, message)) return;
    if (!entry || sender->benched) {
        if (is_held(report)) outbox_send_drop(core, sender->peer, report->block);
        return;
    }
    record(core, dataset, sender->peer.executor, report);
    entry->unannounced |= report->event == BLOCK_COPIED && entry->copy_count == 1;
    /* The holder of its other copy may have been lost before it could report. */
    bool doubtful = brings_version(report) && core->watched < core->unsettled_until;
    if (report->event == BLOCK_CORRUPT || doubtful) repair_request(core, report->block);
    if (report->event == BLOCK_CORRUPT && entry->repairing) repair_reconsider(core);
    if (report->event != BLOCK_COMPUTED) return;
    entry->unannounced = false;
    entry->times_computed++;
    check_replicas(core, dataset, report);
}

void directory_note_access(struct core *core, uint32_t executor,
                           const struct node_metrics *metrics) {
    struct block_entry *entry = directory_entry(core, metrics->block);
    if (!entry) return;
    entry->last_access = metrics->access;
    entry->last_executor = executor;
}

/* ---- Questions ---- */

void directory_locate_block(struct core *core, struct peer caller, const struct message *call) {
    const struct block_entry *entry = directory_entry(core, call->request.block);
    struct candidates holders = placement_holders(core, entry);
    const void *peers = arena_copy(&core->out.arena, holders.peers, sizeof holders.peers);
    outbox_reply(core, caller, call,
                 (struct reply){.count = holders.count, .token = entry ? entry->digest : 0}, peers);
}

void directory_locate_maps(struct core *core, struct peer caller, const struct message *call) {
    struct dataset *shuffle = lineage_find(core, call->request.block.node);
    if (!shuffle || !dataset_is_whole(shuffle)) {
        outbox_reply(core, caller, call, (struct reply){.status = REPLY_MISSING}, NULL);
        return;
    }
    uint32_t maps = shuffle->node->partitions;
    if (!shuffle->map_holders) {
        shuffle->map_holders = xcalloc(maps, sizeof *shuffle->map_holders);
        for (uint32_t i = 0; i < maps; i++)
            shuffle->map_holders[i] = core->members[shuffle->blocks[i].copies[0].at.executor].peer;
    }
    outbox_reply(core, caller, call, (struct reply){.count = maps}, shuffle->map_holders);
}

bool core_has_all_copies(const struct core *core, uint32_t node) {
    const struct dataset *dataset = lineage_find(core, node);
    return !dataset || dataset->replicated == dataset->stored;
}

static rdd_block describe_block(const struct block_entry *entry, rdd_copy *copies,
                                rdd_storage *totals) {
    for (uint32_t i = 0; i < entry->copy_count; i++) {
        copies[i] = entry->copies[i].at;
        totals->memory_bytes += copies[i].memory_bytes + copies[i].off_heap_bytes;
        totals->disk_bytes += copies[i].disk_bytes;
    }
    totals->times_computed += entry->times_computed;
    return (rdd_block){.copy_count = entry->copy_count,
                       .copies = copies,
                       .times_computed = entry->times_computed,
                       .last_access = entry->last_access,
                       .last_executor = entry->last_executor};
}

rdd_storage *core_storage(const struct core *core, uint32_t node) {
    const struct dataset *dataset = lineage_find(core, node);
    if (!dataset) return NULL;
    uint32_t partitions = dataset->node->partitions;
    uint32_t entries = dataset->blocks ? partitions : 0;
    size_t size = sizeof(rdd_storage) + partitions * sizeof(rdd_block);
    for (uint32_t i = 0; i < entries; i++) size += dataset->blocks[i].copy_count * sizeof(rdd_copy);
    rdd_storage *storage = xcalloc(1, size);
    rdd_block *blocks = (rdd_block *)(storage + 1);
    rdd_copy *copies = (rdd_copy *)(blocks + partitions);
    *storage = (rdd_storage){.level = dataset->node->level,
                             .partitions = partitions,
                             .blocks = blocks,
                             .cached_partitions = dataset->stored};
    for (uint32_t i = 0; i < entries; i++) {
        blocks[i] = describe_block(&dataset->blocks[i], copies, storage);
        copies += blocks[i].copy_count;
    }
    return storage;
}
