#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// What only a program's source says, since the compiler passes no trace of it.
namespace mapsan {

// As in device(omp_get_initial_device()), device(host) or device(host_id).
bool device_is_called_host(std::string directive);
// Whether a conditional line was compiled is unknown, so only the others count.
bool file_requires_shared_memory(const std::filesystem::path& path, int depth = 0);

// Finds the list items in the clauses of a directive, one line after the other.
class ClauseReader {
 public:
  struct Item {
    // The word before the parenthesis, such as "map".
    std::string clause;
    // A part of the line, with its subscripts.
    std::string_view text;
  };

  std::vector<Item> read(std::string_view line);

 private:
  std::string clause_;
  // How many brackets are open.
  int depth_ = 0;
};

// The list item for the variable, with its section. Empty unless the directive has just one such.
std::string item_as_written(std::string directive, std::string_view variable);

// The items of an OpenACC update that are bare names, in lower case.
struct WholeVariable {
  std::string name;
  bool to_device;
};
std::vector<WholeVariable> whole_variables_of_update(std::string directive);
// Whether an atomic or critical directive follows the kernel at this line, before the next kernel. Nothing
// if the file cannot be read.
std::optional<bool> kernel_has_atomics(const std::filesystem::path& path, int line);

}  // namespace mapsan
