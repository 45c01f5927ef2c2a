// The workloads of scripts/bench.sh. Each prints the nanoseconds that one of its rounds takes.
//   workloads NAME ROUNDS
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace {

class Timer {
 public:
  [[nodiscard]] double per_round(long rounds) const {
    const std::chrono::duration<double, std::nano> taken =
        std::chrono::steady_clock::now() - start_;
    return taken.count() / static_cast<double>(rounds);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Each host thread launches empty kernels on three arrays of its own, of 4 KB each. With a `spread`
// over 1 the sections' lengths keep changing, so that no launch repeats an earlier one.
double storm(bool resident, long spread, long rounds) {
  constexpr int kCount = 512;
  const Timer timer;
#pragma omp parallel
  {
    std::vector<double> storage(std::size_t{3} * kCount);
    double* a = storage.data();
    double* b = a + kCount;
    double* c = b + kCount;
#pragma omp target data map(a[0 : kCount], b[0 : kCount], c[0 : kCount]) if (resident)
    for (long round = 0; round < rounds; ++round) {
      const long in_a = kCount - (round % spread);
      const long in_b = kCount - (round / spread % spread);
      const long in_c = kCount - (round / spread / spread % spread);
#pragma omp target map(a[0 : in_a], b[0 : in_b], c[0 : in_c])
      if (round < 0) a[0] = b[0] + c[0];
    }
  }
  return timer.per_round(rounds);
}

// Kernels on 1,000 mappings, spread among many that are live. Their sections keep changing.
double crowd(long live) {
  constexpr long kRounds = 400'000;
  constexpr long kBytes = 64;
  std::vector<char> storage(static_cast<std::size_t>(live * kBytes));
  char* all = storage.data();
  for (long each = 0; each < live; ++each) {
#pragma omp target enter data map(to : all[kBytes * each : kBytes])
  }
  const Timer timer;
  for (long round = 0; round < kRounds; ++round) {
    char* one = all + (kBytes * (round % 1000 * (live / 1000)));
    const long length = 1 + (round / 1000 % kBytes);
#pragma omp target map(one[0 : length])
    if (round < 0) *one = 0;
  }
  const double taken = timer.per_round(kRounds);
  for (long each = 0; each < live; ++each) {
#pragma omp target exit data map(release : all[kBytes * each : kBytes])
  }
  return taken;
}

double finding(long rounds) {
  double absent[4] = {};
  const Timer timer;
  for (long round = 0; round < rounds; ++round) {
#pragma omp target update to(absent)
  }
  return timer.per_round(rounds);
}

double stream(long rounds) {
  constexpr int kCount = 4 << 20;
  std::vector<double> first(kCount, 1);
  std::vector<double> second(kCount, 2);
  double* a = first.data();
  double* b = second.data();
  const Timer timer;
#pragma omp target data map(tofrom : a[0 : kCount]) map(to : b[0 : kCount])
  for (long round = 0; round < rounds; ++round) {
#pragma omp target
    for (int at = 0; at < kCount; ++at) a[at] += 0.5 * b[at];
  }
  return timer.per_round(rounds);
}

double stencil(long rounds) {
  constexpr int kSide = 512;
  constexpr int kCount = kSide * kSide;
  std::vector<double> first(kCount, 1);
  std::vector<double> second(kCount, 1);
  double* old = first.data();
  double* next = second.data();
  old[kCount / 2 + kSide / 2] = 100;
  const Timer timer;
#pragma omp target data map(old[0 : kCount], next[0 : kCount])
  for (long round = 0; round < rounds; ++round) {
#pragma omp target map(old[0 : kCount], next[0 : kCount])
    for (int at = kSide; at < kCount - kSide; ++at)
      next[at] = (old[at - 1] + old[at + 1] + old[at - kSide] + old[at + kSide]) / 4;
    std::swap(old, next);
  }
  return timer.per_round(rounds);
}

struct Patch {
  double* flux;
  int count;
};

double mesh(long rounds) {
  constexpr int kPatches = 256;
  constexpr int kCount = 2048;
  std::vector<std::vector<double>> storage(kPatches, std::vector<double>(kCount, 1));
  std::vector<Patch> all;
  all.reserve(kPatches);
  for (std::vector<double>& each : storage) all.push_back({each.data(), kCount});
  Patch* patches = all.data();
  const Timer timer;
#pragma omp target enter data map(to : patches[0 : kPatches])
  for (int at = 0; at < kPatches; ++at) {
#pragma omp target enter data map(to : patches[at].flux[0 : kCount])
  }
  for (long round = 0; round < rounds; ++round) {
#pragma omp target
    for (int at = 0; at < kPatches; ++at) {
      for (int cell = 0; cell < patches[at].count; ++cell) patches[at].flux[cell] += 0.25;
    }
  }
  for (int at = 0; at < kPatches; ++at) {
#pragma omp target exit data map(from : patches[at].flux[0 : kCount])
  }
#pragma omp target exit data map(release : patches[0 : kPatches])
  return timer.per_round(rounds);
}

double allocation(long rounds) {
  const Timer timer;
#pragma omp parallel
  for (long round = 0; round < rounds; ++round) {
    void* volatile block = std::malloc(16 + (static_cast<std::size_t>(round) % 512));
    std::free(block);
  }
  return timer.per_round(rounds);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<double(long)>> workloads = {
      {"resident", [](long rounds) { return storm(true, 1, rounds); }},
      {"fresh", [](long rounds) { return storm(false, 1, rounds); }},
      {"resident-varied", [](long rounds) { return storm(true, 32, rounds); }},
      {"fresh-varied", [](long rounds) { return storm(false, 32, rounds); }},
      {"crowd", crowd},
      {"finding", finding},
      {"stream", stream},
      {"stencil", stencil},
      {"mesh", mesh},
      {"allocation", allocation}};
  const auto found = argc == 3 ? workloads.find(argv[1]) : workloads.end();
  if (found == workloads.end()) return 2;
  // The runtime starts its device here, outside the measurement.
#pragma omp target
  {
  }
  std::printf("%.1f\n", found->second(std::strtol(argv[2], nullptr, 10)));
}
