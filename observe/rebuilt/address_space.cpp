#include "observe/rebuilt/address_space.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include "process/own_memory.h"

namespace mapsan::rebuilt {
namespace {

constexpr std::string_view kRefused =
    "the exact check of a rebuilt program reserves 36 TiB of addresses (68 on Arm), of which it "
    "uses few, and "
    "the system refuses them; lift the limit with `ulimit -v unlimited`, or set "
    "vm.overcommit_memory to 0, or check a build without it, from `mapsan flags --plain`";

}  // namespace

void* reserve(std::size_t size) {
  void* reserved = zeroed_pages(size);
  if (!reserved) throw CannotCheck(std::string(kRefused));
  return reserved;
}

void* reserve_or_end(std::size_t size) {
  constexpr int kSetUpWrongly = 2;
  if (void* reserved = zeroed_pages(size)) return reserved;
  for (const std::string_view text :
       {std::string_view("mapsan: "), kRefused, std::string_view("\n")})
    syscall(SYS_write, STDERR_FILENO, text.data(), text.size());
  _exit(kSetUpWrongly);
}

void give_back(AnyRange range) {
  const AnyRange pages = pages_inside(range);
  if (!pages.empty()) madvise(pages.begin.pointer(), pages.size, MADV_DONTNEED);
}

}  // namespace mapsan::rebuilt
