noinst_LTLIBRARIES = libsupport.la libtrace.la libanalyze.la libreport.la libprobes.la liboutput.la

libsupport_la_SOURCES = \
	src/support/arena.c src/support/arena.h \
	src/support/array.c src/support/array.h \
	src/support/buffer.c src/support/buffer.h \
	src/support/compiler.h \
	src/support/lock.h \
	src/support/map.c src/support/map.h \
	src/support/parse.c src/support/parse.h \
	src/support/shell.c src/support/shell.h \
	src/support/text.c src/support/text.h \
	src/support/units.c src/support/units.h

libtrace_la_LIBADD = $(ZSTD_LIBS)
libtrace_la_SOURCES = \
	src/trace/batch.h \
	src/trace/block.c src/trace/block.h \
	src/trace/codec.h \
	src/trace/cursor.c src/trace/cursor.h \
	src/trace/decode.c \
	src/trace/encode.c \
	src/trace/events.c src/trace/events.h \
	src/trace/index.c src/trace/index.h \
	src/trace/liveness.c src/trace/liveness.h \
	src/trace/lookup.c src/trace/lookup.h \
	src/trace/model.h \
	src/trace/reader.c src/trace/reader.h \
	src/trace/schema.c src/trace/schema.h \
	src/trace/schema_tables.c \
	src/trace/segment.c src/trace/segment.h \
	src/trace/source.c src/trace/source.h \
	src/trace/spool.c src/trace/spool.h \
	src/trace/validate.c src/trace/validate.h \
	src/trace/walk.c src/trace/walk.h \
	src/trace/writer.c src/trace/writer.h

libanalyze_la_SOURCES = \
	src/analyze/accusation.c src/analyze/accusation.h \
	src/analyze/advice.c src/analyze/advice.h \
	src/analyze/arguments.c src/analyze/arguments.h \
	src/analyze/background.h \
	src/analyze/blame.c src/analyze/blame.h \
	src/analyze/candidates.c src/analyze/candidates.h \
	src/analyze/changes.c \
	src/analyze/diagnosis.c src/analyze/diagnosis.h \
	src/analyze/errors.c src/analyze/errors.h \
	src/analyze/finding.c src/analyze/finding.h \
	src/analyze/frames.c src/analyze/frames.h \
	src/analyze/hardware.c src/analyze/hardware.h \
	src/analyze/index.c src/analyze/index.h \
	src/analyze/job.c src/analyze/job.h \
	src/analyze/job_cause.c \
	src/analyze/job_member.c \
	src/analyze/job_parts.h \
	src/analyze/job_runs.c \
	src/analyze/keep.c src/analyze/keep.h \
	src/analyze/ledger.c src/analyze/ledger.h \
	src/analyze/memory_answer.c src/analyze/memory_answer.h \
	src/analyze/names.c src/analyze/names.h \
	src/analyze/neighbours.c \
	src/analyze/ordering.c src/analyze/ordering.h \
	src/analyze/profile.c src/analyze/profile.h \
	src/analyze/profile_histogram.c src/analyze/profile_histogram.h \
	src/analyze/profile_idle.c src/analyze/profile_idle.h \
	src/analyze/profile_rows.c src/analyze/profile_rows.h \
	src/analyze/prototype.c src/analyze/prototype.h \
	src/analyze/rank.c src/analyze/rank.h \
	src/analyze/remark.h \
	src/analyze/replay.c src/analyze/replay.h \
	src/analyze/sanitizer.c \
	src/analyze/summary.c src/analyze/summary.h \
	src/analyze/timing.c src/analyze/timing.h \
	src/analyze/words.c src/analyze/words.h \
	src/analyze/work.c src/analyze/work.h

libreport_la_LIBADD = $(DW_LIBS) $(JANSSON_LIBS) -liberty
libreport_la_SOURCES = \
	src/report/dwarf_frames.c src/report/dwarf_frames.h \
	src/report/elf_file.c src/report/elf_file.h \
	src/report/event_log.c src/report/event_log.h \
	src/report/gaps.c src/report/gaps.h \
	src/report/html/flame.c \
	src/report/html/markup.c src/report/html/markup.h \
	src/report/html/memory_chart.c \
	src/report/html/page.c src/report/html/page.h \
	src/report/html/sections.h \
	src/report/html/stack.c \
	src/report/html/streams.c \
	src/report/html/verdict.c \
	src/report/json.c src/report/json.h \
	src/report/json_call.c \
	src/report/json_incident.c \
	src/report/json_memory.c \
	src/report/json_parts.h \
	src/report/json_report.c \
	src/report/local_file.c src/report/local_file.h \
	src/report/names.c src/report/names.h \
	src/report/profile/columns.c src/report/profile/columns.h \
	src/report/profile/folded.c src/report/profile/folded.h \
	src/report/profile/report.c src/report/profile/report.h \
	src/report/profile/top.h \
	src/report/profile/top_data.c \
	src/report/profile/top_text.c \
	src/report/report.h \
	src/report/style.c src/report/style.h \
	src/report/symbols.c src/report/symbols.h \
	src/report/text_blame.c \
	src/report/text_job.c \
	src/report/text_memory.c \
	src/report/text_parts.h \
	src/report/text_report.c \
	src/report/text_run.c \
	src/report/text_stack.c \
	src/report/timeline/memory.c src/report/timeline/memory.h \
	src/report/timeline/timeline.c src/report/timeline/timeline.h \
	src/report/timeline/tracks.c src/report/timeline/tracks.h \
	src/report/wording.c src/report/wording.h
