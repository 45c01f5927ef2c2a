#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "plugins/plugin.h"
#include "process/page_map.h"
#include "shadow/memory_reader.h"

namespace mapsan {

struct EngineState;

// The program's bytes during one event. Memory in this process is read when it is asked for. That of
// any other device must have been wanted and fetched before, since reading it calls a driver.
class ProgramBytes final : public MemoryReader {
 public:
  explicit ProgramBytes(EngineState& state) : state_(state) {}

  bool read_host(HostAddress address, std::span<std::byte> into) override;
  bool read_device(const Mapping& mapping, HostAddress address, std::span<std::byte> into) override;

  void want(const Mapping& mapping, HostRange range);
  [[nodiscard]] bool has_wishes() const { return !wishes_.empty(); }
  // With no lock held.
  void fetch();

 private:
  struct Piece {
    // The mapping's when the piece was wanted. Once that has changed, the bytes may be out of date.
    std::uint32_t stamp = 0;
    // Empty if they could not be read.
    std::vector<std::byte> bytes;
  };
  struct Wish {
    int device;
    // Null if the runtime must be asked.
    Plugin* driver;
    DeviceAddress address;
    Piece* piece;
  };

  bool is_untouched(HostRange range);

  EngineState& state_;
  PageMap page_map_;
  std::map<std::pair<int, DeviceAddress>, Piece> pieces_;
  std::vector<Wish> wishes_;
};

}  // namespace mapsan
