#include "capsule/session.h"

#include <string.h>

enum {
    PORTABLE_CLUSTER = 8
};

bool session_open(struct session *session, const struct plan *plan, const char *driver,
                  const span_set *reach)
{
    const struct trace_device *device = incident_device(plan->incident, plan->device);
    struct gpu_choice choice = {driver, device ? device->uuid : NULL,
                                session->capsule->architecture};
    session->space.gpu = &session->gpu;
    if (!gpu_choose(&session->gpu, &choice) || !gpu_make_context(&session->gpu, device))
        return false;
    size_t free_bytes = 0, total_bytes;
    GPU(&session->gpu, cuMemGetInfo_v2, &free_bytes, &total_bytes);
    session->free_bytes = free_bytes;
    return address_space_reserve(&session->space, plan, reach);
}

void session_deinit(struct session *session)
{
    address_space_deinit(&session->space);
    map_deinit(&session->modules);
    map_deinit(&session->restored);
    arena_deinit(&session->images);
}

void session_reset(struct session *session)
{
    address_space_reset(&session->space);
    map_deinit(&session->restored);
}

static CUresult find_module(struct session *session, const struct capsule_code *code,
                            CUmodule *module)
{
    *module = map_get_pointer(&session->modules, code->number);
    if (*module)
        return CUDA_SUCCESS;
    const void *image = capsule_unpack(code, &session->images);
    CUresult result =
        image ? GPU(&session->gpu, cuModuleLoadData, module, image) : CUDA_ERROR_INVALID_IMAGE;
    if (result == CUDA_SUCCESS)
        map_put_pointer(&session->modules, code->number, *module);
    return result;
}

static CUresult restore_variables(struct session *session, const struct capsule_code *code,
                                  CUmodule module)
{
    if (map_get(&session->restored, code->number))
        return CUDA_SUCCESS;
    array_for_each(variable, &code->variables) {
        CUdeviceptr address;
        size_t size;
        CUresult result = GPU(&session->gpu, cuModuleGetGlobal_v2, &address, &size, module,
                              variable->path ? variable->path : "");
        if (result != CUDA_SUCCESS)
            return result;
        if (size != variable->end - variable->start ||
            !address_space_copy(&session->space, address,
                                (struct span){variable->start, variable->end}))
            return CUDA_ERROR_INVALID_VALUE;
    }
    map_put(&session->restored, code->number, 1);
    return CUDA_SUCCESS;
}

static CUresult find_function(struct session *session, const struct trace_kernel *kernel,
                              CUfunction *function)
{
    const struct capsule_code *code = capsule_code(session->capsule, kernel->code);
    CUmodule module;
    CUresult result = find_module(session, code, &module);
    result = result ? result : restore_variables(session, code, module);
    return result ? result
                  : GPU(&session->gpu, cuModuleGetFunction, function, module,
                        kernel->name ? kernel->name : "");
}

static CUresult launch(struct session *session, const struct work *work)
{
    const struct gpu *gpu = &session->gpu;
    const struct trace_signature *call = work->signature;
    CUfunction function = NULL;
    CUresult result = find_function(session, work->kernel, &function);
    if (result != CUDA_SUCCESS)
        return result;
    CUlaunchAttribute attributes[2] = {0};
    CUlaunchConfig config = {
        call->grid[0],  call->grid[1],      call->grid[2], call->block[0], call->block[1],
        call->block[2], call->shared_bytes, NULL,          attributes,     0};
    if (call->flags & GTRACE_FLAG_COOPERATIVE)
        attributes[config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    if (call->cluster[0])
        attributes[config.numAttrs++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            .value.clusterDim = {call->cluster[0], call->cluster[1], call->cluster[2]}};
    /* The job must have set these, or its launch would have been refused. */
    if (call->shared_bytes)
        GPU(gpu, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            (int)call->shared_bytes);
    if (call->cluster[0] * call->cluster[1] * call->cluster[2] > PORTABLE_CLUSTER)
        GPU(gpu, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
            1);
    size_t size = work->arguments->count;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, work->arguments->items,
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    return GPU(gpu, cuLaunchKernelEx, &config, function, NULL, size ? extra : NULL);
}

CUresult session_enqueue(struct session *session, const struct work *work)
{
    const struct gpu *gpu = &session->gpu;
    struct trace_event call;
    memcpy(call.values, work->values, sizeof(call.values));
    if (work->signature->kind == GTRACE_KIND_LAUNCH)
        return launch(session, work);
    if (work->signature->kind == GTRACE_KIND_COPY)
        return GPU(gpu, cuMemcpyDtoD_v2, call.memory.address, call.memory.source,
                   call.memory.bytes);
    if (call.fill.element_bytes == sizeof(uint32_t))
        return GPU(gpu, cuMemsetD32_v2, call.fill.address, (uint32_t)call.fill.value,
                   call.fill.bytes / sizeof(uint32_t));
    if (call.fill.element_bytes == sizeof(uint16_t))
        return GPU(gpu, cuMemsetD16_v2, call.fill.address, (uint16_t)call.fill.value,
                   call.fill.bytes / sizeof(uint16_t));
    return GPU(gpu, cuMemsetD8_v2, call.fill.address, (uint8_t)call.fill.value, call.fill.bytes);
}
