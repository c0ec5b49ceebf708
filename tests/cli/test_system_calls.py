"""A traced program lives under the system-call filters that services and containers have."""

import ctypes
import re
import shlex
import shutil
import signal
import struct
import subprocess
import sys

import fakecuda as gpu
import pytest

# All of these are in both systemd's @system-service and Docker's default profile. Check a call
# against both before you add it.
ALLOWED = """
    access arch_prctl bind brk chdir clock_getres clock_gettime clock_nanosleep clone clone3 close
    close_range connect dup dup2 dup3 epoll_create1 execve exit exit_group faccessat faccessat2
    fchmod fcntl flock fork fstat fstatfs ftruncate futex getcwd getdents64 getegid geteuid getgid
    getpgrp getpid getppid getrandom getrlimit getrusage gettid gettimeofday getuid ioctl kill
    linkat lseek lstat madvise memfd_create mkdir mmap mprotect mremap munmap nanosleep newfstatat
    open openat pause pipe pipe2 poll ppoll prctl pread64 prlimit64 process_vm_readv pselect6
    pwrite64 read readlink readlinkat recvmsg rename restart_syscall rmdir rseq rt_sigaction
    rt_sigprocmask rt_sigreturn rt_sigtimedwait rt_tgsigqueueinfo sched_getaffinity sched_yield
    select sendmsg set_robust_list set_tid_address setpgid sigaltstack socket socketpair stat statfs
    statx sysinfo tgkill time uname unlink unlinkat utimensat vfork wait4 write writev
    msync process_vm_writev shutdown
""".split()

LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, KILL_PROCESS = 0x7FFF0000, 0x80000000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, MODE_FILTER = 22, 38, 2


@pytest.fixture
def filtered(build):
    """Options with which a program is killed at its first call that is not allowed."""
    if build.sanitizer:
        pytest.skip("a sanitizer makes calls of its own")
    command = [*shlex.split(build.variable("CC")), "-E", "-dM", "-"]
    macros = subprocess.check_output(command, input="#include <sys/syscall.h>", text=True)
    rules = [(LOAD_NUMBER, 0, 0, 0)]
    for name, number in re.findall(r"^#define __NR_(\w+) (\d+)$", macros, re.M):
        if name in ALLOWED:
            rules += [(JUMP_IF_EQUAL, 0, 1, int(number)), (RETURN, 0, 0, ALLOW)]
    rules.append((RETURN, 0, 0, KILL_PROCESS))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    prctl = ctypes.CDLL(None).prctl

    def install():
        program = struct.pack("HP", len(rules), ctypes.addressof(code))
        assert prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        assert prctl(PR_SET_SECCOMP, ctypes.c_ulong(MODE_FILTER), program) == 0

    return {"preexec_fn": install}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_allows_all_that_these_tests_do():
    def calls_of(group):
        text = subprocess.check_output(["systemd-analyze", "syscall-filter", group], text=True)
        names = re.findall(r"^ +([@\w-]+)$", text, re.M)
        return set(names).union(*(calls_of(name) for name in names if name.startswith("@")))

    assert set(ALLOWED) - calls_of("@system-service") == set()


def test_the_filter_kills(doubles, filtered):
    program = "import ctypes; ctypes.CDLL(None).adjtimex(None)"
    doubles.run([sys.executable, "-c", program], traced=False, status=-signal.SIGSYS, **filtered)


@pytest.mark.parametrize("tier", ["sampled", "timing", "counters"])
def test_healthy_runs_trim_and_replace_their_traces(doubles, filtered, tier):
    settings = {"GTRACE_PROFILE": tier, "GTRACE_MAX_SIZE": "16K", "GTRACE_OUTPUT": "new/"}
    for launches in (1, 1, 30_000):
        doubles.scenario("irregular", launches, env=settings, **filtered)
    report = doubles.gtrace.report("new/trace.zst")
    assert (report["verdict"], report["counts"]["launches"]) == ("clean", 30_000)
    assert report["trace"]["trimmed_events"] > 0


def test_a_fault_gets_its_whole_post_mortem(doubles, filtered):
    def program():
        gpu.Module().use("look_up", gpu.upload([1, 2, 1003]), 3, 1000, culprit=True)
        gpu.synchronize()

    settings = {
        "GTRACE_POSTMORTEM_SECONDS": 50,
        "FAKE_CUDA_HOLDS_DATA": 1,
        "FAKE_NVML": "healthy",
    }
    report = doubles.call(program, env=settings, **filtered).report
    assert report["suspects"][0]["rerun"]["outcome"] == "reproduced"
    assert report["postmortem"]["capsule"]


def test_a_crash_keeps_its_own_signal(doubles, filtered):
    def program():
        gpu.launch("step")
        ctypes.string_at(8)

    assert doubles.call(program, status=-signal.SIGSEGV, **filtered).report["verdict"] == "crash"
