#include "backing.h"

#include "kmd.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct backing *open_file(int file, bool is_own)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return NULL;
    struct backing *backing = allocate_zeroed(sizeof(*backing));
    size_t size = (size_t)status.st_size;
    *backing = (struct backing){
        1, file, mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), size, 0};
    if (backing->bytes == MAP_FAILED)
        misuse("device memory could not be mapped");
    kmd_allocate(backing, is_own);
    return backing;
}

struct backing *backing_open(int file)
{
    return open_file(file, false);
}

struct backing *backing_create(size_t size)
{
    if (!fake_settings.holds_data) {
        struct backing *backing = allocate_zeroed(sizeof(*backing));
        *backing = (struct backing){.references = 1, .file = -1, .size = size};
        kmd_allocate(backing, true);
        return backing;
    }
    int file = memfd_create("device memory", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)size) != 0)
        misuse("no file could be made for device memory");
    return open_file(file, true);
}

struct backing *backing_retain(struct backing *backing)
{
    if (backing)
        backing->references++;
    return backing;
}

void backing_release(struct backing *backing)
{
    if (!backing || --backing->references)
        return;
    kmd_free(backing);
    if (backing->bytes) {
        munmap(backing->bytes, backing->size);
        close(backing->file);
    }
    free(backing);
}