nodist_libreport_la_SOURCES = stylesheet.c
EXTRA_DIST += src/report/html/page.css
CLEANFILES += stylesheet.c

stylesheet.c: $(srcdir)/src/report/html/page.css
	$(AM_V_GEN){ echo '#include "report/html/sections.h"' && \
		echo 'const char html_stylesheet[] = {' && \
		od -An -v -tu1 $(srcdir)/src/report/html/page.css | sed 's/[0-9][0-9]*/&,/g' && \
		echo '0};'; } >$@.tmp && mv $@.tmp $@

# What the recorder shares with `gtrace doctor`. It needs no CUDA headers.
libprobes_la_LIBADD = -ldl
libprobes_la_SOURCES = \
	src/record/cupti_search.c src/record/cupti_search.h \
	src/record/nvml/library.c src/record/nvml/library.h \
	src/record/profile/range_profiler.c src/record/profile/range_profiler.h \
	src/record/profile/range_profiler_abi.h \
	src/record/profile/refusal.c src/record/profile/refusal.h \
	src/record/stack/python_layout.c src/record/stack/python_layout.h

liboutput_la_SOURCES = \
	src/record/output/claim.c src/record/output/claim.h \
	src/record/output/file.c src/record/output/file.h \
	src/record/output/handle.c src/record/output/handle.h \
	src/record/output/lineage.c src/record/output/lineage.h \
	src/record/output/log.c src/record/output/log.h \
	src/record/output/names.c src/record/output/names.h \
	src/record/output/output.c src/record/output/output.h \
	src/record/output/process.c src/record/output/process.h \
	src/record/output/rank.c src/record/output/rank.h \
	src/record/output/trim.c src/record/output/trim.h

EXTRA_DIST += src/record/libgtrace.map
if HAVE_CUDA
noinst_LTLIBRARIES += libstack.la
libstack_la_CPPFLAGS = $(RECORD_CPPFLAGS)
libstack_la_SOURCES = \
	src/record/stack/elf_image.c src/record/stack/elf_image.h \
	src/record/stack/frame.c src/record/stack/frame.h \
	src/record/stack/interpreter.c src/record/stack/interpreter.h \
	src/record/stack/loader.c src/record/stack/loader.h \
	src/record/stack/loan.c src/record/stack/loan.h \
	src/record/stack/lock.c src/record/stack/lock.h \
	src/record/stack/module.c src/record/stack/module.h \
	src/record/stack/native.c src/record/stack/native.h \
	src/record/stack/notebook.c src/record/stack/notebook.h \
	src/record/stack/peek.c src/record/stack/peek.h \
	src/record/stack/python_lines.c \
	src/record/stack/python_object.c src/record/stack/python_object.h \
	src/record/stack/python_stack.c src/record/stack/python_stack.h \
	src/record/stack/raw_key.h \
	src/record/stack/regular_file.c src/record/stack/regular_file.h \
	src/record/stack/site.c src/record/stack/site.h \
	src/record/stack/site_annotate.c \
	src/record/stack/site_export.c src/record/stack/site_export.h \
	src/record/stack/site_table.c src/record/stack/site_table.h \
	src/record/stack/source.c src/record/stack/source.h \
	src/record/stack/step.c src/record/stack/step.h \
	src/record/stack/symbol_table.c src/record/stack/symbol_table.h

lib_LTLIBRARIES = libgtrace.la
libgtrace_la_CPPFLAGS = $(RECORD_CPPFLAGS)
libgtrace_la_SOURCES = src/record/inject.c
libgtrace_la_LIBADD = $(RECORD_LIBS)
RECORD_LIBS = \
	librecord.la libstack.la liboutput.la libprobes.la libanalyze.la libtrace.la libsupport.la
# nodelete: its threads and handlers outlive any dlclose.
libgtrace_la_LDFLAGS = $(AM_LDFLAGS) $(LIBRARY_RUNPATH) -module -avoid-version -Wl,-z,nodelete \
	-Wl,--as-needed -Wl,--version-script=$(srcdir)/src/record/libgtrace.map
