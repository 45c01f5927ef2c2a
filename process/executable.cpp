#include "process/executable.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <span>

namespace mapsan {
namespace {

// Not through pread, which mapsan hooks. Returns how many elements were read.
template <typename Element>
std::size_t read_at(int file, std::span<Element> into, Elf64_Off offset) {
  const long size = syscall(SYS_pread64, file, into.data(), into.size_bytes(), offset);
  return size < 0 ? 0 : static_cast<std::size_t>(size) / sizeof(Element);
}

// The major part of the first version number that follows a `mark`, or 0.
int version_after(std::string_view mark, std::string_view text) {
  for (std::size_t at = text.find(mark); at != std::string_view::npos;
       at = text.find(mark, at + 1)) {
    int version = 0;
    const char* after = std::from_chars(text.begin() + at + mark.size(), text.end(), version).ptr;
    if (version > 0 && after != text.end() && *after == '.') return version;
  }
  return 0;
}

}  // namespace

Executable::Executable(const char* path) {
  // Opening a pipe or a device could wait, or have an effect.
  struct stat status{};
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return;
  file_ = open(path, O_RDONLY | O_CLOEXEC);
  if (file_ < 0 || read_at(file_, std::span(&header_, 1), 0) == 0 ||
      std::memcmp(header_.e_ident, ELFMAG, SELFMAG) != 0 || header_.e_ident[EI_CLASS] != ELFCLASS64)
    header_ = {};
}

Executable::~Executable() {
  if (file_ >= 0) close(file_);
}

template <typename Entry, typename Test>
std::optional<Entry> Executable::find_entry(Elf64_Off table, std::size_t count,
                                            const Test& test) const {
  std::array<Entry, 32> entries{};
  for (std::size_t first = 0; first < count; first += entries.size()) {
    const auto part = std::span(entries).first(std::min(entries.size(), count - first));
    for (const Entry& entry : part.first(read_at(file_, part, table + (first * sizeof(Entry))))) {
      if (test(entry)) return entry;
    }
  }
  return {};
}

std::optional<Elf64_Shdr> Executable::find_section(
    std::initializer_list<std::string_view> names) const {
  Elf64_Shdr table{};
  const Elf64_Off place = header_.e_shoff + (header_.e_shstrndx * sizeof table);
  if (header_.e_shnum == 0 || read_at(file_, std::span(&table, 1), place) == 0) return {};
  // The names of a linked program's sections seldom take a third of this.
  std::array<char, 2048> text{};
  const std::size_t size = read_at(file_, std::span(text).first(text.size() - 1), table.sh_offset);
  return find_entry<Elf64_Shdr>(header_.e_shoff, header_.e_shnum, [&](const Elf64_Shdr& section) {
    return section.sh_size > 0 && section.sh_name < size &&
           std::ranges::find(names, std::string_view(&text[section.sh_name])) != names.end();
  });
}

bool Executable::is_static() const {
  const auto segment = [&](Elf64_Word type) {
    return find_entry<Elf64_Phdr>(header_.e_phoff, header_.e_phnum,
                                  [&](const Elf64_Phdr& each) { return each.p_type == type; });
  };
  if (header_.e_phnum == 0 || segment(PT_INTERP)) return false;
  // The dynamic loader names no interpreter either, and can be run by hand. It has a soname.
  const std::optional<Elf64_Phdr> dynamic = segment(PT_DYNAMIC);
  constexpr std::size_t kMostTags = 256;
  return !dynamic ||
         !find_entry<Elf64_Dyn>(dynamic->p_offset,
                                std::min(dynamic->p_filesz / sizeof(Elf64_Dyn), kMostTags),
                                [](const Elf64_Dyn& each) { return each.d_tag == DT_SONAME; });
}

bool Executable::has_kernels() const {
  return find_section({".gnu.offload_funcs", "omp_offloading_entries", "llvm_offload_entries"})
      .has_value();
}

std::string_view Executable::runtime_inside() const {
  constexpr std::size_t kOverlap = 32;
  const Elf64_Shdr constants = find_section({".rodata"}).value_or(Elf64_Shdr());
  std::array<char, 4096> buffer{};
  for (Elf64_Off done = 0; done < constants.sh_size; done += buffer.size() - kOverlap) {
    const std::string_view text(
        buffer.data(), read_at(file_, std::span<char>(buffer), constants.sh_offset + done));
    if (text.empty()) break;
    if (text.find("\nlibgomp: ") != std::string_view::npos) return "libgomp";
    if (text.find("LIBOMPTARGET_INFO") != std::string_view::npos) return "libomptarget";
  }
  return "";
}

template <typename Visit>
void Executable::visit_texts(std::string_view section, const Visit& goes_on_after) const {
  const Elf64_Shdr texts = find_section({section}).value_or(Elf64_Shdr());
  std::array<char, 8192> buffer{};
  for (Elf64_Off done = 0; done < texts.sh_size;) {
    const auto room = std::span(buffer).first(std::min(buffer.size(), texts.sh_size - done));
    const std::string_view part(buffer.data(), read_at(file_, room, texts.sh_offset + done));
    if (part.empty()) return;
    std::size_t begin = 0;
    for (std::size_t end = part.find('\0'); end != std::string_view::npos;
         end = part.find('\0', begin)) {
      if (!goes_on_after(part.substr(begin, end - begin))) return;
      begin = end + 1;
    }
    done += begin == 0 ? part.size() : begin;
  }
}

// Each GCC that has compiled a part, as the system's has the start-up code, leaves a text such as
// "GCC: (GNU) 11.5.0". The debug information of a unit has one such as "GNU C17 8.5.0 -g -fopenmp".
int Executable::gcc_version() const {
  int newest = 0;
  bool is_mixed = false;
  visit_texts(".comment", [&](std::string_view text) {
    const int version = text.starts_with("GCC: (") ? version_after(") ", text) : 0;
    is_mixed |= version != 0 && newest != 0 && version != newest;
    newest = std::max(newest, version);
    return true;
  });
  if (!is_mixed) return newest;
  int of_directives = 0;
  visit_texts(".debug_str", [&](std::string_view text) {
    if (text.starts_with("GNU ") && (text.find(" -fopenmp") != std::string_view::npos ||
                                     text.find(" -fopenacc") != std::string_view::npos))
      of_directives = std::max(of_directives, version_after(" ", text));
    return true;
  });
  return of_directives == 0 ? newest : of_directives;
}

}  // namespace mapsan
