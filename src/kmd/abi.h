/*
 * The calls that libcuda makes to NVIDIA's kernel module, as far as gtrace reads them. NVIDIA
 * publishes them with the module's source, in nvos.h, ctrl83dedebug.h and uvm_ioctl.h, and does not
 * promise to keep them. They are as below in every series from 525 to 595, except where it says so.
 * Structures that a driver may lengthen are declared only as far as they are read.
 */
#ifndef GTRACE_KMD_ABI_H
#define GTRACE_KMD_ABI_H

#include <stdint.h>
#include <sys/ioctl.h>

/* The resource manager's requests have a type, a number and the size of their parameters. */
enum {
    RM_TYPE = 'F',
    RM_FREE = 0x29,
    RM_CONTROL = 0x2a,
    RM_ALLOC = 0x2b,
    RM_HEAP = 0x4a,
};

struct rm_free {
    uint32_t client;
    uint32_t parent;
    uint32_t object;
    uint32_t status;
};

struct rm_control {
    uint32_t client;
    uint32_t object;
    uint32_t command;
    uint32_t flags;
    void *parameters;
    uint32_t size;
    uint32_t status;
};

#define RM_CONTROL_REQUEST _IOWR(RM_TYPE, RM_CONTROL, struct rm_control)

/* It has a short form too. The status is the last member of each, and driver 535 added one. */
struct rm_alloc {
    uint32_t client;
    uint32_t parent;
    uint32_t object;
    uint32_t class;
    void *parameters;
    uint32_t rest[6];
};

enum {
    RM_SHORT_ALLOC = 32,
    RM_OLD_ALLOC = 40,
    RM_CLASS_GPU_MEMORY = 0x40,
    RM_CLASS_DEBUGGER = 0x83de,
};

struct rm_heap {
    uint32_t client;
    uint32_t parent;
    uint32_t function;
    uint32_t unused[2];
    uint32_t status;
    uint64_t totals[2];
    uint32_t owner;
    uint32_t object;
};

enum {
    RM_HEAP_ALLOCATE = 2
};

/* Commands of a control call. gtrace makes the last two, and only listens to the others. */
#define RM_QUERY_ECC 0x2080012fU
#define RM_READ_SM_ERRORS 0x83de030cU
#define RM_READ_MEMORY 0x83de0315U
#define RM_READ_PAGE_FAULTS 0x83de0328U

struct rm_sm_error {
    uint32_t global_status;
    uint32_t warp_status;
    uint32_t unused[3];
    uint64_t address;
    uint64_t instruction;
    uint32_t cluster[2];
};

enum {
    RM_SMS_PER_CALL = 100,
    /* Fields of a warp's status. */
    RM_WARP_ERROR = 0xffff,
    RM_WARP_BELOW_SHARED = 0xb,
    RM_WARP_OUT_OF_RANGE = 0xe,
    RM_WARP_MISALIGNED = 0xf,
    RM_WARP_SPACE_SHIFT = 24,
    RM_WARP_SPACE_LOCAL = 0x2,
    RM_WARP_SPACE_STACK = 0x3,
    RM_WARP_SPACE_SHARED = 0xc,
};

struct rm_sm_errors {
    uint32_t channel;
    uint32_t count;
    struct rm_sm_error sms[RM_SMS_PER_CALL];
    uint32_t unused[4];
};

struct rm_read_memory {
    uint32_t memory;
    uint32_t size;
    uint64_t offset;
    void *out;
};

struct rm_page_faults {
    struct {
        uint64_t page;
        uint32_t type;
        uint32_t access;
    } faults[4];
    uint32_t count;
};

enum {
    RM_ACCESS_READ = 0,
    RM_ACCESS_WRITE = 1,
    RM_ACCESS_ATOMIC = 2,
    RM_ACCESS_WEAK_ATOMIC = 4,
};

/* The requests of unified memory are plain numbers, with no size. */
enum {
    UVM_MAP = 33,
    UVM_FREE = 34,
    UVM_UNMAP = 66,
    UVM_CREATE_RANGE = 73,
};

/* The start of all four. From driver 590 on, a free has no length. */
struct uvm_range {
    uint64_t start;
    uint64_t size;
};

struct uvm_gpu {
    uint8_t uuid[16];
    uint32_t unused[5];
};

/* The tail follows an array of GPUs, which is short before driver 550 and long since. */
struct uvm_map {
    struct uvm_range range;
    uint64_t offset;
    struct uvm_gpu gpus[];
};

enum {
    UVM_SHORT_ARRAY = 32,
    UVM_LONG_ARRAY = 256,
};

struct uvm_map_tail {
    uint64_t gpu_count;
    int32_t descriptor;
    uint32_t client;
    uint32_t memory;
    uint32_t status;
};

struct uvm_unmap {
    struct uvm_range range;
    uint8_t uuid[16];
    uint32_t status;
};

#endif
