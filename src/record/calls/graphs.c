/* Calls that capture, compile, update and replay graphs. */
#include "record/calls/call.h"
#include "record/calls/capture.h"
#include "record/calls/compile.h"
#include "record/state/communicators.h"
#include "record/state/graph/exec.h"
#include "record/state/graph/origins.h"
#include "record/state/unrecognised.h"

#include <string.h>

/* The rows below put handles in the values, so that one hook serves every version of a call. */
static void *handle_in(const struct call_frame *frame, size_t index)
{
    return (void *)(uintptr_t)frame->values[index];
}

static void begin_capture(struct call_frame *frame)
{
    (void)frame;
    capture_note(true);
}

/* It is the first parameter of each of these calls. */
static CUstream captured_stream(const struct call_frame *frame)
{
    return *(const CUstream *)frame->parameters;
}

static void began_capture(struct call_frame *frame)
{
    if (frame->succeeded)
        capture_set_origin(captured_stream(frame), frame->record->signature);
    else
        capture_note(false);
}

static void ended_capture(struct call_frame *frame)
{
    CUresult result = frame->data->result;
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
        result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED) {
        CUgraph *graph = ((const cuStreamEndCapture_params *)frame->parameters)->phGraph;
        communicators_copy(frame->context, frame->succeeded && graph ? *graph : NULL);
        communicators_drop(frame->context);
        capture_set_origin(captured_stream(frame), NULL);
        capture_note(false);
    }
}

/* A graphics API runs the captured work later, where no callback shows it. */
static void began_graphics_capture(struct call_frame *frame)
{
    if (frame->succeeded) {
        capture_note_graphics(true);
        unrecognised_note_for_good(frame->shape.call);
    }
}

static void ended_graphics_capture(struct call_frame *frame)
{
    if (frame->succeeded)
        capture_note_graphics(false);
}

static void begin_replay(struct call_frame *frame)
{
    const cuGraphLaunch_params *launch = frame->parameters;
    frame->graph =
        graph_exec_begin_replay(launch->hGraph, &frame->launch.graph, &frame->launch.replay);
}

static void end_replay(struct call_frame *frame)
{
    const cuGraphLaunch_params *launch = frame->parameters;
    if (frame->succeeded && !(frame->shape.flags & GTRACE_FLAG_CAPTURED)) {
        graph_exec_count_replay(launch->hGraph);
        communicators_count(launch->hGraph, frame->shape.tid, frame->entered_ns);
    }
}

/* Values: where the result goes, the graph, the flags. */
static void begin_instantiate(struct call_frame *frame)
{
    compile_begin_instantiate(handle_in(frame, 1), frame->values[2], frame->context);
}

static void end_instantiate(struct call_frame *frame)
{
    CUgraphExec executable = frame->succeeded ? *(CUgraphExec *)handle_in(frame, 0) : NULL;
    compile_end(executable);
    communicators_copy(handle_in(frame, 1), executable);
}

static void end_instantiate_with_log(struct call_frame *frame)
{
    if (!frame->succeeded)
        compile_translate_node(
            ((const cuGraphInstantiate_v2_params *)frame->parameters)->phErrorNode);
    end_instantiate(frame);
}

static CUDA_GRAPH_INSTANTIATE_PARAMS *instantiate_options(const struct call_frame *frame)
{
    return ((const cuGraphInstantiateWithParams_params *)frame->parameters)->instantiateParams;
}

static void begin_instantiate_with_options(struct call_frame *frame)
{
    const CUDA_GRAPH_INSTANTIATE_PARAMS *options = instantiate_options(frame);
    frame->values[2] = options ? options->flags : 0;
    begin_instantiate(frame);
}

static void end_instantiate_with_options(struct call_frame *frame)
{
    if (!frame->succeeded && instantiate_options(frame))
        compile_translate_node(&instantiate_options(frame)->hErrNode_out);
    end_instantiate(frame);
}

/* Values, from here on: the executable graph, a node of it, what the call is given. */
static void begin_update(struct call_frame *frame)
{
    compile_begin_update(handle_in(frame, 0), handle_in(frame, 1), handle_in(frame, 2));
}

