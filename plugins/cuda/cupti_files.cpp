#include "plugins/cuda/cupti_files.h"

#include <glob.h>

#include <cstdlib>
#include <span>

namespace mapsan::cuda {
namespace {

std::vector<std::string> toolkits(int major) {
  std::vector<std::string> found;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const char* folder = std::getenv(variable); folder && *folder) found.emplace_back(folder);
  }
  found.emplace_back("/usr/local/cuda");
  glob_t versioned{};
  if (glob(("/usr/local/cuda-" + std::to_string(major) + "*").c_str(), 0, nullptr, &versioned) ==
      0) {
    for (const char* folder : std::span(versioned.gl_pathv, versioned.gl_pathc))
      found.emplace_back(folder);
  }
  globfree(&versioned);
  found.emplace_back("/opt/cuda");
  return found;
}

}  // namespace

std::string cupti_name(int major) { return "libcupti.so." + std::to_string(major); }

// The loader passes over a file for another processor.
std::vector<std::string> cupti_files(int major) {
  std::vector<std::string> files = {cupti_name(major)};
  for (const std::string& toolkit : toolkits(major)) {
    for (const char* folder :
         {"/lib64/", "/lib/", "/extras/CUPTI/lib64/", "/targets/x86_64-linux/lib/",
          "/targets/sbsa-linux/lib/", "/targets/aarch64-linux/lib/"})
      files.push_back(toolkit + folder + cupti_name(major));
  }
  return files;
}

}  // namespace mapsan::cuda
