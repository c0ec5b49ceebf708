/* Kernel launches. */
#include "record/calls/call.h"

static void describe_kernel(struct call_frame *frame, CUfunction function, void **parameters,
                            void **extra)
{
    frame->function = function;
    frame->kernel_parameters = parameters;
    frame->kernel_extra = extra;
}

HOT static void describe_plain(struct call_frame *frame)
{
    const cuLaunchKernel_params *launch = frame->parameters;
    SHAPE_SET_DIMENSIONS(&frame->shape, launch);
    describe_kernel(frame, launch->f, launch->kernelParams, launch->extra);
}

static void describe_cooperative(struct call_frame *frame)
{
    const cuLaunchCooperativeKernel_params *launch = frame->parameters;
    SHAPE_SET_DIMENSIONS(&frame->shape, launch);
    describe_kernel(frame, launch->f, launch->kernelParams, NULL);
}

HOT static void describe_extended(struct call_frame *frame)
{
    const cuLaunchKernelEx_params *launch = frame->parameters;
    const CUlaunchConfig *config = launch->config;
    if (!config)
        return;
    frame->stream_handle = config->hStream;
    SHAPE_SET_DIMENSIONS(&frame->shape, config);
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        shape_set_attribute(&frame->shape, config->attrs[i].id, &config->attrs[i].value);
    describe_kernel(frame, launch->f, launch->kernelParams, launch->extra);
}

/* Their block size and parameters were set by earlier calls. All three start with the function. */
static void describe_deprecated(struct call_frame *frame)
{
    describe_kernel(frame, ((const cuLaunch_params *)frame->parameters)->f, NULL, NULL);
}

const struct call launch_calls[] = {
    CALL(LaunchKernel, LAUNCH, .stream_at = AT(LaunchKernel, hStream), .before = describe_plain),
    CALL(LaunchKernelEx, LAUNCH, .null_stream = true, .before = describe_extended),
    CALL(LaunchCooperativeKernel, LAUNCH, .flags = GTRACE_FLAG_COOPERATIVE,
         .stream_at = AT(LaunchCooperativeKernel, hStream), .before = describe_cooperative),
    CALL(Launch, LAUNCH, .null_stream = true, .before = describe_deprecated),
    CALL(LaunchGrid, LAUNCH, .null_stream = true, .before = describe_deprecated),
    CALL(LaunchGridAsync, LAUNCH, .stream_at = AT(LaunchGridAsync, hStream),
         .before = describe_deprecated),
    {0},
};
