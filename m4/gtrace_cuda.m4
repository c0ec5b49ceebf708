# GTRACE_CUDA_TRY(ROOT): sets CUDA_CPPFLAGS for one toolkit, and have_cuda if its headers will do.
# If they are there but too old, no_cuda_reason says so.
AC_DEFUN([GTRACE_CUDA_TRY], [
CUDA_CPPFLAGS=
cuda_header=
cupti_header=
for cuda_dir in include extras/CUPTI/include "targets/$host_cpu-linux/include"; do
    cuda_dir=$1/$cuda_dir
    test -f "$cuda_dir/cuda.h" && cuda_header=$cuda_dir/cuda.h
    test -f "$cuda_dir/cupti.h" && cupti_header=$cuda_dir/cupti.h
    # Naming /usr/include with -isystem would break the compiler's own include order.
    if test -d "$cuda_dir" && test "$cuda_dir" != /usr/include; then
        CUDA_CPPFLAGS="$CUDA_CPPFLAGS -isystem $cuda_dir"
    fi
done
if test -n "$cuda_header" && test -n "$cupti_header"; then
    cuda_version=`sed -n 's/^@%:@define CUDA_VERSION  *//p' "$cuda_header" | tr -cd 0-9`
    if test "${cuda_version:-0}" -ge 12040; then
        have_cuda=yes
    else
        no_cuda_reason="the CUDA headers in $1 are older than 12.4 (see --with-cuda)"
    fi
fi
])

# GTRACE_CUDA: finds the CUDA and CUPTI headers that libgtrace.so needs. No NVIDIA library is
# linked. Sets have_cuda, no_cuda_reason, CUDA_ROOT, CUDA_CPPFLAGS and the HAVE_CUDA conditional.
AC_DEFUN([GTRACE_CUDA], [
AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda=DIR],
        [CUDA toolkit, 12.4 or newer, to take headers from (default: search)])],
    [], [with_cuda=check])
no_cuda_reason="no CUDA toolkit with CUPTI was found (see --with-cuda)"
AS_CASE([$host_cpu,$with_cuda],
    [*,no], [cuda_roots= no_cuda_reason="--without-cuda was given"],
    [x86_64,yes|x86_64,check],
        [cuda_roots="$CUDA_HOME $CUDA_PATH /usr/local/cuda /opt/cuda $CONDA_PREFIX /usr"],
    [x86_64,*], [cuda_roots=$with_cuda no_cuda_reason="$with_cuda lacks cuda.h or cupti.h"],
    [cuda_roots= no_cuda_reason="libgtrace.so runs on x86-64 only"])

have_cuda=no
AC_MSG_CHECKING([for cuda.h and cupti.h of CUDA 12.4 or newer])
for CUDA_ROOT in $cuda_roots; do
    GTRACE_CUDA_TRY([$CUDA_ROOT])
    test "$have_cuda" = yes && break
done
AS_IF([test "$have_cuda" = yes], [
    AC_MSG_RESULT([$CUDA_ROOT])
    AC_DEFINE([HAVE_CUDA], [1], [Define to 1 if CUDA's headers were found.])
    GTRACE_REQUIRE([UNWIND], [libunwind], [libunwind-dev])
], [
    AC_MSG_RESULT([no])
    CUDA_ROOT=
    CUDA_CPPFLAGS=
    AS_CASE([$with_cuda], [no|check], [], [AC_MSG_ERROR([$no_cuda_reason])])
])

AC_SUBST([CUDA_ROOT])
AC_SUBST([CUDA_CPPFLAGS])
AM_CONDITIONAL([HAVE_CUDA], [test "$have_cuda" = yes])
])
