#include "record/calls/catalogue.h"

#include "support/words.h"
#include "trace/lookup.h"

#include <fnmatch.h>
#include <string.h>

struct catalogue_entry catalogue[CATALOGUE_SIZE];
static struct arena names;

/* For functions that no table lists. The first pattern that matches the user's name applies. */
static const struct {
    const char *pattern;
    enum call_treatment treatment;
} rules[] = {
    {"cuInit", CALL_IGNORED},
    {"cuGet*", CALL_IGNORED},
    {"cuDriverGet*", CALL_IGNORED},
    {"cuDeviceGet*", CALL_IGNORED},
    {"cuDevicePrimaryCtxGetState", CALL_IGNORED},
    {"cuThreadExchangeStreamCaptureMode", CALL_IGNORED},
    {"cuCtx*Current", CALL_IGNORED},
    {"cuCtxGetDevice", CALL_GETTER},
    {"cuCtxGetId", CALL_GETTER},
    {"cuCtxGetApiVersion", CALL_GETTER},
    {"cuStreamIsCapturing", CALL_GETTER},
    {"cuStreamGet*", CALL_GETTER},
    {"cuPointerGetAttribute*", CALL_GETTER},
    {"cuFunc?etAttribute", CALL_GETTER},
    {"cuKernel?etAttribute", CALL_GETTER},
    {"cuKernelGetFunction", CALL_GETTER},
    {"cuKernelGetName", CALL_GETTER},
    {"cuOccupancy*", CALL_GETTER},
    {"cuTensorMap*", CALL_GETTER},
    {"*AsyncNotification", CALL_PLAIN},
    {"cuGraph*Node*", CALL_PLAIN},
    {"*Launch*", CALL_UNRECOGNISED},
    {"cuMemcpy*", CALL_UNRECOGNISED},
    {"cuMemset*", CALL_UNRECOGNISED},
    {"*Async", CALL_UNRECOGNISED},
    {"cuStream*Value*", CALL_UNRECOGNISED},
    {"cuStreamBatch*", CALL_UNRECOGNISED},
};

const struct call *const call_tables[] = {
    launch_calls, copy_calls,  memory_calls,    ordering_calls,
    graph_calls,  image_calls, lifecycle_calls, NULL,
};

static const struct call *find_call(const char *name, size_t length)
{
    for (const struct call *const *table = call_tables; *table; table++) {
        for (const struct call *call = *table; call->name; call++) {
            if (strncmp(call->name, name, length) == 0 && !call->name[length])
                return call;
        }
    }
    return NULL;
}

static enum call_treatment apply_rules(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (fnmatch(rules[i].pattern, name, 0) == 0)
            return rules[i].treatment;
    }
    return CALL_PLAIN;
}

struct catalogue_entry catalogue_classify(const char *name)
{
    const char *stream_suffix = strstr(name, "_pt");
    const char *short_name = words_format(&names, "%.*s", (int)strcspn(name, "_"), name);
    struct catalogue_entry entry = {
        .call = find_call(name, stream_suffix ? (size_t)(stream_suffix - name) : strlen(name)),
        .name = short_name ? short_name : name,
        .per_thread = stream_suffix,
    };
    entry.treatment = entry.call ? CALL_TRACED : apply_rules(entry.name);
    if (entry.call) {
        entry.enqueues = trace_kind(entry.call->kind)->enqueued;
        entry.is_numbered = trace_kind(entry.call->kind)->numbered;
        entry.is_query = entry.call->flags & GTRACE_FLAG_QUERY;
    }
    return entry;
}

void catalogue_add(uint32_t callback_id, const char *name)
{
    catalogue[callback_id] = catalogue_classify(name);
}
