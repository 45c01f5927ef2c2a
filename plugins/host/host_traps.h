#pragma once

#include <set>
#include <string>
#include <vector>

#include "plugins/host/watchpoints.h"

namespace mapsan {

// The traps that stand on the host alone, and so work beside any device: its watchpoints.
class HostTraps : public Traps {
 public:
  HostTraps();
  // Once for the process.
  void install(ClaimSignal claim);

  void expect_blocks(std::span<const Request> /*requests*/) override {}
  void arm(const void* /*kernel*/, std::span<Armed> /*blocks*/) override {}
  void disarm(std::span<Armed> /*blocks*/) override {}
  void watch(std::span<const Watch> watches) override;
  bool has_accesses() override { return log.pending(); }
  std::vector<Access> take_accesses() override;
  std::vector<Gap> take_gaps() override;

  AccessLog log;

 protected:
  void gap(const std::string& what, const std::string& why);
  // For a kernel that runs in this process. Returns the code of its image.
  HostRange note_kernel(const void* kernel);

 private:
  Watchpoints watchpoints_;
  std::uintptr_t kernel_ = 0;
  std::set<std::string> told_;
  std::vector<Gap> gaps_;
  bool watches_refused_ = false;
};

}  // namespace mapsan
