AC_PREREQ([2.69])
AC_INIT([gtrace], [0.2.0])
AC_CONFIG_SRCDIR([include/gtrace/format.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AS_CASE([$host_os], [linux*], [], [AC_MSG_ERROR([gtrace runs on Linux only])])

GTRACE_REQUIRE([ZSTD], [libzstd >= 1.4.0], [libzstd-dev])
GTRACE_REQUIRE([DW], [libdw libelf], [libdw-dev])
GTRACE_REQUIRE([JANSSON], [jansson >= 2.10], [libjansson-dev])
AC_CHECK_LIB([iberty], [cplus_demangle_v3_callback], [:],
    [GTRACE_MISSING([libiberty], [libiberty-dev])])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

GTRACE_CUDA
GTRACE_RUNPATH
GTRACE_SANITIZERS
GTRACE_WARNINGS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_IF([test "$have_cuda" = yes],
      [AC_MSG_NOTICE([building gtrace and libgtrace.so])],
      [AC_MSG_NOTICE([$no_cuda_reason: building the viewer only])])
