#include "process/own_memory.h"

#include <sys/uio.h>

#include <utility>

namespace mapsan {
namespace {

// The system refuses to write what cannot be read.
bool read_through_file(std::uintptr_t address, std::span<std::byte> into) {
  const long file = syscall(SYS_memfd_create, "mapsan", long{MFD_CLOEXEC});
  if (file < 0) return false;
  syscall(SYS_write, file, address, into.size());
  const long size = syscall(SYS_pread64, file, into.data(), into.size(), 0L);
  syscall(SYS_close, file);
  return std::cmp_equal(size, into.size());
}

}  // namespace

bool read_own_memory(std::uintptr_t address, std::span<std::byte> into) {
  const iovec local{into.data(), into.size()};
  const iovec remote{reinterpret_cast<void*>(address), into.size()};
  const long size = syscall(SYS_process_vm_readv, getpid(), &local, 1L, &remote, 1L, 0L);
  // Emulators lack that call, and some containers forbid it.
  if (size < 0 && (errno == ENOSYS || errno == EPERM)) return read_through_file(address, into);
  return std::cmp_equal(size, into.size());
}

}  // namespace mapsan
