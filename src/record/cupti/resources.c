#include "record/cupti/resources.h"

#include "record/calls/compile.h"
#include "record/calls/dispatch.h"
#include "record/calls/lifecycle.h"
#include "record/cuda/cubin.h"
#include "record/host/observer.h"
#include "record/state/communicators.h"
#include "record/state/graph/origins.h"
#include "record/state/kernel.h"
#include "record/state/tensors.h"
#include "record/state/thread.h"
#include "support/clock.h"

/* Also at creation: a call between a reset and the next use makes a record of the dead context. */
static void context_ending(const CUpti_ResourceData *data)
{
    lifecycle_end_context(context_find(data->context));
}

static void module_loaded(const CUpti_ResourceData *data)
{
    const CUpti_ModuleResourceData *module = data->resourceDescriptor;
    if (!module)
        return;
    cubin_loaded(module->moduleId + 1, module->pCubin, module->cubinSize);
    if (this_thread.thread)
        this_thread.thread->call.loaded_code = module->moduleId + 1;
}

static void module_unloading(const CUpti_ResourceData *data)
{
    const CUpti_ModuleResourceData *module = data->resourceDescriptor;
    if (module)
        cubin_unloaded(module->moduleId + 1);
    kernel_forget_functions();
}

/* The nodes that the driver makes for an executable graph are known only to the profile. */
static void note_node(const CUpti_GraphData *graph, struct node_origin origin)
{
    if (origin.site)
        OBSERVER_CALL(node_created, graph->node, origin.site);
    if (compile_is_open())
        compile_note_copy(graph->graph, graph->node, origin.site);
    else
        origin_set(graph->node, origin);
    site_release(origin.site);
}

static void node_created(const CUpti_ResourceData *data)
{
    const CUpti_GraphData *graph = data->resourceDescriptor;
    if (!compile_is_open())
        note_node(graph, (struct node_origin){dispatch_node_created(), clock_now(),
                                              tensors_capture_began_ns()});
}

static void node_cloned(const CUpti_ResourceData *data)
{
    const CUpti_GraphData *graph = data->resourceDescriptor;
    note_node(graph, origin_get(graph->originalNode));
}

static void node_ending(const CUpti_ResourceData *data)
{
    const CUpti_GraphData *graph = data->resourceDescriptor;
    compile_forget_copy(graph->node);
    origin_forget(graph->node);
}

static void graph_ending(const CUpti_ResourceData *data)
{
    const CUpti_GraphData *graph = data->resourceDescriptor;
    origin_set_child(graph->graph, false);
    communicators_drop(graph->graph);
}

static void (*const handlers[])(const CUpti_ResourceData *data) = {
    [CUPTI_CBID_RESOURCE_CONTEXT_CREATED] = context_ending,
    [CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING] = context_ending,
    [CUPTI_CBID_RESOURCE_MODULE_LOADED] = module_loaded,
    [CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING] = module_unloading,
    [CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING] = graph_ending,
    [CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED] = node_created,
    [CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED] = node_cloned,
    [CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING] = node_ending,
};

bool resources_wants(uint32_t callback_id)
{
    return callback_id < COUNT_OF(handlers) && handlers[callback_id];
}

void resources_dispatch(uint32_t callback_id, const CUpti_ResourceData *data)
{
    if (resources_wants(callback_id))
        handlers[callback_id](data);
}
