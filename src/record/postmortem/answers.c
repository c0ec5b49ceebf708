#include "record/postmortem/answers.h"

#include "record/cuda/cubin.h"
#include "record/cuda/driver.h"
#include "record/state/allocations.h"
#include "support/file.h"

#include <string.h>

/* Virtual memory belongs to the device, so it can be exported after its context has failed. */
static int export_virtual_memory(uint64_t address)
{
    CUmemGenericAllocationHandle physical;
    int descriptor = -1;
    if (DRIVER(cuMemRetainAllocationHandle, &physical, (void *)(uintptr_t)address) != CUDA_SUCCESS)
        return -1;
    CUresult result = DRIVER(cuMemExportToShareableHandle, &descriptor, physical,
                             CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    DRIVER(cuMemRelease, physical);
    return result == CUDA_SUCCESS ? descriptor : -1;
}

void answer_helper(int socket, const struct message *question)
{
    struct message answer = {.kind = ANSWER_NOTHING};
    CLEANUP(descriptor_close) int descriptor = -1;
    CUipcMemHandle handle;
    if (question->kind == ASK_CODE) {
        descriptor = cubin_to_file((uint32_t)question->address);
    } else if (question->kind == ASK_HOST_MEMORY) {
        descriptor = memory_file((const void *)(uintptr_t)question->address, question->size);
    } else if (allocations_handle(question->address, &handle)) {
        answer.kind = ANSWER_HANDLE;
        memcpy(answer.handle, &handle, sizeof(answer.handle));
    } else {
        descriptor = export_virtual_memory(question->address);
    }
    if (descriptor >= 0)
        answer.kind = ANSWER_DESCRIPTOR;
    channel_send(socket, &answer, descriptor);
}
