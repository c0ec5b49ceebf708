noinst_LTLIBRARIES = \
	libsupport.la libtrace.la libsymbols.la libdebuginfo.la libanalyze.la libwords.la \
	libreport.la libkmd.la libprobes.la liboutput.la libchannel.la libcapsule.la

libsupport_la_LIBADD = -liberty
libsupport_la_SOURCES = \
	src/support/arena.c src/support/arena.h \
	src/support/array.c src/support/array.h \
	src/support/buffer.c src/support/buffer.h \
	src/support/clock.c src/support/clock.h \
	src/support/compiler.h \
	src/support/demangle.c src/support/demangle.h \
	src/support/disk.c src/support/disk.h \
	src/support/file.c src/support/file.h \
	src/support/isolate.c src/support/isolate.h \
	src/support/lock.c src/support/lock.h \
	src/support/map.c src/support/map.h \
	src/support/parse.c src/support/parse.h \
	src/support/secrets.c src/support/secrets.h \
	src/support/shell.c src/support/shell.h \
	src/support/spans.c src/support/spans.h \
	src/support/text.c src/support/text.h \
	src/support/units.c src/support/units.h \
	src/support/words.c src/support/words.h

libtrace_la_LIBADD = $(ZSTD_LIBS)
libtrace_la_SOURCES = \
	src/trace/assertion_text.c src/trace/assertion_text.h \
	src/trace/batch.h \
	src/trace/block.c src/trace/block.h \
	src/trace/codec.h \
	src/trace/cursor.c src/trace/cursor.h \
	src/trace/decode.c \
	src/trace/encode.c \
	src/trace/errors.c src/trace/errors.h \
	src/trace/events.c src/trace/events.h \
	src/trace/fields.h \
	src/trace/index.c src/trace/index.h \
	src/trace/liveness.c src/trace/liveness.h \
	src/trace/lookup.c src/trace/lookup.h \
	src/trace/model.h \
	src/trace/reader.c src/trace/reader.h \
	src/trace/reading.h \
	src/trace/redact.c src/trace/redact.h \
	src/trace/schema.c src/trace/schema.h \
	src/trace/segment.c src/trace/segment.h \
	src/trace/source.c src/trace/source.h \
	src/trace/spool.c src/trace/spool.h \
	src/trace/validate.c src/trace/validate.h \
	src/trace/walk.c src/trace/walk.h \
	src/trace/writer.c src/trace/writer.h

libsymbols_la_SOURCES = \
	src/symbols/cubin.c src/symbols/cubin.h \
	src/symbols/elf_image.c src/symbols/elf_image.h \
	src/symbols/imports.c src/symbols/imports.h \
	src/symbols/source.c src/symbols/source.h \
	src/symbols/symbol_table.c src/symbols/symbol_table.h

# The part of src/symbols/ that needs elfutils, which libgtrace.so does without.
libdebuginfo_la_LIBADD = $(DW_LIBS)
libdebuginfo_la_SOURCES = \
	src/symbols/device_code.c src/symbols/device_code.h \
	src/symbols/device_lines.c src/symbols/device_lines.h \
	src/symbols/dwarf_frames.c src/symbols/dwarf_frames.h \
	src/symbols/elf_bytes.c src/symbols/elf_bytes.h \
	src/symbols/elf_file.c src/symbols/elf_file.h \
	src/symbols/resolver.c src/symbols/resolver.h

libkmd_la_SOURCES = \
	src/kmd/abi.h \
	src/kmd/instruction.c src/kmd/instruction.h \
	src/kmd/kmd.c src/kmd/kmd.h \
	src/kmd/mappings.c src/kmd/mappings.h

