bin_PROGRAMS = gtrace
gtrace_CPPFLAGS = $(AM_CPPFLAGS) -DGTRACE_BINDIR='"$(bindir)"' -DGTRACE_LIBDIR='"$(libdir)"'
gtrace_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_RUNPATH)
# Each library comes before those that it uses.
gtrace_LDADD = libreport.la libprobes.la libanalyze.la libtrace.la libsupport.la
gtrace_SOURCES = \
	tools/child.c tools/child.h \
	tools/command.c tools/command.h \
	tools/doctor.c \
	tools/doctor_checks.c tools/doctor_checks.h \
	tools/doctor_cuda.c \
	tools/doctor_driver.h \
	tools/doctor_facts.h \
	tools/doctor_freeze.c \
	tools/doctor_isolate.c \
	tools/doctor_python.c \
	tools/doctor_rivals.c \
	tools/env.c \
	tools/examine.c tools/examine.h \
	tools/export.c \
	tools/folder.c tools/folder.h \
	tools/help.c \
	tools/html.c tools/html.h \
	tools/input.c tools/input.h \
	tools/library.c tools/library.h \
	tools/log.c \
	tools/main.c \
	tools/mem.c \
	tools/operands.c tools/operands.h \
	tools/options.c \
	tools/output.c tools/output.h \
	tools/parallel.c tools/parallel.h \
	tools/profiling.c tools/profiling.h \
	tools/progress.c tools/progress.h \
	tools/run.c \
	tools/show.c \
	tools/survey.c tools/survey.h \
	tools/top.c \
	tools/variables.c tools/variables.h

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = tools/completion/gtrace
