#include "record/postmortem/answers.h"

#include "kmd/kmd.h"
#include "record/cuda/cubin.h"
#include "support/file.h"

#include <sys/mman.h>
#include <unistd.h>

static bool read_device(const struct message *question, int window)
{
    void *piece = mmap(NULL, question->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                       window, (off_t)question->offset);
    if (piece == MAP_FAILED)
        return false;
    bool was_read = kmd_read(question->address, piece, question->size);
    munmap(piece, question->size);
    return was_read;
}

/* The system does the copying, so memory that has just been freed causes no crash. */
static bool read_host(const struct message *question, int window)
{
    return pwrite(window, (const void *)(uintptr_t)question->address, question->size,
                  (off_t)question->offset) == (ssize_t)question->size;
}

void answer_helper(int socket, const struct message *question, int file)
{
    CLEANUP(descriptor_close)
    int code = question->kind == ASK_CODE ? cubin_to_file((uint32_t)question->address) : -1;
    bool failed = (question->kind == ASK_DEVICE_MEMORY && !read_device(question, file)) ||
                  (question->kind == ASK_HOST_MEMORY && !read_host(question, file));
    struct message answer = *question;
    answer.kind = failed ? ANSWER_NO : ANSWER_YES;
    channel_send(socket, &answer, code);
}