libanalyze_la_SOURCES = \
	src/analyze/blame/blame.c src/analyze/blame/blame.h \
	src/analyze/blame/candidates.c src/analyze/blame/candidates.h \
	src/analyze/blame/doubts.c src/analyze/blame/doubts.h \
	src/analyze/blame/finished.c src/analyze/blame/finished.h \
	src/analyze/blame/rank.c src/analyze/blame/rank.h \
	src/analyze/blame/reruns.c src/analyze/blame/reruns.h \
	src/analyze/blame/suspect.h \
	src/analyze/common/dictionary_merge.c src/analyze/common/dictionary_merge.h \
	src/analyze/common/frames.c src/analyze/common/frames.h \
	src/analyze/common/layout.c src/analyze/common/layout.h \
	src/analyze/common/names.c src/analyze/common/names.h \
	src/analyze/common/operators.c src/analyze/common/operators.h \
	src/analyze/common/pools.c src/analyze/common/pools.h \
	src/analyze/diagnosis/diagnosis.c src/analyze/diagnosis/diagnosis.h \
	src/analyze/diagnosis/ending.c src/analyze/diagnosis/ending.h \
	src/analyze/diagnosis/rejection.c src/analyze/diagnosis/rejection.h \
	src/analyze/findings/arguments.c src/analyze/findings/arguments.h \
	src/analyze/findings/changes.c src/analyze/findings/changes.h \
	src/analyze/findings/fault_place.c src/analyze/findings/fault_place.h \
	src/analyze/findings/finding.c src/analyze/findings/finding.h \
	src/analyze/findings/hardware.c src/analyze/findings/hardware.h \
	src/analyze/findings/neighbours.c src/analyze/findings/neighbours.h \
	src/analyze/findings/origin.c src/analyze/findings/origin.h \
	src/analyze/findings/stale_graph.c src/analyze/findings/stale_graph.h \
	src/analyze/flow/dataflow.c src/analyze/flow/dataflow.h \
	src/analyze/flow/refill.c src/analyze/flow/refill.h \
	src/analyze/flow/sought.c src/analyze/flow/sought.h \
	src/analyze/incident/assertion.c src/analyze/incident/assertion.h \
	src/analyze/incident/collectives.c src/analyze/incident/collectives.h \
	src/analyze/incident/fault.c src/analyze/incident/fault.h \
	src/analyze/incident/index.c src/analyze/incident/index.h \
	src/analyze/incident/ordering.c src/analyze/incident/ordering.h \
	src/analyze/incident/prototype.c src/analyze/incident/prototype.h \
	src/analyze/incident/replay.c src/analyze/incident/replay.h \
	src/analyze/incident/timing.c src/analyze/incident/timing.h \
	src/analyze/incident/uses.c src/analyze/incident/uses.h \
	src/analyze/incident/work.c src/analyze/incident/work.h \
	src/analyze/job/cause.c src/analyze/job/cause.h \
	src/analyze/job/conclude.c src/analyze/job/conclude.h \
	src/analyze/job/job.c src/analyze/job/job.h \
	src/analyze/job/groups.c src/analyze/job/groups.h \
	src/analyze/job/member.h \
	src/analyze/job/peers.c src/analyze/job/peers.h \
	src/analyze/job/prune.c src/analyze/job/prune.h \
	src/analyze/job/runs.c src/analyze/job/runs.h \
	src/analyze/job/straggler.c src/analyze/job/straggler.h \
	src/analyze/job/waits.c src/analyze/job/waits.h \
	src/analyze/steps/causes.c src/analyze/steps/causes.h \
	src/analyze/steps/compare.c src/analyze/steps/compare.h \
	src/analyze/steps/period.c src/analyze/steps/period.h \
	src/analyze/steps/phase.c src/analyze/steps/phase.h \
	src/analyze/steps/step.h \
	src/analyze/steps/steps.c src/analyze/steps/steps.h \
	src/analyze/steps/activity.c src/analyze/steps/activity.h \
	src/analyze/steps/wall_clock.c src/analyze/steps/wall_clock.h \
	src/analyze/steps/stretch.c src/analyze/steps/stretch.h \
	src/analyze/usage/copies.c src/analyze/usage/copies.h \
	src/analyze/usage/histogram.c src/analyze/usage/histogram.h \
	src/analyze/usage/holders.c src/analyze/usage/holders.h \
	src/analyze/usage/idle.c src/analyze/usage/idle.h \
	src/analyze/usage/launch_counts.c src/analyze/usage/launch_counts.h \
	src/analyze/usage/levels.c src/analyze/usage/levels.h \
	src/analyze/usage/live_memory.c src/analyze/usage/live_memory.h \
	src/analyze/usage/profile.c src/analyze/usage/profile.h \
	src/analyze/usage/profile_rows.c src/analyze/usage/profile_rows.h \
	src/analyze/usage/summarize.c src/analyze/usage/summarize.h \
	src/analyze/usage/tensor_history.c src/analyze/usage/tensor_history.h \
	src/analyze/usage/summary.h \
	src/analyze/values/buffers.c src/analyze/values/buffers.h \
	src/analyze/values/element.c src/analyze/values/element.h \
	src/analyze/values/extent.c src/analyze/values/extent.h \
	src/analyze/values/memory_source.h \
	src/analyze/values/outliers.c src/analyze/values/outliers.h \
	src/analyze/values/suspicion.c src/analyze/values/suspicion.h

