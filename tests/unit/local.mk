EXTRA_DIST += tests/unit/empty/string
unit_tests =
check_PROGRAMS += $(unit_tests)
TESTS = $(unit_tests)
AM_TESTS_ENVIRONMENT = export TSAN_OPTIONS="suppressions='$(abs_srcdir)/tests/unit/tsan.supp'";
EXTRA_DIST += tests/unit/tsan.supp

check_LTLIBRARIES += libtracebuilders.la
libtracebuilders_la_SOURCES = \
	tests/unit/support/build.c tests/unit/support/build.h \
	tests/unit/support/image.c tests/unit/support/image.h

if HAVE_CUDA
unit_tests += tests/unit/test_range_profiler_abi
tests_unit_test_range_profiler_abi_CPPFLAGS = $(RECORD_CPPFLAGS) -I$(srcdir)/tests/unit/empty
endif

if HAVE_CHECK
check_LTLIBRARIES += libtestsupport.la libanalyzetests.la
libtestsupport_la_SOURCES = tests/unit/support/suite.c tests/unit/support/suite.h
libtestsupport_la_LIBADD = libtracebuilders.la $(CHECK_LIBS)
libanalyzetests_la_SOURCES = \
	tests/unit/analyze/scene.c tests/unit/analyze/scene.h \
	tests/unit/analyze/simulator.c tests/unit/analyze/simulator.h

unit_tests += \
	tests/unit/test_blame \
	tests/unit/test_blame_simulated \
	tests/unit/test_claim \
	tests/unit/test_codec \
	tests/unit/test_cubin \
	tests/unit/test_advice \
	tests/unit/test_diagnosis \
	tests/unit/test_findings \
	tests/unit/test_formats \
	tests/unit/test_frames \
	tests/unit/test_job \
	tests/unit/test_mappings \
	tests/unit/test_names \
	tests/unit/test_notice \
	tests/unit/test_output \
	tests/unit/test_profile \
	tests/unit/test_reader \
	tests/unit/test_reruns \
	tests/unit/test_secrets \
	tests/unit/test_store \
	tests/unit/test_support \
	tests/unit/test_values

UNIT_LDADD = libtestsupport.la libtrace.la libsupport.la
tests_unit_test_codec_LDADD = $(UNIT_LDADD)
tests_unit_test_cubin_LDADD = libsymbols.la $(UNIT_LDADD)
tests_unit_test_reader_LDADD = $(UNIT_LDADD)
tests_unit_test_secrets_LDADD = $(UNIT_LDADD)
tests_unit_test_store_SOURCES = tests/unit/test_store.c src/capsule/store.c
tests_unit_test_store_CPPFLAGS = $(AM_CPPFLAGS)
tests_unit_test_store_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=fstatvfs
tests_unit_test_store_LDADD = $(UNIT_LDADD)
tests_unit_test_support_LDADD = $(UNIT_LDADD)
tests_unit_test_cubin_SOURCES = tests/unit/test_cubin.c src/record/cuda/cubin.c

ANALYZE_LDADD = libanalyzetests.la libwords.la libanalyze.la $(UNIT_LDADD)
tests_unit_test_mappings_LDADD = libkmd.la $(ANALYZE_LDADD)
tests_unit_test_blame_LDADD = $(ANALYZE_LDADD)
tests_unit_test_blame_simulated_LDADD = $(ANALYZE_LDADD)
tests_unit_test_advice_LDADD = $(ANALYZE_LDADD)
tests_unit_test_diagnosis_LDADD = $(ANALYZE_LDADD)
tests_unit_test_findings_LDADD = $(ANALYZE_LDADD)
tests_unit_test_frames_LDADD = $(ANALYZE_LDADD)
tests_unit_test_job_LDADD = $(ANALYZE_LDADD)
tests_unit_test_profile_LDADD = $(ANALYZE_LDADD)
tests_unit_test_reruns_LDADD = $(ANALYZE_LDADD)
tests_unit_test_values_LDADD = $(ANALYZE_LDADD)
tests_unit_test_formats_LDADD = libreport.la libwords.la libanalyze.la $(UNIT_LDADD)
tests_unit_test_names_LDADD = $(UNIT_LDADD)

OUTPUT_TEST_FILES = \
	src/record/host/notice.c src/record/host/own_thread.c \
	src/record/host/settings.c
tests_unit_test_claim_SOURCES = tests/unit/test_claim.c $(OUTPUT_TEST_FILES)
tests_unit_test_claim_CPPFLAGS = $(AM_CPPFLAGS)
tests_unit_test_claim_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=fcntl
tests_unit_test_claim_LDADD = liboutput.la libanalyze.la $(UNIT_LDADD)
tests_unit_test_notice_SOURCES = tests/unit/test_notice.c src/record/host/notice.c
tests_unit_test_notice_CPPFLAGS = $(AM_CPPFLAGS)
tests_unit_test_notice_LDADD = $(UNIT_LDADD)
tests_unit_test_output_SOURCES = tests/unit/test_output.c $(OUTPUT_TEST_FILES)
tests_unit_test_output_CPPFLAGS = $(AM_CPPFLAGS)
tests_unit_test_output_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=pwrite,--wrap=access,--wrap=fstatvfs
tests_unit_test_output_LDADD = liboutput.la libanalyze.la $(UNIT_LDADD)

if HAVE_CUDA
unit_tests += \
	tests/unit/test_native_stack \
	tests/unit/test_occupancy \
	tests/unit/test_origins \
	tests/unit/test_site

tests_unit_test_native_stack_LDADD = tests/stack/libcapture.la $(UNIT_LDADD)
tests_unit_test_site_LDADD = tests/stack/libcapture.la $(UNIT_LDADD)
tests_unit_test_site_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=dl_iterate_phdr
tests_unit_test_occupancy_SOURCES = tests/unit/test_occupancy.c src/record/profile/timing/occupancy.c
tests_unit_test_occupancy_CPPFLAGS = $(RECORD_CPPFLAGS)
tests_unit_test_occupancy_LDADD = $(UNIT_LDADD)
tests_unit_test_origins_SOURCES = tests/unit/test_origins.c src/record/profile/timing/origins.c
tests_unit_test_origins_CPPFLAGS = $(AM_CPPFLAGS)
tests_unit_test_origins_LDADD = $(UNIT_LDADD)
endif
endif
