/* Memory as JSON: holders by line, a refused allocation, and one address's history. */
#include "report/json/parts.h"

#include "report/words/memory.h"
#include "report/words/names.h"
#include "trace/lookup.h"

static json_t *holders(struct json_source *source, const struct memory_holder *items, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct memory_holder *holder = &items[i];
        json_t *object = json_object();
        json_put(object, "bytes", json_count(holder->bytes));
        json_put(object, "count", json_count(holder->count));
        json_put(object, "bytes_at_peak", json_count(holder->bytes_at_peak));
        json_put(object, "growth_per_second", json_count(holder->growth_per_second));
        json_put(object, "memory", json_text(memory_name(holder->memory)));
        json_put(object, "device", holder->on_device ? json_count(holder->device) : json_null());
        json_put(object, "tensors", json_boolean(holder->of_tensors));
        json_put(object, "pool", json_text(pool_owner(holder->pool)));
        json_put(object, "cache", json_boolean(holder->is_cache));
        json_put_site(object, source, holder->site);
        json_array_append_new(list, object);
    }
    return list;
}

json_t *json_refusal(const struct summary *summary)
{
    const struct memory_refusal *refusal = &summary->refusal;
    if (!refusal->signature)
        return json_null();
    CLEANUP(json_source_deinit) struct json_source source = {.dictionary = &summary->dictionary};
    json_t *object = json_object();
    json_put(object, "bytes", json_count_or_null(refusal->bytes));
    json_put(object, "time", json_seconds(refusal->time_ns));
    json_put(object, "live_bytes", json_count(refusal->device_bytes));
    json_put_caller(object, &source, trace_signature(source.dictionary, refusal->signature));
    json_put(object, "holders", holders(&source, refusal->holders.items, refusal->holders.count));
    return object;
}

static json_t *step(struct json_source *source, uint32_t signature, uint64_t time_ns)
{
    json_t *object = json_object();
    json_put(object, "time", json_seconds(time_ns));
    json_put_caller(object, source, trace_signature(source->dictionary, signature));
    return object;
}

json_t *json_address_history(const struct summary *summary)
{
    CLEANUP(json_source_deinit) struct json_source source = {.dictionary = &summary->dictionary};
    json_t *history = json_array();
    array_for_each(block, &summary->history) {
        json_t *entry = json_object();
        json_put(entry, "address", json_address(block->address));
        json_put(entry, "bytes", json_count(block->size));
        json_put(entry, "allocated", step(&source, block->signature, block->time_ns));
        json_put(entry, "freed",
                 block->freed_by ? step(&source, block->freed_by, block->freed_ns) : json_null());
        json_array_append_new(history, entry);
    }
    json_t *object = json_object();
    json_put(object, "address", json_address(summary->address));
    json_put(object, "text", json_text(address_words(summary, &source.arena)));
    json_put(object, "history", history);
    json_put(object, "omitted", json_count(summary->history_omitted));
    return object;
}

static json_t *tensors(const struct tensor_memory *memory)
{
    if (!memory->peak_bytes)
        return json_null();
    json_t *object = json_object();
    json_put(object, "live_bytes", json_count(memory->bytes));
    json_put(object, "cached_bytes", json_count(memory->cached_bytes));
    json_put(object, "peak_bytes", json_count(memory->peak_bytes));
    json_put(object, "peak_time", json_seconds(memory->peak_ns));
    json_put(object, "growth_per_second", json_count(memory->growth_per_second));
    return object;
}

json_t *json_memory(const struct summary *summary, const struct trace_status *status, size_t most)
{
    CLEANUP(json_source_deinit) struct json_source source = {.dictionary = &summary->dictionary};
    json_t *timeline = json_array();
    array_for_each(point, &summary->timeline)
        json_array_append_new(timeline, json_pack("{so so}", "time", json_seconds(point->time_ns),
                                                  "bytes", json_count(point->device_bytes)));
    struct memory_point peak = memory_peak(summary, status);
    size_t count = summary->holders.count;
    json_t *object = json_pack("{si}", "schema", JSON_SCHEMA);
    json_put(object, "peak_bytes", json_count(peak.device_bytes));
    json_put(object, "peak_time", json_seconds(peak.time_ns));
    json_put(object, "live_bytes", json_count(summary->device_bytes));
    json_put(object, "host_bytes", json_count(summary->host_bytes));
    json_put(object, "growth_per_second", json_count(summary->growth_per_second));
    json_put(object, "tensors", tensors(&summary->tensors));
    json_put(object, "holders",
             holders(&source, summary->holders.items, count < most ? count : most));
    json_put(object, "refusal", json_refusal(summary));
    json_put(object, "timeline", timeline);
    return object;
}