static void end_update(struct call_frame *frame)
{
    compile_end(frame->succeeded ? handle_in(frame, 0) : NULL);
    if (frame->succeeded && !handle_in(frame, 1)) {
        communicators_drop(handle_in(frame, 0));
        communicators_copy(handle_in(frame, 2), handle_in(frame, 0));
    }
}

static void end_update_with_node(struct call_frame *frame)
{
    if (!frame->succeeded)
        compile_translate_node(
            ((const cuGraphExecUpdate_params *)frame->parameters)->hErrorNode_out);
    end_update(frame);
}

static void end_update_with_result(struct call_frame *frame)
{
    CUgraphExecUpdateResultInfo *result =
        ((const cuGraphExecUpdate_v2_params *)frame->parameters)->resultInfo;
    if (!frame->succeeded && result) {
        compile_translate_node(&result->errorNode);
        compile_translate_node(&result->errorFromNode);
    }
    end_update(frame);
}

typedef struct graph_work *node_change(const struct graph_work *work, const void *given);

static void change_node(struct call_frame *frame, node_change *change, const void *given)
{
    size_t index;
    if (!frame->succeeded ||
        !graph_exec_find_node(handle_in(frame, 0), handle_in(frame, 1), &index))
        return;
    struct graph_work *work = graph_exec_work(handle_in(frame, 0), index);
    if (work)
        graph_exec_set_work(handle_in(frame, 0), index, change(work, given));
    graph_work_release(work);
}

static struct graph_work *with_kernel(const struct graph_work *work, const void *given)
{
    return graph_work_with_kernel(work, given);
}

