/* Compiled against one version's headers, checks that version's row of the table of layouts. */
#if __has_include(<Python.h>)

#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "record/stack/python/layout.h"

#include <stddef.h>

static int failures;

#define SAME(ours, theirs) same(#ours, (ours), (theirs))

static void same(const char *name, size_t ours, size_t theirs)
{
    if (ours != theirs)
        printf("%s is %zu, and should be %zu\n", name, ours, theirs);
    failures += ours != theirs;
}

static void check_frames(const struct python_layout *layout)
{
    SAME(PYTHON_THREAD_NEXT, offsetof(PyThreadState, next));
    SAME(layout->thread_id, offsetof(PyThreadState, thread_id));
    SAME(layout->has_cframe, PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12);
#if PY_MINOR_VERSION < 11
    SAME(layout->thread_frame, offsetof(PyThreadState, frame));
    SAME(layout->frame_previous, offsetof(PyFrameObject, f_back));
    SAME(layout->frame_code, offsetof(PyFrameObject, f_code));
    SAME(layout->frame_globals, offsetof(PyFrameObject, f_globals));
    SAME(layout->frame_locals, offsetof(PyFrameObject, f_localsplus));
    SAME(layout->frame_instruction, offsetof(PyFrameObject, f_lasti));
#else
    SAME(layout->frame_previous, offsetof(_PyInterpreterFrame, previous));
    SAME(layout->frame_globals, offsetof(_PyInterpreterFrame, f_globals));
    SAME(layout->frame_locals, offsetof(_PyInterpreterFrame, localsplus));
    SAME(layout->frame_owner, offsetof(_PyInterpreterFrame, owner));
    SAME(PYTHON_OWNER_FIRST_SHIM, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#if PY_MINOR_VERSION < 13
    SAME(layout->thread_frame, offsetof(PyThreadState, cframe));
    SAME(layout->cframe_frame, offsetof(_PyCFrame, current_frame));
    SAME(layout->frame_code, offsetof(_PyInterpreterFrame, f_code));
    SAME(layout->frame_instruction, offsetof(_PyInterpreterFrame, prev_instr));
#else
    SAME(layout->thread_frame, offsetof(PyThreadState, current_frame));
    SAME(layout->frame_code, offsetof(_PyInterpreterFrame, f_executable));
    SAME(layout->frame_instruction, offsetof(_PyInterpreterFrame, instr_ptr));
#endif
#endif
}

static void check_code(const struct python_layout *layout)
{
    SAME(layout->code_file, offsetof(PyCodeObject, co_filename));
    SAME(layout->code_name, offsetof(PyCodeObject, co_name));
    SAME(layout->code_first_line, offsetof(PyCodeObject, co_firstlineno));
#if PY_MINOR_VERSION < 10
    SAME(layout->code_lines, offsetof(PyCodeObject, co_lnotab));
#else
    SAME(layout->code_lines, offsetof(PyCodeObject, co_linetable));
#endif
#if PY_MINOR_VERSION >= 11
    SAME(layout->code_first_traceable, offsetof(PyCodeObject, _co_firsttraceable));
    SAME(layout->code_instructions, offsetof(PyCodeObject, co_code_adaptive));
#endif
#if PY_MINOR_VERSION >= 12
    SAME(layout->code_version, offsetof(PyCodeObject, co_version));
#endif
}

static void check_objects(const struct python_layout *layout)
{
    SAME(PYTHON_OBJECT_TYPE, offsetof(PyObject, ob_type));
    SAME(PYTHON_OBJECT_SIZE, offsetof(PyVarObject, ob_size));
    SAME(PYTHON_OBJECT_SIZE, offsetof(PyASCIIObject, length));
    SAME(PYTHON_TYPE_NAME, offsetof(PyTypeObject, tp_name));
    SAME(PYTHON_TYPE_DEALLOC, offsetof(PyTypeObject, tp_dealloc));
    SAME(PYTHON_BYTES_DATA, offsetof(PyBytesObject, ob_sval));
    SAME(PYTHON_DICT_KEYS, offsetof(PyDictObject, ma_keys));
    SAME(PYTHON_DICT_VALUES, offsetof(PyDictObject, ma_values));
    SAME(PYTHON_TYPE_DICT_OFFSET, offsetof(PyTypeObject, tp_dictoffset));
    SAME(PYTHON_STRING_STATE, offsetof(PyASCIIObject, state));
    SAME(layout->ascii_data, sizeof(PyASCIIObject));
    SAME(layout->string_data, sizeof(PyCompactUnicodeObject));
    SAME(layout->string_data, offsetof(PyUnicodeObject, data));
}

int main(void)
{
    const struct python_layout *layout = python_layout_of(PY_MINOR_VERSION);
    check_frames(layout);
    check_code(layout);
    check_objects(layout);
    return failures != 0;
}

#endif
