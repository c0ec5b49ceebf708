bin_PROGRAMS = gtrace
gtrace_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS) -I$(srcdir)/tools \
	-DGTRACE_BINDIR='"$(bindir)"' -DGTRACE_LIBDIR='"$(libdir)"'
gtrace_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_RUNPATH)
# Each library comes before those that it uses.
gtrace_LDADD = \
	$(REPLAY_LIBS) libcapsule.la libchannel.la libprobes.la libreport.la libwords.la \
	libanalyze.la libdebuginfo.la libkmd.la libsymbols.la libtrace.la libsupport.la
gtrace_SOURCES = \
	tools/cli/child.c tools/cli/child.h \
	tools/cli/command.c tools/cli/command.h \
	tools/cli/library.c tools/cli/library.h \
	tools/cli/output.c tools/cli/output.h \
	tools/cli/parallel.c tools/cli/parallel.h \
	tools/cli/progress.c tools/cli/progress.h \
	tools/cli/variables.c tools/cli/variables.h \
	tools/cmd/diff.c \
	tools/cmd/doctor.c \
	tools/cmd/env.c \
	tools/cmd/export.c \
	tools/cmd/html.c tools/cmd/html.h \
	tools/cmd/log.c \
	tools/cmd/mem.c \
	tools/cmd/replay.c \
	tools/cmd/run.c \
	tools/cmd/show.c \
	tools/cmd/top.c \
	tools/doctor/checks.c tools/doctor/checks.h \
	tools/doctor/conflicts.c \
	tools/doctor/cuda.c \
	tools/doctor/driver.h \
	tools/doctor/facts.h \
	tools/doctor/freeze.c \
	tools/doctor/python.c \
	tools/load/amend.c tools/load/amend.h \
	tools/load/capsule.c tools/load/capsule.h \
	tools/load/folder.c tools/load/folder.h \
	tools/load/input.c tools/load/input.h \
	tools/load/job.c tools/load/job.h \
	tools/load/operands.c tools/load/operands.h \
	tools/load/paces.c tools/load/paces.h \
	tools/load/profiling.c tools/load/profiling.h \
	tools/load/trace.c tools/load/trace.h \
	tools/main.c

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = tools/completion/gtrace