static struct graph_work *with_old_kernel(const struct graph_work *work, const void *given)
{
    CUDA_KERNEL_NODE_PARAMS parameters = {0};
    memcpy(&parameters, given, sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
    return graph_work_with_kernel(work, &parameters);
}

static struct graph_work *with_copy(const struct graph_work *work, const void *given)
{
    return graph_work_with_copy(work, given);
}

static struct graph_work *with_memset(const struct graph_work *work, const void *given)
{
    return graph_work_with_memset(work, given);
}

static struct graph_work *with_enabled(const struct graph_work *work, const void *given)
{
    return graph_work_with_disabled(work, !*(const unsigned *)given);
}

static void set_kernel(struct call_frame *frame)
{
    change_node(frame, with_kernel, handle_in(frame, 2));
}

static void set_old_kernel(struct call_frame *frame)
{
    change_node(frame, with_old_kernel, handle_in(frame, 2));
}

static void set_copy(struct call_frame *frame)
{
    change_node(frame, with_copy, handle_in(frame, 2));
}

static void set_memset(struct call_frame *frame)
{
    change_node(frame, with_memset, handle_in(frame, 2));
}

static void set_enabled(struct call_frame *frame)
{
    change_node(frame, with_enabled,
                &((const cuGraphNodeSetEnabled_params *)frame->parameters)->isEnabled);
}

static void begin_set_any(struct call_frame *frame)
{
    const CUgraphNodeParams *node = handle_in(frame, 2);
    if (node && node->type == CU_GRAPH_NODE_TYPE_GRAPH)
        compile_begin_update(handle_in(frame, 0), handle_in(frame, 1), node->graph.graph);
}

/* The newer parameter structs start with the fields of the older ones. */
static void end_set_any(struct call_frame *frame)
{
    const CUgraphNodeParams *node = handle_in(frame, 2);
    if (compile_is_open())
        end_update(frame);
    else if (node && node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        change_node(frame, with_kernel, &node->kernel);
    else if (node && node->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        change_node(frame, with_copy, &node->memcpy.copyParams);
    else if (node && node->type == CU_GRAPH_NODE_TYPE_MEMSET)
        change_node(frame, with_memset, &node->memset);
}

/* Values: the child graph. */
static void add_child(struct call_frame *frame)
{
    if (frame->succeeded)
        origin_set_child(handle_in(frame, 0), true);
}

/* Values: the node's parameters. */
static void add_node(struct call_frame *frame)
{
    const CUgraphNodeParams *node = handle_in(frame, 0);
    if (frame->succeeded && node->type == CU_GRAPH_NODE_TYPE_GRAPH)
        origin_set_child(node->graph.graph, true);
}

static void got_child(struct call_frame *frame)
{
    const cuGraphChildGraphNodeGetGraph_params *get = frame->parameters;
    if (frame->succeeded)
        origin_set_child(*get->phGraph, true);
}

/* At the entry, while no other thread can be given the same handle. */
static void destroy_exec(struct call_frame *frame)
{
    graph_exec_remove(handle_in(frame, 0));
    communicators_drop(handle_in(frame, 0));
}

#define BEGIN_CAPTURE(function)                                                                    \
    CALL(function, CALL, .before = begin_capture, .after = began_capture)
#define INSTANTIATE(function, flags_at, begin, end)                                                \
    CALL(function, CALL, .value_at = {AT(function, phGraphExec), AT(function, hGraph), flags_at},  \
         .before = begin, .after = end)
#define ADD_NODE(function)                                                                         \
    CALL(function, CALL, .value_at = {AT(function, nodeParams)}, .after = add_node)
#define UPDATE(function, end)                                                                      \
    CALL(function, CALL, .value_at = {AT(function, hGraphExec), 0, AT(function, hGraph)},          \
         .before = begin_update, .after = end)
#define SET_NODE(function, given_at, begin, end)                                                   \
    CALL(function, CALL, .value_at = {AT(function, hGraphExec), AT(function, hNode), given_at},    \
         .before = begin, .after = end)
#define SET_NODE_FROM(function, given, begin, end)                                                 \
    SET_NODE(function, AT(function, given), begin, end)

const struct call graph_calls[] = {
    BEGIN_CAPTURE(StreamBeginCapture),
    BEGIN_CAPTURE(StreamBeginCapture_v2),
    BEGIN_CAPTURE(StreamBeginCaptureToGraph),
    BEGIN_CAPTURE(StreamBeginRecaptureToGraph),
    CALL(StreamEndCapture, CALL, .after = ended_capture),
    CALL(StreamBeginCaptureToCig, CALL, .after = began_graphics_capture),
    CALL(StreamEndCaptureToCig, CALL, .after = ended_graphics_capture),

    INSTANTIATE(GraphInstantiate, 0, begin_instantiate, end_instantiate_with_log),
    INSTANTIATE(GraphInstantiate_v2, 0, begin_instantiate, end_instantiate_with_log),
    INSTANTIATE(GraphInstantiateWithFlags, AT(GraphInstantiateWithFlags, flags), begin_instantiate,
                end_instantiate),
    INSTANTIATE(GraphInstantiateWithParams, 0, begin_instantiate_with_options,
                end_instantiate_with_options),

    UPDATE(GraphExecUpdate, end_update_with_node),
    UPDATE(GraphExecUpdate_v2, end_update_with_result),
    SET_NODE_FROM(GraphExecChildGraphNodeSetParams, childGraph, begin_update, end_update),
    SET_NODE_FROM(GraphExecNodeSetParams, nodeParams, begin_set_any, end_set_any),
    SET_NODE_FROM(GraphExecKernelNodeSetParams, nodeParams, NULL, set_old_kernel),
    SET_NODE_FROM(GraphExecKernelNodeSetParams_v2, nodeParams, NULL, set_kernel),
    SET_NODE_FROM(GraphExecMemcpyNodeSetParams, copyParams, NULL, set_copy),
    SET_NODE_FROM(GraphExecMemsetNodeSetParams, memsetParams, NULL, set_memset),
    SET_NODE(GraphNodeSetEnabled, 0, NULL, set_enabled),
    CALL(GraphAddChildGraphNode, CALL, .value_at = {AT(GraphAddChildGraphNode, childGraph)},
         .after = add_child),
    ADD_NODE(GraphAddNode),
    ADD_NODE(GraphAddNode_v2),
    ADD_NODE(GraphAddNode_v3),
    CALL(GraphChildGraphNodeGetGraph, CALL, .after = got_child),
    CALL(GraphExecDestroy, CALL, .value_at = {AT(GraphExecDestroy, hGraphExec)},
         .before = destroy_exec),

    CALL(GraphUpload, ORDERING, .stream_at = AT(GraphUpload, hStream)),
    CALL(GraphLaunch, GRAPH_LAUNCH, .stream_at = AT(GraphLaunch, hStream), .before = begin_replay,
         .after = end_replay),
    {0},
};
