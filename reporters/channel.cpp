#include "reporters/channel.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <cerrno>
#include <system_error>
#include <utility>

namespace mapsan {

namespace ipc = boost::interprocess;

// Zeroed memory is a valid empty channel, and pages are touched only as records arrive.
struct Channel::Layout {
  static constexpr std::uint64_t kMagic = 0x316e'6173'7061'6d00;
  static constexpr std::uint32_t kSlots = 1U << 18;
  static constexpr std::uint64_t kBytes = 1U << 27;

  // A cache line each, as counters of different processes lie side by side.
  struct alignas(64) Slot {
    Counter count;
    std::uint64_t offset;
    std::uint64_t size;
    std::atomic<bool> finished;
  };

  std::uint64_t magic;
  std::atomic<bool> closed;
  std::atomic<std::uint64_t> slots_taken;
  std::atomic<std::uint64_t> bytes_taken;
  std::array<Slot, kSlots> slots;
  std::array<char, kBytes> bytes;
};

Channel::Channel(std::string path)
    : path_(std::move(path)),
      region_(std::make_unique<ipc::mapped_region>(
          ipc::file_mapping(path_.c_str(), ipc::read_write), ipc::read_write, 0, sizeof(Layout))),
      layout_(static_cast<Layout*>(region_->get_address())) {
  // Otherwise a crash would spend seconds writing zeros into the core file.
  madvise(layout_, sizeof(Layout), MADV_DONTDUMP);
}

Channel::~Channel() = default;

std::unique_ptr<Channel> Channel::create() {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Layout)) {
    throw std::length_error(
        fmt::format("the launcher needs a limit on file size (ulimit -f) of {} MiB; "
                    "raise it, or use LD_PRELOAD",
                    (sizeof(Layout) >> 20) + 1));
  }
  // Reached through the launcher's own descriptor, which no process in between can close.
  const int descriptor = memfd_create("mapsan", MFD_CLOEXEC);
  if (descriptor < 0 || ftruncate(descriptor, sizeof(Layout)) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot create shared memory");
  }
  std::unique_ptr<Channel> channel(
      new Channel(fmt::format("/proc/{}/fd/{}", getpid(), descriptor)));
  channel->layout_->magic = Layout::kMagic;
  return channel;
}

std::unique_ptr<Channel> Channel::open(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || std::cmp_not_equal(status.st_size, sizeof(Layout))) {
    return nullptr;
  }
  try {
    std::unique_ptr<Channel> channel(new Channel(path));
    const bool live = channel->layout_->magic == Layout::kMagic && !channel->layout_->closed;
    return live ? std::move(channel) : nullptr;
  } catch (const ipc::interprocess_exception&) {
    return nullptr;
  }
}

Counter* Channel::append(std::string_view bytes, std::uint64_t count) {
  // The path goes with the launcher, also when that is killed.
  const bool reader_gone = access(path_.c_str(), F_OK) != 0 && errno == ENOENT;
  if (layout_->closed || reader_gone) return nullptr;
  const std::uint64_t index = layout_->slots_taken++;
  const std::uint64_t offset = layout_->bytes_taken.fetch_add(bytes.size());
  if (index >= Layout::kSlots || offset + bytes.size() > Layout::kBytes) return nullptr;
  Layout::Slot& slot = layout_->slots[index];
  std::ranges::copy(bytes, &layout_->bytes[offset]);
  slot.offset = offset;
  slot.size = bytes.size();
  slot.count = count;
  slot.finished = true;
  return layout_->closed ? nullptr : &slot.count;
}

std::vector<Channel::Entry> Channel::read() {
  const std::uint64_t taken = std::min<std::uint64_t>(layout_->slots_taken, Layout::kSlots);
  while (next_unread_ < taken) unfinished_.push_back(next_unread_++);
  std::vector<Entry> entries;
  std::erase_if(unfinished_, [&](std::uint32_t index) {
    const Layout::Slot& slot = layout_->slots[index];
    // The checked program may scribble on the memory.
    if (!slot.finished || slot.offset > Layout::kBytes ||
        slot.size > Layout::kBytes - slot.offset) {
      return false;
    }
    entries.push_back({{layout_->bytes.data() + slot.offset, slot.size}, &slot.count});
    return true;
  });
  return entries;
}

void Channel::close() { layout_->closed = true; }

std::uint64_t Channel::missed() const {
  return unfinished_.size() + (layout_->slots_taken - next_unread_);
}

}  // namespace mapsan
