// Reading and writing of files and sockets. Every process calls these, from signal handlers too, so
// they take no lock and allocate nothing unless a buffer may concern the engine, and that is safe.
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>

#include "interpose/interruptions.h"
#include "interpose/libc/hidden.h"
#include "interpose/transfer.h"
#include "observe/pages/judging.h"
#include "process/heap.h"
#include "process/modules.h"
#include "process/own_memory.h"

namespace {

using mapsan::HostAddress;
using mapsan::HostRange;
using std::size_t;
using Use = mapsan::Buffer::Use;
using enum mapsan::Buffer::Use;

constexpr std::uintptr_t kLowestAddress = 4096;

// A call's memory, as its arguments give it.
struct Memory {
  HostRange bytes;
  // The size of what the result counts.
  size_t unit = 1;
  const iovec* parts = nullptr;
  size_t part_count = 0;
  const msghdr* message = nullptr;
};

Memory bytes(const void* begin, size_t count, size_t unit = 1) {
  return {.bytes = {HostAddress(begin), count * unit}, .unit = unit};
}
Memory parts(const iovec* list, int count) {
  return {.parts = list, .part_count = static_cast<size_t>(count)};
}

// The call answers a bad pointer with EFAULT, so the hook must not crash on it.
template <typename Value>
bool fetch(const Value* from, std::span<Value> into) {
  const mapsan::HookScope scope;
  const HostRange range{HostAddress(from), into.size_bytes()};
  const void* place = mapsan::pages::place_of(any_side(range));
  if (mapsan::read_own_memory(HostAddress(place).value(), std::as_writable_bytes(into)))
    return true;
  // A container may refuse that system call.
  if (HostAddress(from).value() < kLowestAddress || errno == EFAULT) return false;
  std::memcpy(into.data(), from, into.size_bytes());
  return true;
}

// `visit` is also told whether the range holds the call's data, or only describes it.
template <typename Visit>
void for_each_range(Memory memory, const Visit& visit) {
  visit(memory.bytes, true);
  if (memory.message) {
    msghdr message{};
    visit(HostRange{HostAddress(memory.message), sizeof message}, false);
    if (!fetch(memory.message, std::span(&message, 1))) return;
    visit(HostRange{HostAddress(message.msg_name), message.msg_namelen}, false);
    visit(HostRange{HostAddress(message.msg_control), message.msg_controllen}, false);
    memory = {.parts = message.msg_iov, .part_count = message.msg_iovlen};
  }
  if (memory.part_count > IOV_MAX) return;
  visit(HostRange{HostAddress(memory.parts), memory.part_count * sizeof(iovec)}, false);
  // A signal handler may have little stack.
  std::array<iovec, 16> room{};
  for (size_t done = 0; done < memory.part_count; done += room.size()) {
    const std::span<iovec> some(room.data(), std::min(room.size(), memory.part_count - done));
    if (!fetch(memory.parts + done, some)) return;
    for (const iovec& part : some) visit(HostRange{HostAddress(part.iov_base), part.iov_len}, true);
  }
}

[[gnu::noinline]] bool concerns_engine(Use use, const Memory& memory, std::uintptr_t pc) {
  bool found = false;
  for_each_range(
      memory, [&](HostRange range, bool) { found |= mapsan::may_concern(range, use != received); });
  // An allocator or a driver may hold a lock that the engine needs.
  return found && !mapsan::heap::is_ignored(pc);
}

// MPI and Fortran's library pass on what has been checked when the program gave it to them.
bool was_checked(std::uintptr_t pc) {
  return mapsan::inside_transfer || mapsan::library_holding(pc) == mapsan::Library::system;
}

mapsan::CallBuffers buffers_of(std::string_view routine, Use use, const Memory& memory,
                               std::uintptr_t pc) {
  const bool checked = was_checked(pc);
  mapsan::CallBuffers buffers{routine, use};
  if (use != received && checked) return buffers;
  auto& data = use == received ? buffers.incoming : buffers.outgoing;
  for_each_range(memory, [&](HostRange range, bool is_data) {
    if (is_data && !range.empty() && !range.wraps()) data.push_back(range);
  });
  return buffers;
}

// Holds the pages of a call open, without allocating memory.
class OpenPages {
 public:
  explicit OpenPages(const Memory& memory) {
    if (!mapsan::pages::are_in_use() || mapsan::inside_hook) return;
    for_each_range(memory, [&](HostRange range, bool /*is_data*/) {
      if (range.empty()) return;
      if (count_ < held_.size()) {
        held_[count_++].emplace(any_side(range));
      } else if (mapsan::pages::any_is_closed(any_side(range))) {
        mapsan::pages::give_up(any_side(range));
      }
    });
  }