# The part of src/report/ that libgtrace.so needs to announce a failure.
libwords_la_SOURCES = \
	src/report/words/advice.c src/report/words/advice.h \
	src/report/words/blame.c src/report/words/blame.h \
	src/report/words/commands.c src/report/words/commands.h \
	src/report/words/fault.c src/report/words/fault.h \
	src/report/words/findings.c src/report/words/findings.h \
	src/report/words/gaps.c src/report/words/gaps.h \
	src/report/words/hardware.c src/report/words/hardware.h \
	src/report/words/job.c src/report/words/job.h \
	src/report/words/memory.c src/report/words/memory.h \
	src/report/words/names.c src/report/words/names.h \
	src/report/words/nans.c src/report/words/nans.h \
	src/report/words/origin.c src/report/words/origin.h \
	src/report/words/postmortem.c src/report/words/postmortem.h \
	src/report/words/rejection.c src/report/words/rejection.h \
	src/report/words/remark.h \
	src/report/words/step.c src/report/words/step.h \
	src/report/words/wall_clock.c src/report/words/wall_clock.h \
	src/report/words/ending.c src/report/words/ending.h \
	src/report/words/things.c src/report/words/things.h \
	src/report/words/values.c src/report/words/values.h \
	src/report/words/verdict.c src/report/words/verdict.h

libreport_la_LIBADD = $(JANSSON_LIBS)
libreport_la_SOURCES = \
	src/report/blocks/block.c src/report/blocks/block.h \
	src/report/blocks/cause.c \
	src/report/blocks/errors.c \
	src/report/blocks/job.c \
	src/report/blocks/ending.c \
	src/report/blocks/memory.c \
	src/report/blocks/nans.c \
	src/report/blocks/origin.c \
	src/report/blocks/parts.h \
	src/report/blocks/report.c \
	src/report/blocks/run.c \
	src/report/blocks/stack.c \
	src/report/blocks/suspects.c \
	src/report/common/report.h \
	src/report/common/style.c src/report/common/style.h \
	src/report/html/blocks.c \
	src/report/html/chart.c src/report/html/chart.h \
	src/report/html/flame.c \
	src/report/html/markup.c src/report/html/markup.h \
	src/report/html/memory_chart.c \
	src/report/html/page.c src/report/html/page.h \
	src/report/html/sections.h \
	src/report/html/stack.c \
	src/report/html/step.c \
	src/report/html/streams.c \
	src/report/json/call.c \
	src/report/json/incident.c \
	src/report/json/json.c src/report/json/json.h \
	src/report/json/memory.c \
	src/report/json/parts.h \
	src/report/json/postmortem.c \
	src/report/json/report.c \
	src/report/json/step.c \
	src/report/log/event_log.c src/report/log/event_log.h \
	src/report/profile/columns.c src/report/profile/columns.h \
	src/report/profile/diff.c src/report/profile/diff.h \
	src/report/profile/folded.c src/report/profile/folded.h \
	src/report/profile/report.c src/report/profile/report.h \
	src/report/profile/top.h \
	src/report/profile/top_data.c \
	src/report/profile/top_text.c \
	src/report/text/text.c src/report/text/text.h \
	src/report/timeline/memory.c src/report/timeline/memory.h \
	src/report/timeline/timeline.c src/report/timeline/timeline.h \
	src/report/timeline/tracks.c src/report/timeline/tracks.h
nodist_libreport_la_SOURCES = stylesheet.c
EXTRA_DIST += src/report/html/page.css
CLEANFILES += stylesheet.c

stylesheet.c: $(srcdir)/src/report/html/page.css
	$(AM_V_GEN){ echo '#include "report/html/sections.h"' && \
		echo 'const char html_stylesheet[] = {' && \
		od -An -v -tu1 $(srcdir)/src/report/html/page.css | sed 's/[0-9][0-9]*/&,/g' && \
		echo '0};'; } >$@.tmp && mv $@.tmp $@

# The part of src/capsule/ that libgtrace.so needs, and the part that needs no CUDA headers.
libchannel_la_SOURCES = \
	src/capsule/channel.c src/capsule/channel.h
libcapsule_la_SOURCES = \
	src/capsule/capsule.c src/capsule/capsule.h \
	src/capsule/core_dump.c src/capsule/core_dump.h \
	src/capsule/npy.c src/capsule/npy.h \
	src/capsule/plan.c src/capsule/plan.h \
	src/capsule/store.c src/capsule/store.h

