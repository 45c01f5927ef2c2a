#include "plugins/virtual/exchanges.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "observe/pages/closed_pages.h"
#include "process/own_memory.h"
#include "process/remap.h"

namespace mapsan {
namespace {

// From this size on, moving the pages is faster than copying their bytes.
constexpr std::size_t kMovedFrom = std::size_t{256} << 10;

std::byte* bytes_at(std::uintptr_t address) { return reinterpret_cast<std::byte*>(address); }

// Equal pieces are not written, so other threads can go on reading constants.
void swap_bytes(std::uintptr_t one, std::uintptr_t other, std::size_t size) {
  std::array<std::byte, kPageSize> piece;
  for (std::size_t done = 0; done < size; done += piece.size()) {
    const std::size_t length = std::min(piece.size(), size - done);
    if (std::memcmp(bytes_at(one + done), bytes_at(other + done), length) == 0) continue;
    std::memcpy(piece.data(), bytes_at(one + done), length);
    std::memcpy(bytes_at(one + done), bytes_at(other + done), length);
    std::memcpy(bytes_at(other + done), piece.data(), length);
  }
}

// `make_copy` has left as much room after the copy.
void swap_pages(HostRange variable, std::uintptr_t copy) {
  const HostRange pages = pages_inside(variable);
  const std::uintptr_t host = pages.begin.value();
  const std::size_t before = pages.begin - variable.begin;
  const std::uintptr_t device = copy + before;
  const std::uintptr_t room = device + pages.size + system_page_size();
  swap_bytes(variable.begin.value(), copy, before);
  swap_bytes(host + pages.size, device + pages.size, variable.end() - pages.end());
  const pages::Exclusive exclusive;
  if (!remap_pages(host, room, pages.size)) return swap_bytes(host, device, pages.size);
  if (!remap_pages(device, host, pages.size))
    std::memcpy(bytes_at(host), bytes_at(device), pages.size);
  if (!remap_pages(room, device, pages.size))
    std::memcpy(bytes_at(device), bytes_at(room), pages.size);
}

}  // namespace

DeviceAddress Exchanges::make_copy(HostRange variable) {
  const HostRange pages = pages_around(variable);
  const long first = syscall(
      SYS_mmap, 0L, variable.size < kMovedFrom ? pages.size : (2 * pages.size) + system_page_size(),
      long{PROT_READ | PROT_WRITE}, long{MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}, -1L, 0L);
  if (first == -1) return {};
  const DeviceAddress copy(static_cast<std::uintptr_t>(first) + (variable.begin - pages.begin));
  // Pages of zeros take no memory as long as nothing writes them.
  for (std::size_t done = 0; done < variable.size; done += kPageSize) {
    const std::size_t length = std::min(kPageSize, variable.size - done);
    const void* from = (variable.begin + done).pointer();
    if (std::memcmp(from, (copy + done).pointer(), length) != 0)
      std::memcpy((copy + done).pointer(), from, length);
  }
  return copy;
}

void Exchanges::add(HostRange host, DeviceAddress copy, bool is_whole) {
  by_host_[host.begin] = {host.size, copy, is_whole};
  by_copy_[copy] = host;
}

void Exchanges::remove(HostRange host) {
  auto next = by_host_.lower_bound(host.begin);
  while (next != by_host_.end() && next->first < host.end()) {
    by_copy_.erase(next->second.copy);
    next = by_host_.erase(next);
  }
}

bool Exchanges::contains(HostAddress address) const {
  auto found = by_host_.upper_bound(address);
  if (found == by_host_.begin()) return false;
  --found;
  return address - found->first < found->second.size;
}

HostAddress Exchanges::place_of(DeviceAddress address) const {
  auto found = by_copy_.upper_bound(address);
  if (found == by_copy_.begin()) return {};
  --found;
  const std::size_t offset = address - found->first;
  return offset < found->second.size ? found->second.begin + offset : HostAddress();
}

template <typename Visit>
void Exchanges::for_each_of(UsedVariables variables, const Visit& visit) const {
  constexpr std::array kEverything = {HostRange{HostAddress(), PTRDIFF_MAX}};
  for (const HostRange range : variables.value_or(kEverything)) {
    for (auto each = by_host_.lower_bound(range.begin);
         each != by_host_.end() && each->first < range.end(); ++each)
      visit(each->first, each->second);
  }
}

bool Exchanges::has_any_of(UsedVariables variables) const {
  bool found = false;
  for_each_of(variables, [&](HostAddress /*host*/, const Entry& /*entry*/) { found = true; });
  return found;
}

void Exchanges::exchange(UsedVariables variables, rebuilt::DeviceMemory* memory) {
  for_each_of(variables, [&](HostAddress host, const Entry& entry) {
    const pages::Held open(any_side(HostRange{host, entry.size}));
    if (memory) memory->exchange({host, entry.size}, entry.copy);
    if (entry.is_whole && entry.size >= kMovedFrom) {
      swap_pages({host, entry.size}, entry.copy.value());
    } else {
      swap_bytes(host.value(), entry.copy.value(), entry.size);
    }
  });
}

}  // namespace mapsan
