#pragma once

#include <elf.h>

#include <optional>
#include <string_view>

namespace mapsan {

// The file of a program. Nothing here allocates, so it may be used between vfork and exec.
// A file that cannot be read, or is not a 64-bit ELF file, has none of what is asked for.
class Executable {
 public:
  explicit Executable(const char* path);
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Whether it runs without the dynamic loader, which is what heeds LD_PRELOAD.
  [[nodiscard]] bool is_static() const;
  // Whether it has the table that GCC or LLVM makes of a program's kernels. Stripping leaves that.
  [[nodiscard]] bool has_kernels() const;
  // "libgomp" or "libomptarget" if that runtime's own texts are in the file, or else nothing. This
  // reads all constants of the program.
  [[nodiscard]] std::string_view runtime_inside() const;
  // The major version of the GCC that has compiled its directives, or 0. Without debug information
  // it is that of the newest GCC that has compiled any part.
  [[nodiscard]] int gcc_version() const;

 private:
  template <typename Entry, typename Test>
  std::optional<Entry> find_entry(Elf64_Off table, std::size_t count, const Test& test) const;
  [[nodiscard]] std::optional<Elf64_Shdr> find_section(
      std::initializer_list<std::string_view> names) const;
  template <typename Visit>
  void visit_texts(std::string_view section, const Visit& goes_on_after) const;

  int file_ = -1;
  Elf64_Ehdr header_{};
};

}  // namespace mapsan
