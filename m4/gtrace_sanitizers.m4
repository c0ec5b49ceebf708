# GTRACE_SANITIZERS: --enable-asan (with UBSan) and --enable-tsan. Sets SANITIZER_FLAGS.
# Both imply --enable-debug.
AC_DEFUN([GTRACE_SANITIZERS], [
AC_ARG_ENABLE([asan], [AS_HELP_STRING([--enable-asan], [build with ASan and UBSan])])
AC_ARG_ENABLE([tsan], [AS_HELP_STRING([--enable-tsan], [build with TSan])])
AS_CASE([$enable_asan,$enable_tsan],
    [yes,yes], [AC_MSG_ERROR([ASan and TSan cannot be combined])],
    [yes,*], [SANITIZER=asan
              SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all"],
    [*,yes], [SANITIZER=tsan
              SANITIZER_FLAGS="-fsanitize=thread"])
AC_ARG_ENABLE([debug], [AS_HELP_STRING([--enable-debug], [assert the order of locks])])
AS_IF([test "$enable_debug" = yes || test -n "$SANITIZER"],
      [SANITIZER_FLAGS="$SANITIZER_FLAGS -DGTRACE_DEBUG"])
AC_SUBST([SANITIZER])
AC_SUBST([SANITIZER_FLAGS])
])