 private:
  std::array<std::optional<mapsan::pages::Held>, 16> held_;
  size_t count_ = 0;
};

// For a signal handler that must not enter the engine.
template <typename Call>
[[gnu::noinline]] auto forward_and_postpone(std::string_view routine, Use use, const Memory& memory,
                                            std::uintptr_t pc, const Call& call) {
  mapsan::HookScope scope;
  const auto result = scope.forward(call);
  size_t left = result > 0 ? static_cast<size_t>(result) * memory.unit : 0;
  if (use != received && was_checked(pc)) return result;
  for_each_range(memory, [&](HostRange range, bool is_data) {
    if (!is_data) return;
    range.size = std::min(range.size, left);
    left -= range.size;
    if (mapsan::may_concern(range, use != received))
      mapsan::interruptions::postpone_buffer(use, routine, range, pc);
  });
  return result;
}

template <typename Result, typename... Parameters>
Result forward(std::string_view routine, Use use, const Memory& memory, std::uintptr_t pc,
               Result (*real)(Parameters...), std::type_identity_t<Parameters>... arguments) {
  const OpenPages open(memory);
  if (!mapsan::buffers_matter() || !concerns_engine(use, memory, pc)) return real(arguments...);
  if (mapsan::interruptions::must_postpone())
    return forward_and_postpone(routine, use, memory, pc, [&] { return real(arguments...); });
  mapsan::HookScope scope;
  const mapsan::Transfer transfer(buffers_of(routine, use, memory, pc), pc);
  // A signal handler may jump out of the call, so no flag stays set while it waits.
  Result result{};
  scope.run_program([&] { result = real(arguments...); });
  if (result > 0) transfer.arrived(static_cast<size_t>(result) * memory.unit, pc);
  return result;
}

}  // namespace

// `routine` is the name by which the program's source calls the hook.
#define MAPSAN_IO(Result, hook, routine, use, memory, parameters, ...)                     \
  MAPSAN_HOOK Result hook parameters {                                                     \
    return forward(routine, use, memory, MAPSAN_CALLER, MAPSAN_HIDDEN(hook), __VA_ARGS__); \
  }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
// clang-format off
MAPSAN_IO(ssize_t, write, "write", written_to_file, bytes(data, size),
          (int file, const void* data, size_t size), file, data, size)
MAPSAN_IO(ssize_t, pwrite, "pwrite", written_to_file, bytes(data, size),
          (int file, const void* data, size_t size, off_t at), file, data, size, at)
MAPSAN_IO(ssize_t, pwrite64, "pwrite", written_to_file, bytes(data, size),
          (int file, const void* data, size_t size, off64_t at), file, data, size, at)
MAPSAN_IO(ssize_t, writev, "writev", written_to_file, parts(list, count),
          (int file, const iovec* list, int count), file, list, count)
MAPSAN_IO(ssize_t, pwritev, "pwritev", written_to_file, parts(list, count),
          (int file, const iovec* list, int count, off_t at), file, list, count, at)
MAPSAN_IO(ssize_t, pwritev64, "pwritev", written_to_file, parts(list, count),
          (int file, const iovec* list, int count, off64_t at), file, list, count, at)
MAPSAN_IO(ssize_t, pwritev2, "pwritev2", written_to_file, parts(list, count),
          (int file, const iovec* list, int count, off_t at, int flags),
          file, list, count, at, flags)
MAPSAN_IO(ssize_t, pwritev64v2, "pwritev2", written_to_file, parts(list, count),
          (int file, const iovec* list, int count, off64_t at, int flags),
          file, list, count, at, flags)
MAPSAN_IO(size_t, fwrite, "fwrite", written_to_file, bytes(data, count, unit),
          (const void* data, size_t unit, size_t count, FILE* file), data, unit, count, file)
MAPSAN_IO(size_t, fwrite_unlocked, "fwrite_unlocked", written_to_file, bytes(data, count, unit),
          (const void* data, size_t unit, size_t count, FILE* file), data, unit, count, file)

