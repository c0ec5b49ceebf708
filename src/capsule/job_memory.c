#include "capsule/job_memory.h"

#include "trace/lookup.h"

#include <string.h>

#define UNREADABLE "could not be read"

static struct message ask(const struct job_memory *job, struct message question, int *descriptor)
{
    struct message answer;
    *descriptor = -1;
    if (!channel_send(job->socket, &question, -1) ||
        !channel_receive(job->socket, &answer, descriptor))
        answer.kind = ANSWER_NOTHING;
    return answer;
}

static struct mapped_file ask_for_bytes(const struct job_memory *job, struct message question)
{
    CLEANUP(descriptor_close) int file = -1;
    ask(job, question, &file);
    return mapped_file_open(file);
}

struct mapped_file job_code(const struct job_memory *job, uint32_t number)
{
    return ask_for_bytes(job, (struct message){.kind = ASK_CODE, .address = number});
}

static const char *read_host(const struct job_memory *job, uint64_t address, void *out,
                             uint64_t size)
{
    CLEANUP(mapped_file_close)
    struct mapped_file copy = ask_for_bytes(
        job, (struct message){.kind = ASK_HOST_MEMORY, .address = address, .size = size});
    if (!copy.bytes || copy.size != size)
        return UNREADABLE;
    memcpy(out, copy.bytes, size);
    return NULL;
}

static CUresult import(const struct gpu *gpu, int descriptor, uint64_t size, CUdeviceptr *here)
{
    CUmemGenericAllocationHandle physical;
    CUresult result = GPU(gpu, cuMemImportFromShareableHandle, &physical,
                          (void *)(intptr_t)descriptor, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    result = result ? result : GPU(gpu, cuMemAddressReserve, here, size, 0, 0, 0);
    result = result ? result : GPU(gpu, cuMemMap, *here, size, 0, physical, 0);
    return result ? result : gpu_grant_access(gpu, *here, size);
}

static const char *open_allocation(struct job_memory *job,
                                   const struct trace_allocation *allocation, uint32_t memory)
{
    CLEANUP(descriptor_close) int descriptor = -1;
    struct message answer =
        ask(job, (struct message){.kind = ASK_DEVICE_MEMORY, .address = allocation->address},
            &descriptor);
    if (answer.kind == ANSWER_NOTHING && memory == GTRACE_MEMORY_MAPPED)
        return "was created without a shareable handle, so no other process can read it";
    if (answer.kind == ANSWER_NOTHING)
        return job->brief->incident.postmortem.exported_ahead ? "the driver would not export"
                                                              : "was not exported before the fault";
    if (!job->tried_context)
        job->has_context = gpu_make_context(job->gpu);
    job->tried_context = true;
    if (!job->has_context)
        return UNREADABLE;
    CUdeviceptr here = 0;
    CUipcMemHandle handle;
    memcpy(&handle, answer.handle, sizeof(handle));
    CUresult result = answer.kind == ANSWER_HANDLE
                          ? GPU(job->gpu, cuIpcOpenMemHandle_v2, &here, handle,
                                CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
                          : import(job->gpu, descriptor, allocation->size, &here);
    return result == CUDA_SUCCESS && map_put(&job->opened, allocation->address, here) ? NULL
                                                                                      : UNREADABLE;
}

const char *job_memory_read(struct job_memory *job, const struct trace_allocation *allocation,
                            uint64_t address, void *out, uint64_t size)
{
    uint32_t memory =
        trace_signature(&job->brief->incident.dictionary, allocation->signature)->memory;
    if (memory == GTRACE_MEMORY_PINNED || memory == GTRACE_MEMORY_REGISTERED)
        return read_host(job, address, out, size);
    if (memory == GTRACE_MEMORY_POOL)
        return "is in a stream-ordered pool, which no other process can read";
    /* Touching it would have the dead context move its pages. */
    if (memory == GTRACE_MEMORY_MANAGED)
        return "is managed, and cannot be read after a fault";
    if (memory == GTRACE_MEMORY_IPC)
        return "is not the job's own";
    const char *refusal = map_get(&job->opened, allocation->address)
                              ? NULL
                              : open_allocation(job, allocation, memory);
    if (refusal)
        return refusal;
    CUdeviceptr here = map_get(&job->opened, allocation->address) + (address - allocation->address);
    return GPU(job->gpu, cuMemcpyDtoH_v2, out, here, size) == CUDA_SUCCESS ? NULL : UNREADABLE;
}
