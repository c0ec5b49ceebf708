/* Frames, sites and calls as JSON. */
#include "report/json/parts.h"

#include "analyze/common/frames.h"
#include "analyze/common/operators.h"
#include "report/words/names.h"
#include "support/demangle.h"
#include "trace/lookup.h"

void json_source_deinit(struct json_source *source)
{
    map_for_each(entry, &source->sites)
        json_decref(entry->pointer);
    map_deinit(&source->sites);
    arena_deinit(&source->arena);
}

json_t *json_count_or_null(uint64_t count)
{
    return count ? json_count(count) : json_null();
}

json_t *json_texts(const trace_strings *texts)
{
    json_t *list = json_array();
    array_for_each(text, texts)
        json_array_append_new(list, json_text(*text));
    return list;
}

/* The fields that schema 1 promises are strings even when nothing is known. */
static json_t *text_or_empty(const char *text)
{
    return json_text(text ? text : "");
}

static json_t *python_frame(struct json_source *source, const struct trace_frame *frame)
{
    json_t *object = json_object();
    json_put(object, "file", text_or_empty(frame->file));
    json_put(object, "line", json_count(frame->line));
    json_put(object, "function", text_or_empty(frame->function));
    json_put(object, "cell", json_text(frame_notebook_cell(frame, &source->arena)));
    return object;
}

static json_t *native_frame(struct json_source *source, const struct trace_frame *frame)
{
    json_t *object = json_object();
    json_put(object, "module",
             text_or_empty(trace_module(source->dictionary, frame->module)->path));
    json_put(object, "function", text_or_empty(name_demangle(&source->arena, frame->function)));
    json_put(object, "file", json_text(frame->file));
    json_put(object, "line", json_count_or_null(frame->line));
    json_put(object, "address", json_address(frame->address));
    return object;
}

static json_t *frames(struct json_source *source, const trace_ids *ids,
                      json_t *(*describe)(struct json_source *, const struct trace_frame *))
{
    json_t *list = json_array();
    array_for_each(id, ids) {
        const struct trace_frame *frame = trace_frame(source->dictionary, *id);
        json_t *object = describe(source, frame);
        json_put(object, "source", json_text(frame->source));
        json_put(object, "user", json_boolean(frame_is_users(source->dictionary, frame)));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *describe_site(struct json_source *source, uint32_t id)
{
    const struct trace_dictionary *dictionary = source->dictionary;
    const struct trace_site *site = trace_site(dictionary, id);
    json_t *object = json_object();
    json_put(object, "location", json_text(site_location(dictionary, id, &source->arena)));
    const struct trace_frame *user = site_user_frame(dictionary, id);
    json_put(object, "user_location",
             json_text(user ? frame_location(dictionary, user, &source->arena) : NULL));
    uint32_t forward = site_forward(dictionary, id);
    json_put(object, "forward", forward ? describe_site(source, forward) : json_null());
    struct site_sources sources = site_compiled_from(dictionary, id);
    json_t *compiled_from = json_array();
    for (size_t i = 0; i < sources.count; i++)
        json_array_append_new(compiled_from, describe_site(source, sources.sites[i]));
    json_put(object, "compiled_from", compiled_from);
    json_put(object, "compiled_operators", json_text(site->operators));
    json_put(object, "operator", json_text(site_operator(dictionary, id, &source->arena)));
    json_put(object, "autograd_node",
             json_text(site_autograd_node(dictionary, id, &source->arena)));
    json_put(object, "borrowed", json_boolean(site->lender_tid));
    json_put(object, "borrowed_from",
             site->lender_tid ? json_pack("{sI sI}", "thread", (json_int_t)site->lender_tid,
                                          "waiting_threads", (json_int_t)site->lender_count)
                              : json_null());
    json_put(object, "python", frames(source, &site->python, python_frame));
    json_put(object, "native", frames(source, &site->native, native_frame));
    return object;
}

void json_put_site(json_t *object, struct json_source *source, uint32_t site)
{
    json_t *members = map_get_pointer(&source->sites, site);
    bool kept = members != NULL;
    if (!members) {
        members = describe_site(source, site);
        kept = members && map_put_pointer(&source->sites, site, members);
    }
    json_object_update(object, members);
    if (!kept)
        json_decref(members);
}

json_t *json_dimensions(const uint32_t size[3])
{
    return json_pack("[III]", (json_int_t)size[0], (json_int_t)size[1], (json_int_t)size[2]);
}

void json_put_work(json_t *object, struct json_source *source,
                   const struct trace_signature *signature)
{
    const char *symbol = trace_kernel(source->dictionary, signature->kernel)->name;
    json_put(object, "kernel", json_text(name_demangle(&source->arena, symbol)));
    json_put(object, "kind", json_text(trace_kind(signature->kind)->name));
    if (!signature->kernel)
        return;
    json_put(object, "short_name", json_text(name_short_kernel(&source->arena, symbol)));
    json_put(object, "symbol", json_text(symbol));
    json_put(object, "grid", json_dimensions(signature->grid));
    json_put(object, "block", json_dimensions(signature->block));
    json_put(object, "shared_bytes", json_count(signature->shared_bytes));
}

void json_put_caller(json_t *object, struct json_source *source,
                     const struct trace_signature *signature)
{
    const struct trace_thread *thread = trace_thread(source->dictionary, signature->thread);
    uint32_t stream = trace_stream(source->dictionary, signature->stream)->number;
    json_put(object, "call", json_text(signature->call));
    json_put(object, "thread", json_count(thread->tid));
    json_put(object, "thread_name", json_text(thread->name));
    json_put(object, "stream", signature->stream ? json_count(stream) : json_null());
    json_put(object, "device", signature->context ? json_count(signature->device) : json_null());
    if (signature->memory)
        json_put(object, "memory", json_text(memory_name(signature->memory)));
    json_put_site(object, source, signature->site);
}

void json_put_call(json_t *object, struct json_source *source, uint32_t signature)
{
    json_put_work(object, source, trace_signature(source->dictionary, signature));
    json_put_caller(object, source, trace_signature(source->dictionary, signature));
}

void json_put_values(json_t *object, uint32_t kind, const uint64_t *values)
{
    const struct trace_kind *info = trace_kind(kind);
    for (uint32_t i = 0; i < info->value_count; i++) {
        const char *name = info->value_names[i];
        json_put(object, name,
                 value_is_address(name) ? json_address(values[i]) : json_count(values[i]));
    }
}
