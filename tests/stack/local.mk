EXTRA_DIST += \
	tests/stack/borrowed_frames.py \
	tests/stack/displaced_destructor.py \
	tests/stack/forward_frames.py \
	tests/stack/late_capture.py \
	tests/stack/notebook_frames.py \
	tests/stack/own_frames.py \
	tests/stack/probe.py \
	tests/stack/python_layout.c \
	tests/stack/real_layouts.py \
	tests/stack/real_nodes.py \
	tests/stack/shutdown.py

if HAVE_CUDA
# Without -rpath libtool would make no shared library.
STACK_MODULE_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -rpath /nowhere -Wl,--build-id

check_LTLIBRARIES += tests/stack/libstackalone.la tests/stack/probe.la tests/stack/engine.la
tests_stack_libstackalone_la_SOURCES = \
	tests/stack/notices.c src/record/adapters/autograd_stack.c src/record/host/adapter.c \
	src/record/adapters/autograd_nodes.c src/record/host/own_thread.c
tests_stack_libstackalone_la_CPPFLAGS = $(AM_CPPFLAGS)
tests_stack_libstackalone_la_LIBADD = libstack.la libprobes.la libsymbols.la
tests_stack_probe_la_SOURCES = tests/stack/probe.c tests/stack/probe.h
tests_stack_probe_la_LDFLAGS = $(STACK_MODULE_LDFLAGS)
tests_stack_probe_la_LIBADD = tests/stack/libstackalone.la libsupport.la
tests_stack_engine_la_SOURCES = tests/stack/engine.c tests/stack/nodes.c
tests_stack_engine_la_LDFLAGS = $(STACK_MODULE_LDFLAGS)

check_LTLIBRARIES += tests/stack/intrusive_engine.la tests/stack/binding.la
tests_stack_intrusive_engine_la_SOURCES = $(tests_stack_engine_la_SOURCES)
tests_stack_intrusive_engine_la_CPPFLAGS = -DINTRUSIVE
tests_stack_intrusive_engine_la_LDFLAGS = $(STACK_MODULE_LDFLAGS)
tests_stack_binding_la_LDFLAGS = $(STACK_MODULE_LDFLAGS)

check_LTLIBRARIES += tests/stack/layouts.la
tests_stack_layouts_la_SOURCES = tests/stack/layouts.c src/record/adapters/pytorch_layouts.c \
	src/record/host/libraries.c
tests_stack_layouts_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_stack_layouts_la_LDFLAGS = $(STACK_MODULE_LDFLAGS)
tests_stack_layouts_la_LIBADD = tests/stack/libstackalone.la libanalyze.la libtrace.la libsupport.la

check_PROGRAMS += tests/stack/embed
tests_stack_embed_LDADD = -ldl

if HAVE_CHECK
check_LTLIBRARIES += tests/stack/plugin_one.la tests/stack/plugin_two.la tests/stack/libcapture.la
tests_stack_plugin_one_la_SOURCES = tests/stack/plugin.c
tests_stack_plugin_one_la_LDFLAGS = $(STACK_MODULE_LDFLAGS)
tests_stack_plugin_two_la_SOURCES = tests/stack/plugin.c
tests_stack_plugin_two_la_CPPFLAGS = -DPLUGIN_NAME=plugin_two -DPLUGIN_SLOTS=8
tests_stack_plugin_two_la_LDFLAGS = $(STACK_MODULE_LDFLAGS)
tests_stack_libcapture_la_SOURCES = tests/stack/capture.c tests/stack/capture.h
tests_stack_libcapture_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DPLUGIN_FOLDER='"$(abs_builddir)/tests/stack/.libs"'
tests_stack_libcapture_la_LIBADD = tests/stack/libstackalone.la
endif
endif
