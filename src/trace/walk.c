#include "trace/walk.h"

#include "trace/codec.h"

#include <stdio.h>
#include <string.h>

struct block_walk walk_from(struct trace_file *file, uint64_t offset)
{
    return (struct block_walk){
        .file = file,
        .block = {.offset = offset, .end = offset, .budget = source_budget(&file->source)},
    };
}

void walk_deinit(struct block_walk *walk)
{
    block_deinit(&walk->block);
}

static void count_damage(struct block_walk *walk, const struct trace_block *damaged, uint64_t end,
                         const char *cause)
{
    struct trace_file *file = walk->file;
    struct trace_condition *condition = &file->condition;
    walk->met_damage = true;
    walk->met_lost_incident |= damaged->header.kind == GTRACE_BLOCK_INCIDENT;
    if (map_get(&file->damage_ends, end))
        return;
    map_put(&file->damage_ends, end, true);
    if (!condition->damaged_places || damaged->offset < condition->first_damage_offset) {
        condition->first_damage_offset = damaged->offset;
        snprintf(condition->first_damage, sizeof(condition->first_damage), "%s", cause);
    }
    if (damaged->offset > file->last_damage_offset)
        file->last_damage_offset = damaged->offset;
    condition->damaged_places++;
    condition->damaged_bytes += end - damaged->offset;
}

/* A block that runs past the end of the file is cut off only if nothing intact follows it. */
static bool pass_damage(struct block_walk *walk)
{
    struct trace_block damaged = walk->block;
    bool found = source_resynchronize(&walk->file->source, &walk->block);
    if (!found && damaged.state == BLOCK_CUT_OFF)
        walk->file->condition.cut_off = true;
    else
        count_damage(walk, &damaged, walk->block.offset, damaged.problem);
    return found;
}

bool walk_next(struct block_walk *walk)
{
    struct source *source = &walk->file->source;
    struct trace_block *block = &walk->block;
    while (block->end < source->size) {
        if (!source_read(source, block->end, block) && !pass_damage(walk))
            return false;
        if (block->header.kind == GTRACE_BLOCK_PROCESS && block->offset) {
            count_damage(walk, block, block->end, "another trace begins here");
        } else if (block->header.kind) {
            return true;
        }
    }
    return false;
}

void walk_reject(struct block_walk *walk, const struct cursor *payload)
{
    char cause[sizeof(walk->file->condition.first_damage)];
    snprintf(cause, sizeof(cause), "%s, at byte %zu of the block", payload->error,
             payload->error_offset);
    count_damage(walk, &walk->block, walk->block.end, cause);
}

bool walk_decode(struct block_walk *walk, const struct schema *schema, void *record,
                 struct arena *arena)
{
    struct cursor payload = block_payload(&walk->block);
    record_decode(schema, memset(record, 0, schema->size), &payload, arena);
    if (payload.error) {
        walk_reject(walk, &payload);
        memset(record, 0, schema->size);
    }
    return !payload.error;
}

static enum trace_role role_of_block(struct block_walk *walk)
{
    struct trace_batch batch;
    struct trace_incident incident;
    uint32_t kind = walk->block.header.kind;
    if (kind == GTRACE_BLOCK_BATCH && walk_decode(walk, &batch_head_schema, &batch, NULL))
        return trace_batch_role(&batch);
    if (kind == GTRACE_BLOCK_INCIDENT &&
        walk_decode(walk, &incident_head_schema, &incident, NULL)) {
        walk->met_lost_incident = false;
        return trace_incident_role(&incident);
    }
    return TRACE_ROLE_OTHER;
}

void walk_index(struct block_walk *walk, struct trace_index *index)
{
    while (walk_next(walk))
        trace_index_note(index, role_of_block(walk), walk->block.offset);
}
