#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace boost::interprocess {
class mapped_region;
}

namespace mapsan {

using Counter = std::atomic<std::uint64_t>;

constexpr const char* kChannelVariable = "MAPSAN_CHANNEL";

// Shared memory through which checked processes pass records to the launcher. It has no lock, so a
// writer may be killed at any instruction, and no name, so it goes when its last user does.
class Channel {
 public:
  struct Entry {
    std::string_view bytes;
    const Counter* count;
  };

  // Throws if the memory cannot be had.
  static std::unique_ptr<Channel> create();
  // Null if there is no live channel at `path`.
  static std::unique_ptr<Channel> open(const std::string& path);
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

  // Returns the record's counter, or null if the channel is full or nobody reads it any more.
  Counter* append(std::string_view bytes, std::uint64_t count);

  // The entries completed since the last call.
  std::vector<Entry> read();
  // From here on `append` fails.
  void close();
  // Records that did not fit, or whose writer never finished them.
  [[nodiscard]] std::uint64_t missed() const;

 private:
  struct Layout;

  explicit Channel(std::string path);

  std::string path_;
  std::unique_ptr<boost::interprocess::mapped_region> region_;
  Layout* layout_;
  std::vector<std::uint32_t> unfinished_;
  std::uint32_t next_unread_ = 0;
};

}  // namespace mapsan
