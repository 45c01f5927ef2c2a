// To move structs of which only some members are set is no use of the others.
// RUN: %cxx -g -O2 %s -o %t && %correct sorted
#include <algorithm>
#include <vector>

#include "scenario.h"

struct Particle {
  double x, y, z;
  float mass;
  int id;
};

SCENARIO(sorted) {
  std::vector<Particle> all(4001);
  Particle* first = all.data();
#pragma omp target map(from : first[0 : 4001])
  for (int k = 0; k < 4001; k++) {
    first[k].x = k * 37 % 101;
    first[k].id = k;
  }
  std::sort(all.begin(), all.end(), [](const Particle& one, const Particle& other) {
    return one.x < other.x || (one.x == other.x && one.id < other.id);
  });
  return all[2000].x != 50;
}
