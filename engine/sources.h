#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "checks/access/kernel_source.h"
#include "process/symbols/symbols.h"
#include "shadow/plan.h"

namespace mapsan {

class Dispatch;

// What mapsan has read in the source text of kernels.
class KernelSources {
 public:
  explicit KernelSources(Symbols& symbols) : symbols_(symbols) {}

  // At level access, the first time that a kernel runs: has its source checked for lost scalars.
  void check_scalars(Dispatch& dispatch, const Plan& plan);
  // Empty if the source cannot be read.
  std::optional<bool> has_atomics(const Site& kernel);

 private:
  Symbols& symbols_;
  std::set<const Site*> scalars_checked_;
  std::map<const Site*, std::optional<bool>> has_atomics_;
  // By path; null for a file that cannot be read.
  std::map<std::string, std::unique_ptr<KernelSource>> files_;
};

}  // namespace mapsan
