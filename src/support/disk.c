#include "support/disk.h"

#include <sys/statvfs.h>

#define LEAST_RESERVE (UINT64_C(1) << 30)
#define GREATEST_RESERVE (UINT64_C(64) << 30)

enum {
    RESERVES_IN_DISK = 20,
    /* However full the disk is, the writers may share a quarter of the reserve, within these. */
    LEAST_MINIMUM = 256 << 10,
    GREATEST_MINIMUM = 16 << 20,
};

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t greatest)
{
    return value < least ? least : value > greatest ? greatest : value;
}

static uint64_t reserve_of(uint64_t disk_size)
{
    uint64_t reserve = clamp(disk_size / RESERVES_IN_DISK, LEAST_RESERVE, GREATEST_RESERVE);
    return clamp(reserve, 0, disk_size / 2);
}

uint64_t disk_allowance(int descriptor, uint64_t size, uint32_t writers)
{
    struct statvfs disk;
    if (fstatvfs(descriptor, &disk) != 0 || !disk.f_blocks)
        return UINT64_MAX;
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    uint64_t reserve = reserve_of((uint64_t)disk.f_blocks * disk.f_frsize);
    uint64_t minimum = clamp(reserve / 4 / writers, LEAST_MINIMUM, GREATEST_MINIMUM);
    if (available >= reserve)
        return clamp(size + (available - reserve) / writers, minimum, UINT64_MAX);
    return clamp(size - clamp((reserve - available) / writers, 0, size), minimum, UINT64_MAX);
}