# What the recorder shares with `gtrace doctor`. It needs no CUDA headers.
libprobes_la_LIBADD = -ldl
libprobes_la_SOURCES = \
	src/record/cuda/cupti_search.c src/record/cuda/cupti_search.h \
	src/record/cuda/nvml/library.c src/record/cuda/nvml/library.h \
	src/record/profile/counters/range_profiler.c src/record/profile/counters/range_profiler.h \
	src/record/profile/counters/range_profiler_abi.h \
	src/record/profile/refusal.c src/record/profile/refusal.h \
	src/record/stack/python/layout.c src/record/stack/python/layout.h

liboutput_la_SOURCES = \
	src/record/writer/claim.c src/record/writer/claim.h \
	src/record/writer/earlier.c src/record/writer/earlier.h \
	src/record/writer/file.c src/record/writer/file.h \
	src/record/writer/handle.c src/record/writer/handle.h \
	src/record/writer/lineage.c src/record/writer/lineage.h \
	src/record/writer/log.c src/record/writer/log.h \
	src/record/writer/names.c src/record/writer/names.h \
	src/record/writer/output.c src/record/writer/output.h \
	src/record/writer/process.c src/record/writer/process.h \
	src/record/writer/rank.c src/record/writer/rank.h \
	src/record/writer/trim.c src/record/writer/trim.h

EXTRA_DIST += src/record/libgtrace.map
if HAVE_CUDA
REPLAY_LIBS = libreplay.la
noinst_LTLIBRARIES += libreplay.la
libreplay_la_CPPFLAGS = $(RECORD_CPPFLAGS)
libreplay_la_SOURCES = \
	src/capsule/address_space.c src/capsule/address_space.h \
	src/capsule/examine.c src/capsule/examine.h \
	src/capsule/gpu.c src/capsule/gpu.h \
	src/capsule/helper.c src/capsule/helper.h \
	src/capsule/job_memory.c src/capsule/job_memory.h \
	src/capsule/pass.c src/capsule/pass.h \
	src/capsule/replica.c src/capsule/replica.h \
	src/capsule/scan.c src/capsule/scan.h \
	src/capsule/rewind.c src/capsule/rewind.h \
	src/capsule/save.c src/capsule/save.h \
	src/capsule/session.c src/capsule/session.h \
	src/capsule/trail.c src/capsule/trail.h \
	src/capsule/trial.c src/capsule/trial.h

noinst_LTLIBRARIES += libstack.la
libstack_la_CPPFLAGS = $(RECORD_CPPFLAGS)
libstack_la_SOURCES = \
	src/record/stack/capture.c src/record/stack/capture.h \
	src/record/stack/compiled.c src/record/stack/compiled.h \
	src/record/stack/frame.c src/record/stack/frame.h \
	src/record/stack/lock.c src/record/stack/lock.h \
	src/record/stack/native/known.c src/record/stack/native/known.h \
	src/record/stack/native/loader.c src/record/stack/native/loader.h \
	src/record/stack/native/module.c src/record/stack/native/module.h \
	src/record/stack/native/rule.c src/record/stack/native/rule.h \
	src/record/stack/native/unwind.c src/record/stack/native/unwind.h \
	src/record/stack/python/code_hash.c src/record/stack/python/code_hash.h \
	src/record/stack/python/frames.c src/record/stack/python/frames.h \
	src/record/stack/python/threads.c src/record/stack/python/threads.h \
	src/record/stack/python/interpreter.c src/record/stack/python/interpreter.h \
	src/record/stack/python/notebook.c src/record/stack/python/notebook.h \
	src/record/stack/python/object.c src/record/stack/python/object.h \
	src/record/stack/python/sources.c src/record/stack/python/sources.h \
	src/record/stack/raw_key.h \
	src/record/stack/safe_read.c src/record/stack/safe_read.h \
	src/record/stack/site.c src/record/stack/site.h \
	src/record/stack/site_export.c src/record/stack/site_export.h

lib_LTLIBRARIES = libgtrace.la
libgtrace_la_CPPFLAGS = $(RECORD_CPPFLAGS)
libgtrace_la_SOURCES = src/record/main.c src/record/main.h src/record/module.c \
	src/record/rescue.c
libgtrace_la_LIBADD = $(RECORD_LIBS)
RECORD_LIBS = \
	librecord.la libstack.la liboutput.la libprobes.la libchannel.la libwords.la libanalyze.la \
	libkmd.la libsymbols.la libtrace.la libsupport.la
