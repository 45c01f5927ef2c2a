#pragma once

#include <string>
#include <vector>

namespace mapsan {

struct Launch {
  std::vector<std::string> command;
  // In the form of MAPSAN_OPTIONS.
  std::string options;
};

// Runs the command with the library preloaded and reports on it and its descendants. Returns the
// exit status, or dies of the signal that killed the program. Throws if the run cannot be set up.
int run_checked(const Launch& launch);

}  // namespace mapsan
