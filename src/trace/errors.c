#include "trace/errors.h"

#include "support/compiler.h"

#include <stddef.h>

#define ROW(number, suffix, text) .code = (number), .name = "CUDA_ERROR_" #suffix, .words = (text)

static const struct error_info errors[] = {
    {ROW(1, INVALID_VALUE, "invalid argument")},
    {ROW(2, OUT_OF_MEMORY, "out of memory")},
    {ROW(3, NOT_INITIALIZED, "driver not initialised")},
    {ROW(4, DEINITIALIZED, "driver shutting down")},
    {ROW(34, STUB_LIBRARY, "stub driver library")},
    {ROW(36, CALL_REQUIRES_NEWER_DRIVER, "driver too old for this call")},
    {ROW(46, DEVICE_UNAVAILABLE, "GPU busy or unavailable")},
    {ROW(100, NO_DEVICE, "no GPU found")},
    {ROW(101, INVALID_DEVICE, "invalid device number")},
    {ROW(102, DEVICE_NOT_LICENSED, "GPU not licensed")},
    {ROW(200, INVALID_IMAGE, "invalid kernel image")},
    {ROW(201, INVALID_CONTEXT, "no valid context")},
    {ROW(205, MAP_FAILED, "mapping failed")},
    {ROW(206, UNMAP_FAILED, "unmapping failed")},
    {ROW(208, ALREADY_MAPPED, "already mapped")},
    {ROW(209, NO_BINARY_FOR_GPU, "no kernel image for this GPU"), .lacks_image = true},
    {ROW(211, NOT_MAPPED, "not mapped")},
    {ROW(214, ECC_UNCORRECTABLE, "uncorrectable memory error"), .sticky = true, .outside = true,
     .hardware = true},
    {ROW(215, UNSUPPORTED_LIMIT, "unsupported limit")},
    {ROW(216, CONTEXT_ALREADY_IN_USE, "context in use by another thread")},
    {ROW(217, PEER_ACCESS_UNSUPPORTED, "peer access not supported")},
    {ROW(218, INVALID_PTX, "invalid PTX")},
    {ROW(220, NVLINK_UNCORRECTABLE, "uncorrectable NVLink error"), .sticky = true, .outside = true,
     .hardware = true},
    {ROW(221, JIT_COMPILER_NOT_FOUND, "PTX compiler not found")},
    {ROW(222, UNSUPPORTED_PTX_VERSION, "PTX too new for this driver"), .lacks_image = true},
    {ROW(223, JIT_COMPILATION_DISABLED, "PTX compilation disabled")},
    {ROW(226, CONTAINED, "contained error on a peer or a link"), .sticky = true, .outside = true},
    {ROW(300, INVALID_SOURCE, "invalid kernel source")},
    {ROW(301, FILE_NOT_FOUND, "file not found")},
    {ROW(302, SHARED_OBJECT_SYMBOL_NOT_FOUND, "unresolved symbol")},
    {ROW(303, SHARED_OBJECT_INIT_FAILED, "shared object failed to start")},
    {ROW(304, OPERATING_SYSTEM, "operating system call failed")},
    {ROW(400, INVALID_HANDLE, "invalid handle")},
    {ROW(401, ILLEGAL_STATE, "resource in the wrong state")},
    {ROW(500, NOT_FOUND, "symbol not found")},
    {ROW(600, NOT_READY, "work not finished yet")},
    {ROW(700, ILLEGAL_ADDRESS, "illegal memory access"), .sticky = true, .bad_pointer = true},
    {ROW(701, LAUNCH_OUT_OF_RESOURCES, "too many registers or threads for the launch")},
    {ROW(702, LAUNCH_TIMEOUT, "kernel timed out"), .sticky = true},
    {ROW(704, PEER_ACCESS_ALREADY_ENABLED, "peer access already enabled")},
    {ROW(705, PEER_ACCESS_NOT_ENABLED, "peer access not enabled")},
    {ROW(708, PRIMARY_CONTEXT_ACTIVE, "primary context already active")},
    {ROW(709, CONTEXT_IS_DESTROYED, "context already destroyed")},
    {ROW(710, ASSERT, "device-side assert"), .sticky = true, .kernels_only = true},
    {ROW(711, TOO_MANY_PEERS, "too many peers")},
    {ROW(712, HOST_MEMORY_ALREADY_REGISTERED, "host memory already registered")},
    {ROW(713, HOST_MEMORY_NOT_REGISTERED, "host memory not registered")},
    {ROW(714, HARDWARE_STACK_ERROR, "device stack overflow or corruption"), .sticky = true,
     .kernels_only = true},
    {ROW(715, ILLEGAL_INSTRUCTION, "illegal instruction"), .sticky = true, .kernels_only = true},
    {ROW(716, MISALIGNED_ADDRESS, "misaligned address"), .sticky = true, .kernels_only = true,
     .bad_pointer = true},
    {ROW(717, INVALID_ADDRESS_SPACE, "access in the wrong address space"), .sticky = true,
     .kernels_only = true, .bad_pointer = true},
    {ROW(718, INVALID_PC, "invalid program counter"), .sticky = true, .kernels_only = true},
    {ROW(719, LAUNCH_FAILED, "unspecified launch failure"), .sticky = true, .bad_pointer = true},
    {ROW(720, COOPERATIVE_LAUNCH_TOO_LARGE, "cooperative launch too large")},
    {ROW(721, TENSOR_MEMORY_LEAK, "tensor memory not released"), .sticky = true,
     .kernels_only = true},
    {ROW(800, NOT_PERMITTED, "not permitted")},
    {ROW(801, NOT_SUPPORTED, "not supported")},
    {ROW(802, SYSTEM_NOT_READY, "system not ready")},
    {ROW(803, SYSTEM_DRIVER_MISMATCH, "driver and kernel module differ")},
    {ROW(804, COMPAT_NOT_SUPPORTED_ON_DEVICE, "forward compatibility not supported")},
    {ROW(805, MPS_CONNECTION_FAILED, "no connection to the MPS server")},
    {ROW(806, MPS_RPC_FAILURE, "call to the MPS server failed")},
    {ROW(807, MPS_SERVER_NOT_READY, "MPS server not ready")},
    {ROW(808, MPS_MAX_CLIENTS_REACHED, "too many MPS clients")},
    {ROW(809, MPS_MAX_CONNECTIONS_REACHED, "too many MPS connections")},
    {ROW(810, MPS_CLIENT_TERMINATED, "termination by the MPS server"), .sticky = true,
     .outside = true},
    {ROW(900, STREAM_CAPTURE_UNSUPPORTED, "not allowed during stream capture"),
     .breaks_capture = true},
    {ROW(901, STREAM_CAPTURE_INVALIDATED, "capture spoiled by an earlier error"),
     .breaks_capture = true},
    {ROW(902, STREAM_CAPTURE_MERGE, "two captures would merge"), .breaks_capture = true},
    {ROW(903, STREAM_CAPTURE_UNMATCHED, "capture began on another stream"), .breaks_capture = true},
    {ROW(904, STREAM_CAPTURE_UNJOINED, "forked stream not joined in the capture"),
     .breaks_capture = true},
    {ROW(905, STREAM_CAPTURE_ISOLATION, "dependency across a capture's boundary"),
     .breaks_capture = true},
    {ROW(906, STREAM_CAPTURE_IMPLICIT, "legacy stream used during capture"),
     .breaks_capture = true},
    {ROW(907, CAPTURED_EVENT, "event belongs to a capture"), .breaks_capture = true},
    {ROW(908, STREAM_CAPTURE_WRONG_THREAD, "capture ended by another thread"),
     .breaks_capture = true},
    {ROW(909, TIMEOUT, "wait timed out")},
    {ROW(910, GRAPH_EXEC_UPDATE_FAILURE, "graph could not be updated")},
    {ROW(911, EXTERNAL_DEVICE, "error in an external device"), .sticky = true, .outside = true},
    {ROW(912, INVALID_CLUSTER_SIZE, "invalid cluster size")},
    {ROW(913, FUNCTION_NOT_LOADED, "function not loaded")},
    {ROW(999, UNKNOWN, "unknown driver error")},
};

