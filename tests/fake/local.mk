EXTRA_DIST += tests/fake/README tests/fake/python tests/fake/tsan.supp

if HAVE_CUDA
# Without -rpath libtool would make no shared library. TSan is kept out of the doubles, so that
# their lock does not order the recorder's threads and hide its races.
FAKE_CFLAGS = $(AM_CFLAGS) -U_FORTIFY_SOURCE -fno-sanitize=thread -Wno-unused-parameter
FAKE_LDFLAGS = $(AM_LDFLAGS) -rpath /nowhere -Wl,-Bsymbolic

# A library of its own, since TSan must see the calls that it makes for libgtrace.so.
check_LTLIBRARIES += tests/fake/libhost.la
tests_fake_libhost_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libhost_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libhost_la_LDFLAGS = $(FAKE_LDFLAGS) -avoid-version
tests_fake_libhost_la_LIBADD = -ldl
tests_fake_libhost_la_SOURCES = \
	src/symbols/imports.c src/support/clock.c src/support/map.c src/symbols/elf_image.c \
	tests/fake/host/clock.c tests/fake/host/clock.h \
	tests/fake/host/heap.c tests/fake/host/heap.h

check_LTLIBRARIES += tests/fake/libcuda.la
tests_fake_libcuda_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libcuda_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libcuda_la_LDFLAGS = $(FAKE_LDFLAGS) -version-number 1
tests_fake_libcuda_la_LIBADD = tests/fake/libhost.la -ldl -lm
tests_fake_libcuda_la_SOURCES = \
	src/symbols/cubin.c src/symbols/elf_image.c src/symbols/imports.c \
	tests/fake/fake.h tests/fake/locked.h \
	tests/fake/driver/action.c tests/fake/driver/action.h \
	tests/fake/driver/allocation.c \
	tests/fake/driver/backing.c tests/fake/driver/backing.h \
	tests/fake/driver/call.c tests/fake/driver/call.h \
	tests/fake/driver/capture.c tests/fake/driver/capture.h \
	tests/fake/driver/context.c tests/fake/driver/context.h \
	tests/fake/driver/device.c \
	tests/fake/driver/event.c \
	tests/fake/driver/gpu.c tests/fake/driver/gpu.h \
	tests/fake/driver/graph.c tests/fake/driver/graph.h \
	tests/fake/driver/graph_editing.c \
	tests/fake/driver/graph_exec.c \
	tests/fake/driver/kernels.c \
	tests/fake/driver/operators.c \
	tests/fake/driver/kmd.c tests/fake/driver/kmd.h \
	tests/fake/driver/launch.c \
	tests/fake/driver/list.c tests/fake/driver/list.h \
	tests/fake/driver/memory.c tests/fake/driver/memory.h \
	tests/fake/driver/module.c tests/fake/driver/module.h \
	tests/fake/driver/sharing.c \
	tests/fake/driver/stream.c tests/fake/driver/stream.h \
	tests/fake/driver/transfer.c

FAKE_CUPTI = \
	tests/fake/cupti/activity.c \
	tests/fake/cupti/callbacks.c \
	tests/fake/cupti/internal.h \
	tests/fake/cupti/refusal.c \
	tests/fake/cupti/sharing.h

check_LTLIBRARIES += tests/fake/libcupti.la
tests_fake_libcupti_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libcupti_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libcupti_la_LDFLAGS = $(FAKE_LDFLAGS) -version-number 13
tests_fake_libcupti_la_LIBADD = tests/fake/libcuda.la
tests_fake_libcupti_la_SOURCES = $(FAKE_CUPTI) tests/fake/cupti/range_profiler.c

# A CUPTI from before the range profiler.
check_LTLIBRARIES += tests/fake/libcupti-old.la
tests_fake_libcupti_old_la_SOURCES = $(FAKE_CUPTI)
tests_fake_libcupti_old_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libcupti_old_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libcupti_old_la_LDFLAGS = $(FAKE_LDFLAGS) -version-number 12
tests_fake_libcupti_old_la_LIBADD = tests/fake/libcuda.la

check_LTLIBRARIES += tests/fake/libnvidia-ml.la
tests_fake_libnvidia_ml_la_SOURCES = tests/fake/nvml/nvml.c
tests_fake_libnvidia_ml_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libnvidia_ml_la_LDFLAGS = $(FAKE_LDFLAGS) -version-number 1

