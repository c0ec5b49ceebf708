ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/src \
	$(ZSTD_CFLAGS) $(DW_CFLAGS) $(JANSSON_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden $(WARNING_CFLAGS) $(SANITIZER_FLAGS)
AM_LDFLAGS = -pthread $(SANITIZER_FLAGS)
RECORD_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS) $(UNWIND_CFLAGS)

pkginclude_HEADERS = include/gtrace/format.h
dist_man_MANS = man/gtrace.1 man/gtrace-capsule.5 man/gtrace-format.5 man/libgtrace.7
dist_doc_DATA = \
	docs/architecture.md \
	docs/attribution.md \
	docs/findings.md \
	docs/frameworks.md \
	docs/install.md \
	docs/json.md \
	docs/origins.md \
	docs/performance.md \
	docs/postmortem.md \
	docs/profiling.md \
	docs/python.md \
	docs/report.png \
	docs/robustness.md \
	docs/steps.md \
	docs/stuck.md \
	docs/symptoms.md

CLEANFILES =
EXTRA_DIST = .clang-format .clang-tidy CHANGELOG.md autogen.sh packaging pyproject.toml \
	ruff.toml scripts

include src/local.mk
include tools/local.mk
include tests/local.mk

# Nothing links with libgtrace.so, and the .la file would name the folder that it was installed in.
install-exec-hook:
	rm -f '$(DESTDIR)$(libdir)/libgtrace.la'
uninstall-hook:
	rm -f '$(DESTDIR)$(libdir)/libgtrace.so'

dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -rf {} +
