#include "reporters/channel.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "shadow/caps.h"

namespace mapsan {

// Pages are touched only as records arrive.
struct Channel::Layout {
  static_assert(caps::kMostPipedBytes < caps::kMostRecordBytes);

  // A cache line each, as counters of different processes lie side by side.
  struct alignas(64) Slot {
    Counter count;
    std::uint64_t offset;
    std::uint64_t size;
    std::atomic<bool> finished;
  };

  ChannelHead head;
  // They come first in `bytes`.
  std::uint64_t size_of_inputs;
  std::atomic<std::uint64_t> slots_taken;
  std::atomic<std::uint64_t> bytes_taken;
  std::array<Slot, caps::kMostRecords> slots;
  std::array<char, caps::kMostRecordBytes> bytes;
};

Channel::Channel(int descriptor, std::string path)
    : path_(std::move(path)),
      layout_(static_cast<Layout*>(
          mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0))) {
  if (layout_ == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "cannot map shared memory");
  // Otherwise a crash would spend seconds writing zeros into the core file.
  madvise(layout_, sizeof(Layout), MADV_DONTDUMP);
}

Channel::~Channel() {
  if (is_reader_) pthread_mutex_unlock(&layout_->head.reader);
  munmap(layout_, sizeof(Layout));
}

std::unique_ptr<Channel> Channel::create() {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Layout)) {
    throw std::length_error(
        fmt::format("the launcher needs a limit on file size (ulimit -f) of {} MiB; "
                    "raise it, or use LD_PRELOAD",
                    (sizeof(Layout) >> 20) + 1));
  }
  // Reached through the launcher's own descriptor, which no process in between can close. Its number is
  // high, since a process that keeps it for its children uses the same.
  constexpr rlim_t kHigh = 1000;
  constexpr rlim_t kRoom = 16;
  getrlimit(RLIMIT_NOFILE, &limit);
  const int first = memfd_create("mapsan", MFD_CLOEXEC);
  const int descriptor =
      first < 0 ? -1
                : fcntl(first, F_DUPFD_CLOEXEC,
                        static_cast<int>(std::clamp(limit.rlim_cur, kRoom, kHigh) - kRoom));
  if (descriptor < 0 || ftruncate(descriptor, sizeof(Layout)) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot create shared memory");
  }
  ::close(first);
  std::unique_ptr<Channel> channel(
      new Channel(descriptor, fmt::format("/proc/{}/fd/{}", getpid(), descriptor)));
  ChannelHead& head = channel->layout_->head;
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&head.reader, &kind);
  channel->is_reader_ = pthread_mutex_lock(&head.reader) == 0;
  std::ranges::copy(channel->path_, head.path.begin());
  head.magic = ChannelHead::kMagic;
  return channel;
}

std::unique_ptr<Channel> Channel::open(const std::string& path) {
  const int descriptor = ChannelHead::open(path.c_str());
  if (descriptor < 0) return nullptr;
  std::unique_ptr<Channel> channel;
  try {
    channel.reset(new Channel(descriptor, path));
  } catch (const std::system_error&) {
    channel = nullptr;
  }
  ::close(descriptor);
  return channel && channel->layout_->head.has_reader() ? std::move(channel) : nullptr;
}

void Channel::set_inputs(std::string_view bytes) {
  if (bytes.size() > caps::kMostPipedBytes)
    throw std::length_error("what comes from pipes is longer than the limit of " +
                            caps::bytes(caps::kMostPipedBytes) + "; use files");
  std::ranges::copy(bytes, layout_->bytes.begin());
  layout_->bytes_taken = layout_->size_of_inputs = bytes.size();
}

std::string_view Channel::inputs() const {
  return {layout_->bytes.data(), std::min(layout_->size_of_inputs, caps::kMostRecordBytes)};
}

const ChannelHead& Channel::head() const { return layout_->head; }

Counter* Channel::append(std::string_view bytes, std::uint64_t count) {
  if (!layout_->head.has_reader()) return nullptr;
  const std::uint64_t index = layout_->slots_taken++;
  const std::uint64_t offset = layout_->bytes_taken.fetch_add(bytes.size());
  if (index >= caps::kMostRecords || offset + bytes.size() > caps::kMostRecordBytes) return nullptr;
  Layout::Slot& slot = layout_->slots[index];
  std::ranges::copy(bytes, &layout_->bytes[offset]);
  slot.offset = offset;
  slot.size = bytes.size();
  slot.count = count;
  slot.finished = true;
  return layout_->head.closed ? nullptr : &slot.count;
}

std::vector<Channel::Entry> Channel::read() {
  const std::uint64_t taken = std::min<std::uint64_t>(layout_->slots_taken, caps::kMostRecords);
  while (next_unread_ < taken) unfinished_.push_back(next_unread_++);
  std::vector<Entry> entries;
  std::erase_if(unfinished_, [&](std::uint32_t index) {
    const Layout::Slot& slot = layout_->slots[index];
    // The checked program may scribble on the memory.
    if (!slot.finished || slot.offset > caps::kMostRecordBytes ||
        slot.size > caps::kMostRecordBytes - slot.offset) {
      return false;
    }
    entries.push_back({{layout_->bytes.data() + slot.offset, slot.size}, &slot.count});
    return true;
  });
  return entries;
}

void Channel::close() { layout_->head.closed = true; }

std::uint64_t Channel::missed() const {
  return unfinished_.size() + (layout_->slots_taken - next_unread_);
}

}  // namespace mapsan
