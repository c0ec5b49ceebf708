/*
 * Frames in the form that outlives code objects and libraries, interned and counted by reference.
 * Hold the stack lock, except to read a frame that is held: only its count changes.
 */
#ifndef GTRACE_RECORD_STACK_FRAME_H
#define GTRACE_RECORD_STACK_FRAME_H

#include "record/stack/native/unwind.h"
#include "record/stack/python/frames.h"

struct frame {
    uint64_t key;        /* a hash of the contents */
    uint64_t module_key; /* native: a hash of the path and the build id */
    uint64_t address;    /* native: in the module's file */
    const char *path;
    const char *source; /* only in a notebook's cell, which has no file to read it from later */
    const char *name;   /* the Python function, or the module's build id */
    size_t references;
    uint32_t size;
    uint32_t line;
    uint32_t build_id_size;
    bool is_python;
};

/* Holds a reference to each frame. Python frames come first, then native ones. */
struct frame_list {
    size_t count;
    struct frame *frames[MAX_PYTHON_DEPTH + MAX_NATIVE_DEPTH];
};

/* These append, and give false when memory runs out or a code object cannot be read. */
bool frame_list_add_native(struct frame_list *list, const uintptr_t *addresses, size_t count);
bool frame_list_add_python(struct frame_list *list, const struct python_layout *layout,
                           const struct python_frame *frames, size_t count,
                           struct safe_reader *reader);
bool frame_list_add_line(struct frame_list *list, const char *path, uint32_t line,
                         const char *function);

uint32_t frame_line(const struct python_layout *layout, struct python_frame raw,
                    struct safe_reader *reader);

void frames_retain(struct frame *const *frames, size_t count);
void frames_release(struct frame *const *frames, size_t count);

/* The memory that all frames take. */
size_t frames_size(void);

#endif