MAPSAN_IO(ssize_t, send, "send", sent, bytes(data, size),
          (int file, const void* data, size_t size, int flags), file, data, size, flags)
MAPSAN_IO(ssize_t, sendto, "sendto", sent, bytes(data, size),
          (int file, const void* data, size_t size, int flags, const sockaddr* to, socklen_t length),
          file, data, size, flags, to, length)
MAPSAN_IO(ssize_t, sendmsg, "sendmsg", sent, Memory{.message = message},
          (int file, const msghdr* message, int flags), file, message, flags)

MAPSAN_IO(ssize_t, read, "read", received, bytes(data, size),
          (int file, void* data, size_t size), file, data, size)
MAPSAN_IO(ssize_t, __read_chk, "read", received, bytes(data, size),
          (int file, void* data, size_t size, size_t room), file, data, size, room)
MAPSAN_IO(ssize_t, pread, "pread", received, bytes(data, size),
          (int file, void* data, size_t size, off_t at), file, data, size, at)
MAPSAN_IO(ssize_t, pread64, "pread", received, bytes(data, size),
          (int file, void* data, size_t size, off64_t at), file, data, size, at)
MAPSAN_IO(ssize_t, __pread_chk, "pread", received, bytes(data, size),
          (int file, void* data, size_t size, off_t at, size_t room), file, data, size, at, room)
MAPSAN_IO(ssize_t, __pread64_chk, "pread", received, bytes(data, size),
          (int file, void* data, size_t size, off64_t at, size_t room), file, data, size, at, room)
MAPSAN_IO(ssize_t, readv, "readv", received, parts(list, count),
          (int file, const iovec* list, int count), file, list, count)
MAPSAN_IO(ssize_t, preadv, "preadv", received, parts(list, count),
          (int file, const iovec* list, int count, off_t at), file, list, count, at)
MAPSAN_IO(ssize_t, preadv64, "preadv", received, parts(list, count),
          (int file, const iovec* list, int count, off64_t at), file, list, count, at)
MAPSAN_IO(ssize_t, preadv2, "preadv2", received, parts(list, count),
          (int file, const iovec* list, int count, off_t at, int flags),
          file, list, count, at, flags)
MAPSAN_IO(ssize_t, preadv64v2, "preadv2", received, parts(list, count),
          (int file, const iovec* list, int count, off64_t at, int flags),
          file, list, count, at, flags)
MAPSAN_IO(size_t, fread, "fread", received, bytes(data, count, unit),
          (void* data, size_t unit, size_t count, FILE* file), data, unit, count, file)
MAPSAN_IO(size_t, fread_unlocked, "fread_unlocked", received, bytes(data, count, unit),
          (void* data, size_t unit, size_t count, FILE* file), data, unit, count, file)
MAPSAN_IO(size_t, __fread_chk, "fread", received, bytes(data, count, unit),
          (void* data, size_t room, size_t unit, size_t count, FILE* file),
          data, room, unit, count, file)
MAPSAN_IO(size_t, __fread_unlocked_chk, "fread_unlocked", received, bytes(data, count, unit),
          (void* data, size_t room, size_t unit, size_t count, FILE* file),
          data, room, unit, count, file)
MAPSAN_IO(ssize_t, getrandom, "getrandom", received, bytes(data, size),
          (void* data, size_t size, unsigned flags), data, size, flags)

MAPSAN_IO(ssize_t, recv, "recv", received, bytes(data, size),
          (int file, void* data, size_t size, int flags), file, data, size, flags)
MAPSAN_IO(ssize_t, __recv_chk, "recv", received, bytes(data, size),
          (int file, void* data, size_t size, size_t room, int flags), file, data, size, room, flags)
MAPSAN_IO(ssize_t, recvfrom, "recvfrom", received, bytes(data, size),
          (int file, void* data, size_t size, int flags, sockaddr* from, socklen_t* length),
          file, data, size, flags, from, length)
MAPSAN_IO(ssize_t, __recvfrom_chk, "recvfrom", received, bytes(data, size),
          (int file, void* data, size_t size, size_t room, int flags, sockaddr* from,
           socklen_t* length), file, data, size, room, flags, from, length)
MAPSAN_IO(ssize_t, recvmsg, "recvmsg", received, Memory{.message = message},
          (int file, msghdr* message, int flags), file, message, flags)
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