const struct error_info *error_info(uint32_t code)
{
    static const struct error_info unlisted = {ROW(0, UNLISTED, "unlisted error")};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (errors[i].code == code)
            return &errors[i];
    }
    return &unlisted;
}

static const struct xid_info xids[] = {
    {8, XID_UNCLEAR, "the GPU stopped making progress"},
    {13, XID_PROGRAM, "an exception in a kernel"},
    {31, XID_PROGRAM, "a page fault on the GPU"},
    {32, XID_UNCLEAR, "a corrupt command stream"},
    {43, XID_PROGRAM, "work stopped by a software fault"},
    {45, XID_UNCLEAR, "clean-up after an earlier error or a kill"},
    {48, XID_HARDWARE, "a double-bit memory error"},
    {62, XID_HARDWARE, "a halted microcontroller"},
    {63, XID_UNCLEAR, "a memory row marked for remapping"},
    {64, XID_HARDWARE, "a memory row that could not be remapped"},
    {74, XID_HARDWARE, "an NVLink error"},
    {79, XID_HARDWARE, "the GPU fell off the bus"},
    {92, XID_UNCLEAR, "many corrected memory errors"},
    {94, XID_UNCLEAR, "a contained error, in memory or from a bad access to a peer"},
    {95, XID_HARDWARE, "an uncontained memory error"},
    {109, XID_UNCLEAR, "a context switch timed out"},
    {119, XID_HARDWARE, "the GPU's firmware did not answer"},
    {120, XID_HARDWARE, "an error in the GPU's firmware"},
    {137, XID_PROGRAM, "a bad access to a peer over NVLink"},
    {140, XID_HARDWARE, "a memory error that the driver could not recover from"},
    {143, XID_HARDWARE, "the GPU failed to initialise"},
    {154, XID_UNCLEAR, "the driver asks for a recovery after another Xid"},
};

struct xid_info xid_info(uint32_t number)
{
    for (size_t i = 0; i < COUNT_OF(xids); i++) {
        if (xids[i].number == number)
            return xids[i];
    }
    return (struct xid_info){number, XID_UNCLEAR, "see NVIDIA's catalogue"};
}
