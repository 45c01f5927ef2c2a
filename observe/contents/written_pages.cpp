#include "observe/contents/written_pages.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "observe/pages/closed_pages.h"
#include "process/own_memory.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// The headers of older systems lack these.
constexpr long kOnlyUserMode = 1;
constexpr std::uint64_t kAlsoEmptyPages = 1U << 13;
constexpr std::uint64_t kWithoutWaiting = 1U << 15;
constexpr std::uint64_t kIsFollowed = 1;
constexpr std::uint64_t kIsWritten = 2;
struct Run {
  std::uint64_t begin, end, kinds;
};
struct Scan {
  std::uint64_t size, flags, begin, end, reached, runs, run_count, most_pages, inverted, all_of,
      any_of, returned;
};
constexpr unsigned long kScanPages = _IOWR('f', 16, Scan);

// The first write to a watched page takes as long as comparing it several times, so a page that is written is
// watched again only now and then.
constexpr std::uint32_t kQuestionsPerWatch = 16;

// The program's own files keep the numbers that they would have had.
int moved_up(long descriptor) {
  constexpr int kHigh = 900;
  const int moved =
      descriptor < 0 ? -1 : fcntl(static_cast<int>(descriptor), F_DUPFD_CLOEXEC, kHigh);
  if (descriptor >= 0) close(static_cast<int>(descriptor));
  return moved;
}

constinit bool has_started = false;
constinit int faults = -1;
constinit int page_map = -1;
constinit std::size_t followed_arrays = 0;

bool start() {
  if (std::exchange(has_started, true)) return page_map >= 0;
  faults = moved_up(syscall(SYS_userfaultfd, O_CLOEXEC | kOnlyUserMode));
  uffdio_api wanted{.api = UFFD_API, .features = kAlsoEmptyPages | kWithoutWaiting};
  if (std::cmp_equal(getpagesize(), kPageSize) && ioctl(faults, UFFDIO_API, &wanted) == 0)
    page_map = moved_up(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  return page_map >= 0;
}

}  // namespace

WrittenPages::~WrittenPages() {
  if (followed_.empty()) return;
  uffdio_range range{followed_.begin.value(), followed_.size};
  --followed_arrays;
  const pages::Exclusive exclusive;
  if (page_map >= 0) ioctl(faults, UFFDIO_UNREGISTER, &range);
}

void WrittenPages::watch(AnyRange whole, AnyRange range) {
  const AnyRange pages = pages_inside(range);
  if (pages.empty() || (followed_.empty() && followed_arrays == caps::kArraysWithNotedWrites))
    return;
  if (std::exchange(followed_, pages_inside(whole)).empty()) ++followed_arrays;
  uffdio_writeprotect protection{{pages.begin.value(), pages.size}, UFFDIO_WRITEPROTECT_MODE_WP};
  if (ioctl(faults, UFFDIO_WRITEPROTECT, &protection) == 0) return;
  // Pages that have been moved are no longer followed either. To follow them splits their memory mapping.
  const pages::Exclusive exclusive;
  uffdio_register following{{followed_.begin.value(), followed_.size}, UFFDIO_REGISTER_MODE_WP};
  if (ioctl(faults, UFFDIO_REGISTER, &following) == 0)
    ioctl(faults, UFFDIO_WRITEPROTECT, &protection);
}

void WrittenPages::for_each(
    AnyRange range, const std::function<void(AnyRange part, bool is_time_to_watch)>& visit) {
  const AnyRange pages = pages_inside(range);
  // Many arrays are unmapped after one kernel.
  const std::uint32_t question = pages.size < kWorthAsking ? 0 : ++questions_;
  if (question < 3 || !start()) return visit(range, false);
  for (const AnyRange edge :
       {AnyRange::between(range.begin, pages.begin), AnyRange::between(pages.end(), range.end())}) {
    if (!edge.empty()) visit(edge, false);
  }
  std::array<Run, 64> runs{};
  for (std::uint64_t next = pages.begin.value(); next < pages.end().value();) {
    Scan scan{.size = sizeof scan,
              .begin = next,
              .end = pages.end().value(),
              .runs = AnyAddress(runs.data()).value(),
              .run_count = runs.size(),
              .inverted = kIsFollowed,
              .any_of = kIsFollowed | kIsWritten,
              .returned = kIsWritten};
    const int count = ioctl(page_map, kScanPages, &scan);
    if (count < 0) return visit(AnyRange::between(AnyAddress(next), pages.end()), false);
    for (const Run& run : std::span(runs).first(count)) {
      visit(AnyRange::between(AnyAddress(run.begin), AnyAddress(run.end)),
            question % kQuestionsPerWatch == 3);
    }
    next = scan.reached;
  }
}

// The descriptors are of the parent's memory.
void WrittenPages::after_fork_in_child() {
  for (int* descriptor : {&faults, &page_map}) {
    if (*descriptor >= 0) close(std::exchange(*descriptor, -1));
  }
  has_started = false;
}

}  // namespace mapsan