EXTRA_libgtrace_la_DEPENDENCIES = src/record/libgtrace.map

noinst_LTLIBRARIES += librecord.la
librecord_la_CPPFLAGS = $(RECORD_CPPFLAGS)
librecord_la_SOURCES = \
	src/record/allocations.c src/record/allocations.h \
	src/record/calls/call.h \
	src/record/calls/capture.c src/record/calls/capture.h \
	src/record/calls/catalogue.c src/record/calls/catalogue.h \
	src/record/calls/copies.c src/record/calls/copies.h \
	src/record/calls/dispatch.c src/record/calls/dispatch.h \
	src/record/calls/failure.c src/record/calls/failure.h \
	src/record/calls/graphs.c \
	src/record/calls/launches.c \
	src/record/calls/lifecycle.c src/record/calls/lifecycle.h \
	src/record/calls/memory.c \
	src/record/calls/newer.h \
	src/record/calls/ordering.c \
	src/record/calls/resources.c src/record/calls/resources.h \
	src/record/calls/runtime.c src/record/calls/runtime.h \
	src/record/clock.c src/record/clock.h \
	src/record/collector.c src/record/collector.h \
	src/record/cubin.c src/record/cubin.h \
	src/record/devices.c src/record/devices.h \
	src/record/driver.c src/record/driver.h \
	src/record/exporter.c src/record/exporter.h \
	src/record/graph/compile.c src/record/graph/compile.h \
	src/record/graph/exec.c src/record/graph/exec.h \
	src/record/graph/layout.c src/record/graph/layout.h \
	src/record/graph/marker_code.c src/record/graph/marker_code.h \
	src/record/graph/markers.c src/record/graph/markers.h \
	src/record/graph/origins.c src/record/graph/origins.h \
	src/record/graph/version.c src/record/graph/version.h \
	src/record/graph/work.c src/record/graph/work.h \
	src/record/incident/announce.c src/record/incident/announce.h \
	src/record/incident/audit.c src/record/incident/audit.h \
	src/record/incident/hang.c src/record/incident/hang.h \
	src/record/incident/incident.c src/record/incident/incident.h \
	src/record/incident/mappings.c src/record/incident/mappings.h \
	src/record/incident/publish.c src/record/incident/publish.h \
	src/record/incident/signals.c src/record/incident/signals.h \
	src/record/incident/snapshot.c src/record/incident/snapshot.h \
	src/record/journal.c src/record/journal.h \
	src/record/kernel.c src/record/kernel.h \
	src/record/libraries.c src/record/libraries.h \
	src/record/notice.c src/record/notice.h \
	src/record/nvml/health.c src/record/nvml/health.h \
	src/record/nvml/utilization.c src/record/nvml/utilization.h \
	src/record/nvml/xids.c src/record/nvml/xids.h \
	src/record/operation.c src/record/operation.h \
	src/record/own_thread.c src/record/own_thread.h \
	src/record/profile/activity.c src/record/profile/activity.h \
	src/record/profile/counters.c src/record/profile/counters.h \
	src/record/profile/launch_choice.c src/record/profile/launch_choice.h \
	src/record/profile/nvtx.c \
	src/record/profile/occupancy.c src/record/profile/occupancy.h \
	src/record/profile/origins.c src/record/profile/origins.h \
	src/record/profile/profile.c src/record/profile/profile.h \
	src/record/profile/ranges.c src/record/profile/ranges.h \
	src/record/profile/spans.c src/record/profile/spans.h \
	src/record/profile/timing.c src/record/profile/timing.h \
	src/record/profile/window.c src/record/profile/window.h \
	src/record/progress/connections.c src/record/progress/connections.h \
	src/record/progress/context.c src/record/progress/context.h \
	src/record/progress/frontier.c src/record/progress/frontier.h \
	src/record/progress/mark.c src/record/progress/mark.h \
	src/record/progress/pinned.c src/record/progress/pinned.h \
	src/record/progress/query.c src/record/progress/query.h \
	src/record/progress/queue.c src/record/progress/queue.h \
	src/record/progress/sampler.c src/record/progress/sampler.h \
	src/record/progress/stops.c src/record/progress/stops.h \
	src/record/progress/stream.c src/record/progress/stream.h \
	src/record/progress/unrecognised.c src/record/progress/unrecognised.h \
	src/record/progress/watched.c src/record/progress/watched.h \
	src/record/progress/watcher.c src/record/progress/watcher.h \
	src/record/rivals.c src/record/rivals.h \
	src/record/settings.c src/record/settings.h \
	src/record/subscription.c src/record/subscription.h \
	src/record/thread.c src/record/thread.h \
	src/record/totals.c src/record/totals.h
endif
