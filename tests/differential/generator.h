#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "interpose/llvm/abi.h"
#include "shadow/construct.h"

namespace mapsan::differential {

// The arguments of one runtime call, in the shapes that clang emits.
struct Call {
  ConstructKind kind = ConstructKind::enter_data;
  int device = 0;
  std::vector<void*> bases;
  std::vector<void*> begins;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> types;
  std::vector<llvm::Mapper> mappers;
  std::vector<std::shared_ptr<std::array<llvm::NonContiguousDimension, 3>>> dimensions;

  llvm::MapArguments arguments();
  [[nodiscard]] std::string describe() const;
};

// Draws calls over a few arrays and structs, so that they meet each other often.
class Generator {
 public:
  Generator(std::uint64_t seed, int llvm_version, std::vector<HostRange> globals);

  Call next();
  // Storage for an association.
  HostRange any_section();
  std::size_t below(std::size_t limit) { return random_() % limit; }
  // Undoes what copies from the device did to the host's pointers and lengths.
  static void reset_memory();
  // Lies after all that calls refer to, and no call refers to it.
  static HostRange fence();
  static bool owns(std::uintptr_t address);

 private:
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  std::uint64_t map_type(ConstructKind kind);
  void add_section(Call& call);
  void add_members(Call& call);
  void add_pointee(Call& call);
  void add_mapper(Call& call);
  void add_non_contiguous(Call& call);

  std::mt19937_64 random_;
  int llvm_version_;
  std::vector<HostRange> globals_;
  std::vector<Call> entered_;
};

// Set by the driver: they reach the runtime or the decoder, whichever called the mapper.
extern void (*push_component)(void*, void*, void*, std::int64_t, std::int64_t, const char*);
extern std::int64_t (*count_components)(void*);

}  // namespace mapsan::differential