check_LTLIBRARIES += tests/fake/libc10.la tests/fake/libc10_cuda.la
tests_fake_libc10_la_SOURCES = tests/fake/torch/aten.c tests/fake/torch/c10.c tests/fake/torch/c10.h
tests_fake_libc10_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libc10_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libc10_la_LDFLAGS = $(FAKE_LDFLAGS) -avoid-version
tests_fake_libc10_cuda_la_SOURCES = tests/fake/torch/c10_cuda.c
tests_fake_libc10_cuda_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libc10_cuda_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libc10_cuda_la_LDFLAGS = $(FAKE_LDFLAGS) -avoid-version
tests_fake_libc10_cuda_la_LIBADD = tests/fake/libc10.la tests/fake/libcuda.la

check_LTLIBRARIES += tests/fake/libtorch_cuda.la
tests_fake_libtorch_cuda_la_SOURCES = tests/fake/torch/torch_cuda.c
tests_fake_libtorch_cuda_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libtorch_cuda_la_CFLAGS = $(FAKE_CFLAGS)
# Not symbolic: like PyTorch, it calls one of its own functions through a slot.
tests_fake_libtorch_cuda_la_LDFLAGS = $(AM_LDFLAGS) -rpath /nowhere -avoid-version
tests_fake_libtorch_cuda_la_LIBADD = tests/fake/libc10_cuda.la tests/fake/libc10.la

check_LTLIBRARIES += tests/fake/libtorch_cpu.la tests/fake/libsharer.la
tests_fake_libtorch_cpu_la_SOURCES = tests/fake/profiler/client.c
tests_fake_libtorch_cpu_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libtorch_cpu_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libtorch_cpu_la_LDFLAGS = $(FAKE_LDFLAGS) -avoid-version
tests_fake_libtorch_cpu_la_LIBADD = tests/fake/libcupti.la tests/fake/libcuda.la
tests_fake_libsharer_la_SOURCES = tests/fake/profiler/sharer.c
tests_fake_libsharer_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libsharer_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libsharer_la_LDFLAGS = $(FAKE_LDFLAGS) -avoid-version
tests_fake_libsharer_la_LIBADD = tests/fake/libcupti.la

check_LTLIBRARIES += tests/fake/libnccl.la tests/fake/xla_cuda_plugin.la
tests_fake_libnccl_la_SOURCES = tests/fake/nvtx/client.c
tests_fake_libnccl_la_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_libnccl_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_libnccl_la_LDFLAGS = $(FAKE_LDFLAGS) -version-number 2
tests_fake_libnccl_la_LIBADD = -ldl
tests_fake_xla_cuda_plugin_la_SOURCES = \
	tests/fake/nvtx/client.c tests/fake/nvtx/xla_pool.c tests/fake/profiler/client.c
tests_fake_xla_cuda_plugin_la_CPPFLAGS = $(RECORD_CPPFLAGS) -DFINDS_CUPTI
tests_fake_xla_cuda_plugin_la_CFLAGS = $(FAKE_CFLAGS)
tests_fake_xla_cuda_plugin_la_LDFLAGS = $(FAKE_LDFLAGS) -module -avoid-version
tests_fake_xla_cuda_plugin_la_LIBADD = tests/fake/libcuda.la -ldl

check_PROGRAMS += tests/fake/scenario
tests_fake_scenario_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_fake_scenario_CFLAGS = $(AM_CFLAGS) -g -Wno-unused-parameter
tests_fake_scenario_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_fake_scenario_LDADD = tests/fake/libcuda.la tests/fake/libhost.la -ldl
tests_fake_scenario_SOURCES = \
	tests/fake/scenarios/basics.c \
	tests/fake/scenarios/novelties.c \
	tests/fake/scenarios/profiled.c \
	tests/fake/scenarios/rings.c \
	tests/fake/scenarios/scenario.c tests/fake/scenarios/scenario.h \
	tests/fake/scenarios/signals.c \
	tests/fake/scenarios/threads.c

BUILT_SOURCES = tests/fake/call_names.h
CLEANFILES += tests/fake/call_names.h
tests/fake/call_names.h:
	$(AM_V_GEN)$(MKDIR_P) tests/fake && \
	echo '#include <cupti_driver_cbid.h>' | $(CC) $(CUDA_CPPFLAGS) -E - | \
	sed -n 's/.*_CBID_\(cu[A-Za-z0-9_]*\) *= *\([0-9]*\).*/[\2] = "\1",/p' >$@
endif
