#include "record/stack/frame.h"

#include "record/stack/native/module.h"
#include "record/stack/python/notebook.h"
#include "record/stack/python/object.h"
#include "record/stack/python/sources.h"
#include "support/map.h"

#include "symbols/source.h"

#include <limits.h>
#include <stdlib.h>

enum {
    MAX_NAME = 1024,
    INSTRUCTION_SIZE = 2,
    MEMO_SIZE = 32,
};

static struct map frames_by_key;
static size_t total_size;

/* Reused from frame to frame. */
static struct buffer path_text;
static struct buffer name_text;

/* Copies the fields and what they point to into one block. */
static struct frame *frame_new(const struct frame *fields)
{
    size_t path_size = strlen(fields->path) + 1;
    size_t name_size = fields->is_python ? strlen(fields->name) + 1 : fields->build_id_size;
    size_t source_size = fields->source ? strlen(fields->source) + 1 : 0;
    size_t size = sizeof(*fields) + path_size + name_size + source_size;
    struct frame *frame = malloc(size);
    if (!frame || !map_put_pointer(&frames_by_key, fields->key, frame)) {
        free(frame);
        return NULL;
    }
    *frame = *fields;
    frame->size = (uint32_t)size;
    char *text = (char *)&frame[1];
    frame->path = memcpy(text, fields->path, path_size);
    frame->name = memcpy(text + path_size, fields->name, name_size);
    if (fields->source)
        frame->source = memcpy(text + path_size + name_size, fields->source, source_size);
    total_size += size;
    return frame;
}

static bool append(struct frame_list *list, struct frame *frame)
{
    if (frame) {
        frame->references++;
        list->frames[list->count++] = frame;
    }
    return frame;
}

static struct frame *native_frame(uintptr_t address)
{
    const struct module *module = module_at(address - 1);
    uint64_t key = hash_mix(module->file_key, address - module->bias);
    struct frame *frame = map_get_pointer(&frames_by_key, key);
    if (frame)
        return frame;
    return frame_new(&(struct frame){.key = key,
                                     .module_key = module->file_key,
                                     .address = address - module->bias,
                                     .path = module->path,
                                     .name = (const char *)module->build_id,
                                     .build_id_size = (uint32_t)module->build_id_size});
}

bool frame_list_add_native(struct frame_list *list, const uintptr_t *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!append(list, native_frame(addresses[i])))
            return false;
    }
    return true;
}

static int64_t byte_offset(const struct python_layout *layout, struct python_frame frame)
{
    if (layout->instruction_size)
        return (int64_t)frame.instruction * layout->instruction_size;
    return (int64_t)(frame.instruction - frame.code - layout->code_instructions);
}

/* Python's own tracebacks leave out a frame that is still being set up. */
static bool has_started(const struct python_layout *layout, struct python_frame frame,
                        struct safe_reader *reader)
{
    if (!layout->code_first_traceable)
        return true;
    int64_t first = safe_read_int(reader, frame.code + layout->code_first_traceable);
    return byte_offset(layout, frame) >= first * INSTRUCTION_SIZE;
}

static const char *read_text(struct buffer *text, const struct python_layout *layout,
                             uintptr_t field, size_t limit, struct safe_reader *reader)
{
    buffer_clear(text);
    bool read = python_append_string(text, layout, safe_read_word(reader, field), limit, reader);
    return read ? buffer_text(text) : NULL;
}

static struct frame *python_frame_new(struct frame fields, const struct python_layout *layout,
                                      uintptr_t address)
{
    CLEANUP(notebook_cell_deinit) struct notebook_cell cell = {0};
    CLEANUP(arena_deinit) struct arena arena = {0};
    if (notebook_find_cell(&cell, layout, fields.path, address)) {
        fields.path = cell.name;
        fields.source = source_line(buffer_text(&cell.text), fields.line, &arena);
    } else {
        source_note_running(fields.path);
    }
    return frame_new(&fields);
}

uint32_t frame_line(const struct python_layout *layout, struct python_frame raw,
                    struct safe_reader *reader)
{
    return python_line_at(layout, raw.code, byte_offset(layout, raw), reader);
}

static struct frame line_fields(const char *path, uint32_t line, const char *name)
{
    uint64_t key =
        hash_bytes(hash_bytes(hash_mix(0, line), path, strlen(path)), name, strlen(name));
    return (struct frame){.key = key, .path = path, .name = name, .line = line, .is_python = true};
}

bool frame_list_add_line(struct frame_list *list, const char *path, uint32_t line,
                         const char *function)
{
    struct frame fields = line_fields(path, line, function);
    struct frame *frame = map_get_pointer(&frames_by_key, fields.key);
    if (!frame)
        source_note_running(path);
    return append(list, frame ? frame : frame_new(&fields));
}

static struct frame *python_frame(const struct python_layout *layout, struct python_frame raw,
                                  struct safe_reader *reader)
{
    const char *path =
        read_text(&path_text, layout, raw.code + layout->code_file, PATH_MAX, reader);
    const char *name =
        read_text(&name_text, layout, raw.code + layout->code_name, MAX_NAME, reader);
    uint32_t line = frame_line(layout, raw, reader);
    if (!path || !name || (reader && reader->failed))
        return NULL;
    struct frame fields = line_fields(path, line, name);
    struct frame *frame = map_get_pointer(&frames_by_key, fields.key);
    return frame ? frame : python_frame_new(fields, layout, raw.address);
}

bool frame_list_add_python(struct frame_list *list, const struct python_layout *layout,
                           const struct python_frame *frames, size_t count,
                           struct safe_reader *reader)
{
    /* Nested modules repeat the same few frames, and finding a line is slow. */
    struct memo {
        struct python_frame raw;
        struct frame *frame;
    } memos[MEMO_SIZE] = {0};
    for (const struct python_frame *raw = frames; raw < frames + count; raw++) {
        struct memo *memo = &memos[hash_mix(raw->code, raw->instruction) % MEMO_SIZE];
        if (memo->raw.code != raw->code || memo->raw.instruction != raw->instruction) {
            if (!python_has_type(raw->code, "code", reader))
                return false;
            if (!has_started(layout, *raw, reader))
                continue;
            *memo = (struct memo){*raw, python_frame(layout, *raw, reader)};
        }
        if (!append(list, memo->frame))
            return false;
    }
    return true;
}

void frames_retain(struct frame *const *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        frames[i]->references++;
}

void frames_release(struct frame *const *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (--frames[i]->references)
            continue;
        map_remove(&frames_by_key, frames[i]->key);
        total_size -= frames[i]->size;
        free(frames[i]);
    }
}

size_t frames_size(void)
{
    return total_size;
}
