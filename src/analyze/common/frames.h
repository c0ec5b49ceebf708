/*
 * Which frames are the user's, and which line stands for a site. Names may be mangled or not. Any
 * id is safe, 0 included. Thread-safe.
 */
#ifndef GTRACE_ANALYZE_COMMON_FRAMES_H
#define GTRACE_ANALYZE_COMMON_FRAMES_H

#include "trace/model.h"

/* False for libraries, the interpreter, generated code, launch stubs and start-up code. */
bool frame_is_users(const struct trace_dictionary *dictionary, const struct trace_frame *frame);

/* For a Python frame: whether it is a framework's, the standard library's or generated. */
bool python_is_framework(const struct trace_frame *frame);

/* Whether torch.compile generated this Python file. */
bool file_is_inductors(const char *path);

/* How many of a site's innermost native frames are the CUDA runtime's and nvcc's launch stubs. */
size_t site_stub_depth(const struct trace_dictionary *dictionary, uint32_t site);

/* Whether a launch was of a kernel that a library or a compiler wrote, rather than the user. */
bool launch_is_library_code(const struct trace_dictionary *dictionary,
                            const struct trace_signature *launch);

/* The same, but not for a Triton kernel that somebody wrote by hand. */
bool launch_is_vendors(const struct trace_dictionary *dictionary,
                       const struct trace_signature *launch);

/* Whether one of the site's Python frames is in a file whose path has one of these parts. */
bool site_has_file(const struct trace_dictionary *dictionary, uint32_t site, const char *parts);

/* Whether an autotuner was trying a kernel out. */
bool site_is_autotuning(const struct trace_dictionary *dictionary, uint32_t site);

/* Whether one of the site's native frames is in a module whose file name starts like this. */
bool site_passes_through(const struct trace_dictionary *dictionary, uint32_t site,
                         const char *module);

/* "cell 12", or "cell" when its number is unknown, for a notebook's frame; otherwise NULL. */
const char *frame_notebook_cell(const struct trace_frame *frame, struct arena *arena);

/*
 * The user's innermost Python frame; failing that the user's innermost native frame; failing that
 * the innermost Python frame outside the frameworks, or any. NULL when there is none.
 */
const struct trace_frame *site_user_frame(const struct trace_dictionary *dictionary, uint32_t site);

/*
 * The one frame to show for a site: the innermost line of a model that lives in a package, if the
 * user's code called one, and otherwise site_user_frame().
 */
const struct trace_frame *site_line_frame(const struct trace_dictionary *dictionary, uint32_t site);

/*
 * The innermost Python frame in an installed package that is no framework, such as a library of
 * models. NULL when there is none, or a frame of the user's lies further in.
 */
const struct trace_frame *site_package_frame(const struct trace_dictionary *dictionary,
                                             uint32_t site);

/* "model.py:19", "cell 12, line 3", "main" or "app+0x1a2b". Never NULL. */
const char *frame_location(const struct trace_dictionary *dictionary,
                           const struct trace_frame *frame, struct arena *arena);

/* The location of site_line_frame(), or NULL when there is none. */
const char *site_location(const struct trace_dictionary *dictionary, uint32_t site,
                          struct arena *arena);

/* " at model.py:19", or "" when the line is unknown or a compiler's. */
const char *site_at(struct arena *arena, const struct trace_dictionary *dictionary, uint32_t site);

#endif
