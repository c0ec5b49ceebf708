#include "record/nan/readback.h"

#include "analyze/values/element.h"
#include "record/host/mode.h"
#include "record/nan/watch.h"
#include "record/stack/safe_read.h"
#include "record/state/nans.h"
#include "record/state/tensors.h"

#include <math.h>

/* This thread's latest copy of a float scalar. Its record lasts while it is the latest call. */
static __thread struct readback {
    const struct operation *copy;
    uint64_t entered_ns;
    struct signature *signature; /* held, from the start of the wait that follows the copy */
    struct stream *stream;
    uint64_t on_host;
    uint64_t on_device;
    enum gtrace_element element;
} readback;

static void look(struct signature *copy)
{
    uint8_t bytes[sizeof(double)];
    if (!safe_copy_pinned(readback.on_host, bytes, element_type(readback.element)->size))
        return;
    bool is_nan = isnan(element_as_double(element_read(readback.element, bytes, 0)));
    bool matters = nans_count_read(copy, is_nan);
    if (mode_watches_nans())
        watch_note_read(readback.stream->context, readback.on_device, matters);
}

void readback_copied(struct call_frame *frame)
{
    if (!frame->succeeded || !frame->stream || frame->memory.bytes > sizeof(double))
        return;
    enum gtrace_element element = tensors_scalar_type(frame->memory.source, frame->memory.bytes);
    if (!element_type(element)->is_float)
        return;
    readback = (struct readback){frame->record,         frame->entered_ns,    NULL,   frame->stream,
                                 frame->memory.address, frame->memory.source, element};
    if (!(frame->shape.flags & GTRACE_FLAG_BLOCKING))
        return;
    readback.copy = NULL;
    look(frame->record->signature);
}

/* After any other call, the program may have put something else where the copy goes. */
void readback_awaiting(struct call_frame *frame)
{
    (void)frame;
    const struct operation *latest = this_thread.thread->latest;
    if (readback.copy && readback.copy == latest && latest->entered_ns == readback.entered_ns)
        readback.signature = signature_retain(latest->signature);
    readback.copy = NULL;
}

void readback_awaited(struct call_frame *frame)
{
    if (readback.signature && frame->succeeded && frame->stream == readback.stream)
        look(readback.signature);
    signature_release(readback.signature);
    readback.signature = NULL;
}
