check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_DIST += tests/bench tests/cli tests/dumps tests/fuzz tests/gpu tests/install tests/traces

include tests/fake/local.mk
include tests/stack/local.mk
include tests/unit/local.mk

check_PROGRAMS += tests/tools/make_trace tests/tools/make_training_trace
tests_tools_make_trace_LDADD = libtracebuilders.la libtrace.la libsupport.la $(JANSSON_LIBS)
tests_tools_make_training_trace_LDADD = libtracebuilders.la libtrace.la libsupport.la

if HAVE_CUDA
check_PROGRAMS += tests/tools/classify_calls
tests_tools_classify_calls_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_tools_classify_calls_LDADD = $(RECORD_LIBS)
endif

# Without -rpath libtool would make no shared library.
check_LTLIBRARIES += tests/tools/slow_disk.la
tests_tools_slow_disk_la_CFLAGS = $(WARNING_CFLAGS)
tests_tools_slow_disk_la_LDFLAGS = -module -avoid-version -rpath /nowhere

# Builds what the tests need, and runs none.
check-build: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES) $(check_PROGRAMS)

# PYTEST_FLAGS='-k graph -x' narrows a run.
PYTEST = python3 -m pytest
check-cli: all $(check_LTLIBRARIES) $(check_PROGRAMS)
	GTRACE_BUILD_DIR='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 \
	    $(PYTEST) -q -rfEs -p no:cacheprovider $(PYTEST_FLAGS) '$(abs_srcdir)/tests/cli'
check-local: check-cli

check-fuzz:
	$(srcdir)/tests/fuzz/run . reader
	$(srcdir)/tests/fuzz/run . commands
	$(srcdir)/tests/fuzz/run . capsule

.PHONY: check-build check-cli check-fuzz
