#pragma once

#include <string>
#include <vector>

// Where CUPTI may be installed. The toolkit's folder is seldom on the loader's path.
namespace mapsan::cuda {

// Their numbers for the driver's calls, and the parameters of those, are the same.
constexpr int kOldestCupti = 12;
constexpr int kNewestCupti = 13;

std::string cupti_name(int major);
// What to give to dlopen for the CUPTI of that major version of CUDA, in the order in which to try.
std::vector<std::string> cupti_files(int major);

}  // namespace mapsan::cuda