# nodelete: its threads and handlers outlive any dlclose.
libgtrace_la_LDFLAGS = $(AM_LDFLAGS) $(LIBRARY_RUNPATH) -module -avoid-version -Wl,-z,nodelete \
	-Wl,--as-needed -Wl,--version-script=$(srcdir)/src/record/libgtrace.map
EXTRA_libgtrace_la_DEPENDENCIES = src/record/libgtrace.map

noinst_LTLIBRARIES += librecord.la
librecord_la_CPPFLAGS = $(RECORD_CPPFLAGS)
librecord_la_SOURCES = \
	src/record/adapters/autograd_nodes.c src/record/adapters/autograd_nodes.h \
	src/record/adapters/autograd_stack.c src/record/adapters/autograd_stack.h \
	src/record/adapters/inductor.c src/record/adapters/inductor.h \
	src/record/adapters/nccl.c src/record/adapters/nccl.h \
	src/record/adapters/python_exit.c src/record/adapters/python_exit.h \
	src/record/adapters/nvtx.c src/record/adapters/nvtx.h \
	src/record/adapters/nvtx_payload.c src/record/adapters/nvtx_payload.h \
	src/record/adapters/profiler_conflict.c src/record/adapters/profiler_conflict.h \
	src/record/adapters/pytorch.c src/record/adapters/pytorch.h \
	src/record/adapters/pytorch_allocator.c src/record/adapters/pytorch_allocator.h \
	src/record/adapters/pytorch_layouts.c src/record/adapters/pytorch_layouts.h \
	src/record/adapters/xla.c src/record/adapters/xla.h \
	src/record/adapters/xla_sources.c src/record/adapters/xla_sources.h \
	src/record/calls/call.h \
	src/record/calls/capture.c src/record/calls/capture.h \
	src/record/calls/catalogue.c src/record/calls/catalogue.h \
	src/record/calls/compile.c src/record/calls/compile.h \
	src/record/calls/copies.c \
	src/record/calls/dispatch.c src/record/calls/dispatch.h \
	src/record/calls/failure.c src/record/calls/failure.h \
	src/record/calls/fatbin.c src/record/calls/fatbin.h \
	src/record/calls/graphs.c \
	src/record/calls/images.c src/record/calls/images.h \
	src/record/calls/launches.c \
	src/record/calls/lifecycle.c src/record/calls/lifecycle.h \
	src/record/calls/memory.c \
	src/record/calls/newer.h \
	src/record/calls/ordering.c \
	src/record/cuda/assertions.c src/record/cuda/assertions.h \
	src/record/cuda/core_dumps.c src/record/cuda/core_dumps.h \
	src/record/cuda/cubin.c src/record/cuda/cubin.h \
	src/record/cuda/devices.c src/record/cuda/devices.h \
	src/record/cuda/driver.c src/record/cuda/driver.h \
	src/record/cuda/driver_log.c src/record/cuda/driver_log.h \
	src/record/cuda/nvml/health.c src/record/cuda/nvml/health.h \
	src/record/cuda/nvml/tenants.c src/record/cuda/nvml/tenants.h \
	src/record/cuda/nvml/utilization.c src/record/cuda/nvml/utilization.h \
	src/record/cuda/nvml/xids.c src/record/cuda/nvml/xids.h \
	src/record/cuda/pinned.c src/record/cuda/pinned.h \
	src/record/cuda/pitched_copy.h \
	src/record/cupti/getters.c src/record/cupti/getters.h \
	src/record/cupti/guest/callbacks.c src/record/cupti/guest/callbacks.h \
	src/record/cupti/guest/intercept.c src/record/cupti/guest/intercept.h \
	src/record/cupti/guest/own_records.c src/record/cupti/guest/own_records.h \
	src/record/cupti/guest/real.c src/record/cupti/guest/real.h \
	src/record/cupti/guest/records.c src/record/cupti/guest/records.h \
	src/record/cupti/resources.c src/record/cupti/resources.h \
	src/record/cupti/runtime.c src/record/cupti/runtime.h \
	src/record/cupti/subscriber.c src/record/cupti/subscriber.h \
	src/record/cupti/subscription.c src/record/cupti/subscription.h \
	src/record/host/adapter.c src/record/host/adapter.h \
	src/record/host/libraries.c src/record/host/libraries.h \
	src/record/host/locks.h \
	src/record/host/mode.h \
	src/record/host/notice.c src/record/host/notice.h \
	src/record/host/observer.c src/record/host/observer.h \
	src/record/host/own_thread.c src/record/host/own_thread.h \
	src/record/host/settings.c src/record/host/settings.h \
	src/record/host/stops.c src/record/host/stops.h \
	src/record/incident/access.c src/record/incident/access.h \
	src/record/incident/announce.c src/record/incident/announce.h \
	src/record/incident/audit.c src/record/incident/audit.h \
	src/record/incident/hang.c src/record/incident/hang.h \
	src/record/incident/host.c src/record/incident/host.h \
	src/record/incident/incident.c src/record/incident/incident.h \
	src/record/incident/mappings.c src/record/incident/mappings.h \
	src/record/incident/publish.c src/record/incident/publish.h \
	src/record/incident/requests.c src/record/incident/requests.h \
	src/record/incident/signals.c src/record/incident/signals.h \
	src/record/incident/snapshot.c src/record/incident/snapshot.h \
	src/record/nan/check_code.c src/record/nan/check_code.h \
	src/record/nan/readback.c src/record/nan/readback.h \
	src/record/nan/trails.c src/record/nan/trails.h \
	src/record/nan/watch.c src/record/nan/watch.h \
	src/record/postmortem/answers.c src/record/postmortem/answers.h \
	src/record/postmortem/launcher.c src/record/postmortem/launcher.h \
	src/record/postmortem/postmortem.c src/record/postmortem/postmortem.h \
	src/record/profile/counters/counters.c src/record/profile/counters/counters.h \
	src/record/profile/counters/launch_choice.c src/record/profile/counters/launch_choice.h \
	src/record/profile/profile.c src/record/profile/profile.h \
	src/record/profile/ranges.c src/record/profile/ranges.h \
	src/record/profile/timing/activity.c src/record/profile/timing/activity.h \
	src/record/profile/timing/missed.c src/record/profile/timing/missed.h \
	src/record/profile/timing/occupancy.c src/record/profile/timing/occupancy.h \
	src/record/profile/timing/origins.c src/record/profile/timing/origins.h \
	src/record/profile/timing/spans.c src/record/profile/timing/spans.h \
	src/record/profile/timing/timing.c src/record/profile/timing/timing.h \
	src/record/progress/frontier.c src/record/progress/frontier.h \
	src/record/progress/graph_markers.c src/record/progress/graph_markers.h \
	src/record/progress/mark.c src/record/progress/mark.h \
	src/record/progress/marker_code.c src/record/progress/marker_code.h \
	src/record/progress/sampler.c src/record/progress/sampler.h \
	src/record/progress/quiet.c src/record/progress/quiet.h \
	src/record/progress/watcher.c src/record/progress/watcher.h \
	src/record/state/allocations.c src/record/state/allocations.h \
	src/record/state/communicators.c src/record/state/communicators.h \
	src/record/state/connections.c src/record/state/connections.h \
	src/record/state/context.c src/record/state/context.h \
	src/record/state/error_details.c src/record/state/error_details.h \
	src/record/state/exporter.c src/record/state/exporter.h \
	src/record/state/forks.c src/record/state/forks.h \
	src/record/state/graph/exec.c src/record/state/graph/exec.h \
	src/record/state/graph/layout.c src/record/state/graph/layout.h \
	src/record/state/graph/origins.c src/record/state/graph/origins.h \
	src/record/state/graph/version.c src/record/state/graph/version.h \
	src/record/state/graph/work.c src/record/state/graph/work.h \
	src/record/state/history.c src/record/state/history.h \
	src/record/state/kernel.c src/record/state/kernel.h \
	src/record/state/nans.c src/record/state/nans.h \
	src/record/state/operation.h \
	src/record/state/profile_window.c src/record/state/profile_window.h \
	src/record/state/queue.c src/record/state/queue.h \
	src/record/state/ring.c src/record/state/ring.h \
	src/record/state/signature.c src/record/state/signature.h \
	src/record/state/signature_cache.c src/record/state/signature_cache.h \
	src/record/state/stream.c src/record/state/stream.h \
	src/record/state/tensors.c src/record/state/tensors.h \
	src/record/state/thread.c src/record/state/thread.h \
	src/record/state/unrecognised.c src/record/state/unrecognised.h \
	src/record/state/watched.c src/record/state/watched.h \
	src/record/writer/collector.c src/record/writer/collector.h \
	src/record/writer/totals.c src/record/writer/totals.h
endif

EXTRA_DIST += src/python
