// The C library's routines that hand memory to the operating system. A system call fails on a closed page, so the
// pages are opened first. The routines for input and output have hooks of their own.
#include <algorithm>
#include <array>
#include <climits>
#include <optional>
#include <tuple>
#include <utility>

#include "interpose/redirects.h"
#include "observe/pages/judging.h"
#include "process/heap.h"

namespace mapsan {
namespace {

using Word = std::uintptr_t;

struct SystemRoutine {
  std::string_view name;
  // A letter for each parameter up to the last pointer. `p` points to at most PATH_MAX bytes, `b` to as many as
  // the next parameter says, and `w` to any number. `k` is like `b`, but the memory is used after the call too.
  std::string_view parameters;
};

// clang-format off
constexpr auto kSystemRoutines = std::to_array<SystemRoutine>({
    {"fopen", "p"}, {"fopen64", "p"}, {"freopen", "p"}, {"freopen64", "p"}, {"opendir", "p"},
    {"open", "p"}, {"open64", "p"}, {"__open_2", "p"}, {"__open64_2", "p"}, {"creat", "p"},
    {"creat64", "p"}, {"openat", "-p"}, {"openat64", "-p"}, {"shm_open", "p"}, {"mkstemp", "p"},
    {"mkdtemp", "p"}, {"mkfifo", "p"}, {"memfd_create", "p"},
    {"stat", "pp"}, {"stat64", "pp"}, {"lstat", "pp"}, {"lstat64", "pp"}, {"fstat", "-p"},
    {"fstat64", "-p"}, {"fstatat", "-pp"}, {"fstatat64", "-pp"}, {"statx", "-p--p"},
    {"__xstat", "-pp"}, {"__xstat64", "-pp"}, {"__fxstat", "--p"}, {"__fxstat64", "--p"},
    {"statvfs", "pp"}, {"statvfs64", "pp"}, {"statfs", "pp"}, {"statfs64", "pp"},
    {"fstatfs", "-p"}, {"fstatfs64", "-p"},
    {"access", "p"}, {"faccessat", "-p"}, {"mkdir", "p"}, {"mkdirat", "-p"}, {"rmdir", "p"},
    {"chdir", "p"}, {"chmod", "p"}, {"chown", "p"}, {"truncate", "p"}, {"truncate64", "p"},
    {"unlink", "p"}, {"unlinkat", "-p"}, {"remove", "p"}, {"rename", "pp"}, {"renameat", "-p-p"},
    {"link", "pp"}, {"symlink", "pp"}, {"readlink", "pb"}, {"readlinkat", "-pb"}, {"getcwd", "b"},
    {"utime", "pp"}, {"utimes", "pp"}, {"utimensat", "-pp"}, {"getdents64", "-b"},
    {"getxattr", "ppb"}, {"setxattr", "ppb"}, {"inotify_add_watch", "-p"},
    {"sendfile", "--p"}, {"sendfile64", "--p"}, {"copy_file_range", "-p-p"},
    {"uname", "p"}, {"sysinfo", "p"}, {"getrusage", "-p"}, {"times", "p"}, {"getentropy", "b"},
    {"getrlimit", "-p"}, {"getrlimit64", "-p"}, {"setrlimit", "-p"}, {"setrlimit64", "-p"},
    {"prlimit", "--pp"}, {"prlimit64", "--pp"}, {"getgroups", "-w"},
    {"sched_getaffinity", "--p"}, {"sched_setaffinity", "--p"}, {"pthread_getaffinity_np", "--p"},
    {"pthread_setaffinity_np", "--p"}, {"pthread_setname_np", "-p"},
    {"clock_gettime", "-p"}, {"nanosleep", "pp"}, {"clock_nanosleep", "--pp"},
    {"setitimer", "-pp"}, {"getitimer", "-p"}, {"timer_settime", "--pp"}, {"timer_gettime", "-p"},
    {"timerfd_settime", "--pp"}, {"sigwaitinfo", "pp"}, {"sigtimedwait", "ppp"}, {"sigpending", "p"},
    {"wait", "p"}, {"waitpid", "-p"}, {"waitid", "--p"}, {"wait4", "-p-p"},
    {"pipe", "p"}, {"pipe2", "p"}, {"socketpair", "---p"}, {"bind", "-p"}, {"connect", "-p"},
    {"accept", "-pp"}, {"accept4", "-pp"}, {"getsockname", "-pp"}, {"getpeername", "-pp"},
    {"getsockopt", "---pp"}, {"setsockopt", "---p"},
    {"poll", "w"}, {"__poll_chk", "w"}, {"ppoll", "w-p"}, {"select", "-pppp"}, {"pselect", "-pppp"},
    {"epoll_ctl", "---p"}, {"epoll_wait", "-w"}, {"epoll_pwait", "-w"},
    {"msgsnd", "-w"}, {"msgrcv", "-w"}, {"mq_send", "-b"}, {"mq_receive", "-b"},
    {"ioctl", "--w"}, {"fcntl", "--p"}, {"fcntl64", "--p"}, {"prctl", "-p"}, {"syscall", "-wwwwww"},
    {"mlock", "b"}, {"mlock2", "b"}, {"munlock", "b"}, {"madvise", "b"}, {"posix_madvise", "b"},
    {"msync", "b"}, {"mincore", "b-w"}, {"mbind", "b"},
    {"mprotect", "k"}, {"pkey_mprotect", "k"}, {"setbuffer", "-k"}, {"setvbuf", "-k"},
    {"setbuf", "-k"}, {"pthread_attr_setstack", "-k"}});
// clang-format on

constinit std::array<std::atomic<void*>, kSystemRoutines.size()> real_system_routines{};

// The heap block or the variables from this address on, as far as their pages may be closed.
AnyRange rest_of_storage(Word address) {
  if (const std::optional<heap::Block> block = heap::block_holding(HostAddress(address)))
    return AnyRange::between(AnyAddress(address), any_side(block->range).end());
  const AnyRange far{AnyAddress(address), caps::kLongestHeldBuffer};
  if (address >= WordStates::kAllAddresses - far.size || address < kPageSize) return {};
  return pages::table.is_device_memory(address) ? AnyRange{far.begin, kPageSize}
         : pages::are_guarded({far.begin, 1})   ? pages::alike_in_guard(far)
                                                : AnyRange();
}

void keep_open(const SystemRoutine& routine, std::span<const Word> words, std::size_t index) {
  const Word size = routine.name == "setvbuf"  ? words[3]
                    : routine.name == "setbuf" ? BUFSIZ
                                               : words[index + 1];
  const HostAddress address(words[index]);
  const std::optional<heap::Block> block = heap::block_holding(address);
  if (block ? block->pages && !block->own_pages : !module_holding(address.value())) return;
  heap::watch_block(address);
  pages::give_up({AnyAddress(address.value()), size}, true);
}

template <std::size_t kCount>
[[gnu::noinline]] Word forward(std::size_t number, const std::array<Word, kCount>& words) {
  const SystemRoutine& routine = kSystemRoutines[number];
  std::array<std::optional<pages::Held>, kCount> held;
  for (std::size_t index = 0; index < routine.parameters.size(); ++index) {
    const char kind = words[index] == 0 ? '-' : routine.parameters[index];
    if (kind == 'k') keep_open(routine, words, index);
    if (kind == 'w') held[index].emplace(rest_of_storage(words[index]));
    if (kind == 'p' || kind == 'b')
      held[index].emplace(
          AnyRange{AnyAddress(words[index]), kind == 'p' ? PATH_MAX : words[index + 1]});
  }
  return std::apply(reinterpret_cast<Word (*)(Word, ...)>(real_system_routines[number].load()),
                    words);
}

// All of them take integers and pointers, and only one takes more than fit into registers.
template <std::size_t kNumber, typename... Words>
Word system_hook(Words... words) {
  return forward(kNumber, std::array{words...});
}

template <std::size_t kNumber>
void* system_hook_address() {
  if constexpr (kSystemRoutines[kNumber].parameters.size() > 6) {
    return reinterpret_cast<void*>(system_hook<kNumber, Word, Word, Word, Word, Word, Word, Word>);
  } else {
    return reinterpret_cast<void*>(system_hook<kNumber, Word, Word, Word, Word, Word, Word>);
  }
}

template <std::size_t... kNumbers>
void* system_hook_numbered(std::size_t number, std::index_sequence<kNumbers...> /*all*/) {
  return std::array{system_hook_address<kNumbers>()...}[number];
}

}  // namespace

Redirect system_call_redirect(std::string_view name) {
  const auto* routine = std::ranges::find(kSystemRoutines, name, &SystemRoutine::name);
  if (routine == kSystemRoutines.end()) return {};
  const std::size_t number = routine - kSystemRoutines.begin();
  return {system_hook_numbered(number, std::make_index_sequence<kSystemRoutines.size()>()),
          &real_system_routines[number], [](const LoadedModule&, void*) { return true; }};
}

}  // namespace mapsan
