#include "capture.h"

#include "context.h"
#include "graph.h"
#include "stream.h"

#include <pthread.h>

/* Never freed, since events point to it. */
struct capture {
    CUgraph graph; /* NULL once it has ended */
    CUstream origin;
    struct list streams;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalidated;
};

static struct list captures;
static __thread CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult capture_forbid(struct capture *capture, CUresult error)
{
    if (!capture)
        return CUDA_SUCCESS;
    capture->invalidated = true;
    return error;
}

static bool restricts_this_thread(const struct capture *capture)
{
    CUstreamCaptureMode relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (thread_mode == relaxed || capture->mode == relaxed)
        return false;
    CUstreamCaptureMode global = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return pthread_equal(capture->thread, pthread_self()) ||
           (thread_mode == global && capture->mode == global);
}

CUresult capture_check_unsafe_call(void)
{
    list_for_each(struct capture, capture, &captures) {
        if (restricts_this_thread(capture))
            return capture_forbid(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

struct capture *capture_behind_legacy(CUstream stream)
{
    if (!captures.count || stream != stream->context->legacy)
        return NULL;
    list_for_each(struct CUstream_st, other, &stream->context->streams) {
        if (other->capture && !(other->flags & CU_STREAM_NON_BLOCKING))
            return other->capture;
    }
    return NULL;
}

CUresult capture_add(CUstream stream, const struct action *action)
{
    REQUIRE(!stream->capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    CUgraphNode node = graph_add_node(stream->capture->graph, action, NULL);
    const CUgraphEdgeData programmatic = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                          .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    list_for_each(struct CUgraphNode_st, earlier, &stream->captured_tail) {
        bool overlaps = action->programmatic && earlier->action.kind == ACTION_KERNEL;
        TRY(graph_add_edge(earlier, node, overlaps ? &programmatic : NULL));
    }
    stream->captured_tail.count = 0;
    list_add(&stream->captured_tail, node);
    return CUDA_SUCCESS;
}

CUresult capture_join(struct capture *capture, CUstream stream, const struct list *nodes)
{
    REQUIRE(capture->graph, CUDA_ERROR_INVALID_VALUE);
    if (stream->capture != capture) {
        TRY(capture_forbid(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
        stream->capture = capture;
        list_add(&capture->streams, stream);
    }
    list_merge(&stream->captured_tail, nodes);
    return CUDA_SUCCESS;
}

STREAM_CALL(cuStreamBeginCapture_v2, _ptsz, ANY_TIME, (CUstream stream, CUstreamCaptureMode mode),
            stream, mode)
{
    TRY(stream_resolve(&stream));
    REQUIRE(stream != stream->context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    struct capture *capture = allocate_zeroed(sizeof(*capture));
    *capture = (struct capture){
        .graph = graph_create(), .origin = stream, .mode = mode, .thread = pthread_self()};
    list_add(&captures, capture);
    return capture_join(capture, stream, &(struct list){0});
}

CUresult fake_begin_recapture(CUstream stream)
{
    TRACED_CALL("cuStreamBeginRecaptureToGraph", FAKE_CBID_RECAPTURE, &stream, ANY_TIME, false,
                cuStreamBeginCapture_v2_body(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static bool all_branches_joined(const struct capture *capture)
{
    list_for_each(struct CUgraphNode_st, node, &capture->graph->nodes) {
        if (!node->successor_count && !list_has(&capture->origin->captured_tail, node))
            return false;
    }
    return true;
}

STREAM_CALL(cuStreamEndCapture, _ptsz, ANY_TIME, (CUstream stream, CUgraph *out), stream, out)
{
    TRY(stream_resolve(&stream));
    struct capture *capture = stream->capture;
    REQUIRE(capture, CUDA_ERROR_ILLEGAL_STATE);
    REQUIRE(capture->origin == stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult result = capture->invalidated           ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                      : all_branches_joined(capture) ? CUDA_SUCCESS
                                                     : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    list_for_each(struct CUstream_st, member, &capture->streams) {
        member->capture = NULL;
        list_deinit(&member->captured_tail);
    }
    list_deinit(&capture->streams);
    list_remove(&captures, capture);
    *out = result ? NULL : capture->graph;
    if (result)
        graph_destroy(capture->graph);
    capture->graph = NULL;
    return result;
}

STREAM_CALL(cuStreamIsCapturing, _ptsz, ANY_TIME, (CUstream stream, CUstreamCaptureStatus *status),
            stream, status)
{
    TRY(stream_resolve(&stream));
    REQUIRE(!capture_behind_legacy(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    *status = !stream->capture               ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                             : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuThreadExchangeStreamCaptureMode, ANY_TIME, (CUstreamCaptureMode * mode), mode)
{
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
