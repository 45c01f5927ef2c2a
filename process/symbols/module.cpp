#include "process/symbols/module.h"

#include <dwarf.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/core/demangle.hpp>
#include <cstring>
#include <ranges>
#include <string_view>
#include <tuple>
#include <utility>

namespace mapsan {
namespace {

// Separate debug files are found by build ID on this machine only: elfutils' standard search would
// also ask debuginfod servers, from inside the checked program.
constexpr Dwfl_Callbacks kCallbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo,
                                       .section_address = dwfl_offline_section_address};

std::string demangled(const char* name) {
  if (!name) return "";
  if (std::strncmp(name, "_Z", 2) == 0) return boost::core::demangle(name);
  return std::string(fortran_name(name));
}

const char* text_of(Dwarf_Die* die, int attribute) {
  Dwarf_Attribute found;
  return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

Dwarf_Word number_of(Dwarf_Die* die, int attribute) {
  Dwarf_Attribute found;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(die, attribute, &found), &value);
  return value;
}

// elfutils puts the compiler's working directory before a path that the compiler got without it.
std::string as_compiled(Dwarf_Die* unit, const std::string& directory, const char* file) {
  std::string_view path = file ? file : "";
  const char* unit_name = dwarf_diename(unit);
  if (unit_name && unit_name[0] != '/' && path.starts_with(directory + '/')) {
    path.remove_prefix(directory.size() + 1);
  }
  return std::string(path);
}

// An instruction that the optimiser has moved out of a loop has line 0. The loop follows it, and of
// the loop's lines the body is a better guess than the header.
Dwarf_Line* with_number(Dwarf_Die* unit, Dwarf_Line* line) {
  constexpr std::size_t kRowsAhead = 24;
  constexpr int kLinesAhead = 3;
  const auto number = [](Dwarf_Line* row) {
    int value = 0;
    dwarf_lineno(row, &value);
    return value;
  };
  Dwarf_Lines* rows = nullptr;
  std::size_t count = 0;
  if (number(line) != 0 || dwarf_getsrclines(unit, &rows, &count) != 0) return line;
  const auto address = [](Dwarf_Line* row) {
    Dwarf_Addr value = 0;
    dwarf_lineaddr(row, &value);
    return value;
  };
  // The rows are sorted by address.
  const auto positions = std::views::iota(std::size_t{0}, count);
  std::size_t index = *std::ranges::lower_bound(
      positions, address(line), {},
      [&](std::size_t each) { return address(dwarf_onesrcline(rows, each)); });
  while (index < count && dwarf_onesrcline(rows, index) != line) ++index;
  int first = 0;
  for (const std::size_t end = std::min(count, index + kRowsAhead); index < end; ++index) {
    Dwarf_Line* row = dwarf_onesrcline(rows, index);
    if (first == 0) first = number(row);
    if (number(row) > number(line) && number(row) <= first + kLinesAhead) line = row;
  }
  return line;
}

// GCC nests an outlined region in its function, whose code does not hold it.
void add_inner_scopes(Dwarf_Die* parent, CodeIndex& index) {
  std::vector<Dwarf_Die> nesting;
  Dwarf_Die child;
  for (int end = dwarf_child(parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    const bool may_nest = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                          tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                          tag == DW_TAG_structure_type;
    index.add(child);
    if (may_nest) nesting.push_back(child);
  }
  for (Dwarf_Die& each : nesting) add_inner_scopes(&each, index);
}

}  // namespace

bool is_fortran(Dwarf_Die unit) {
  Dwarf_Sword lower_bound = 0;
  return dwarf_default_lower_bound(dwarf_srclang(&unit), &lower_bound) == 0 && lower_bound == 1;
}

std::vector<Dwarf_Die> Module::scopes_at(Unit unit) {
  std::vector<Dwarf_Die> scopes;
  for (Dwarf_Die outer = unit.die;; outer = scopes.back()) {
    const auto [inner, is_new] = inner_scopes_.try_emplace(outer.addr);
    if (is_new) add_inner_scopes(&outer, inner->second);
    const std::optional<Dwarf_Die> scope = inner->second.at(unit.address);
    if (!scope) return scopes;
    scopes.push_back(*scope);
  }
}

Module::Module(std::string path, std::uintptr_t bias)
    : path_(std::move(path)), bias_(bias), session_(dwfl_begin(&kCallbacks), dwfl_end) {
  if (!session_) return;
  module_ = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), -1, bias, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
}

void Module::read_variables() {
  variables_read_ = true;
  std::vector<Variable> all;
  for (int index = 1, count = dwfl_module_getsymtab(module_); index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    GElf_Word section = 0;
    Elf* elf = nullptr;
    const char* name =
        dwfl_module_getsym_info(module_, index, &symbol, &address, &section, &elf, nullptr);
    if (!name || GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0) continue;
    // The variables of a section that the program has named may be walked as one array.
    GElf_Shdr header;
    std::size_t names = 0;
    if (!gelf_getshdr(elf_getscn(elf, section), &header) || elf_getshdrstrndx(elf, &names) != 0)
      continue;
    const char* section_name = elf_strptr(elf, names, header.sh_name);
    if (section_name && section_name[0] == '.')
      all.push_back({{HostAddress(address), symbol.st_size}, name});
  }
  std::ranges::sort(all, {}, [](const Variable& each) { return each.range.begin; });
  for (const Variable& each : all) {
    if (variables_.empty() || !variables_.back().range.overlaps(each.range)) {
      variables_.push_back(each);
    } else {
      variables_.back().range = variables_.back().range.hull(each.range);
    }
  }
}

void Module::read_functions() {
  functions_read_ = true;
  for (int index = 1, count = dwfl_module_getsymtab(module_); index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name =
        dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (!name || name[0] == '\0' || symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF) continue;
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
    const int binding = GELF_ST_BIND(symbol.st_info);
    const int rank = binding == STB_GLOBAL ? 0 : binding == STB_WEAK ? 1 : 2;
    functions_.push_back({{HostAddress(address), symbol.st_size}, name, rank, index});
  }
  std::ranges::sort(functions_, {}, [](const Function& each) {
    return std::tuple(each.range.begin, each.rank, each.range.size, each.index);
  });
  const auto aliases =
      std::ranges::unique(functions_, {}, [](const Function& each) { return each.range.begin; });
  functions_.erase(aliases.begin(), aliases.end());
}

const Module::Function* Module::function_at(HostAddress address) {
  if (!functions_read_) read_functions();
  const auto after = std::ranges::upper_bound(
      functions_, address, {}, [](const Function& each) { return each.range.begin; });
  return after != functions_.begin() && after[-1].range.contains(address) ? &after[-1] : nullptr;
}

std::optional<Symbols::Object> Module::object_at(HostAddress address) {
  if (!variables_read_) read_variables();
  const auto found = std::ranges::upper_bound(
      variables_, address, {}, [](const Variable& each) { return each.range.end(); });
  if (found == variables_.end() || !found->range.contains(address)) return {};
  if (found->name.empty()) found->name = demangled(found->symbol);
  return Symbols::Object{found->range, found->name};
}

std::optional<std::uintptr_t> Module::address_of(const char* variable) {
  if (!variables_read_) read_variables();
  if (addresses_.empty()) {
    for (const Variable& each : variables_)
      addresses_.emplace(each.symbol, each.range.begin.value());
  }
  const auto found = variable ? addresses_.find(variable) : addresses_.end();
  return found == addresses_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<HostRange> Module::section(std::string_view name) const {
  GElf_Addr bias = 0;
  Elf* elf = module_ ? dwfl_module_getelf(module_, &bias) : nullptr;
  std::size_t names = 0;
  if (!elf || elf_getshdrstrndx(elf, &names) != 0) return {};
  GElf_Shdr header;
  for (Elf_Scn* next = elf_nextscn(elf, nullptr); next; next = elf_nextscn(elf, next)) {
    const char* own =
        gelf_getshdr(next, &header) ? elf_strptr(elf, names, header.sh_name) : nullptr;
    if (own && own == name) return HostRange{HostAddress(header.sh_addr + bias), header.sh_size};
  }
  return {};
}

// clang writes no .debug_aranges, on which elfutils' own search depends.
std::vector<Dwarf_Die> Module::units() const {
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = module_ ? dwfl_module_getdwarf(module_, &bias) : nullptr;
  std::vector<Dwarf_Die> all;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf && dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0)
    all.push_back(die);
  return all;
}

std::optional<Module::Unit> Module::unit_at(std::uintptr_t pc) {
  Dwarf_Addr bias = 0;
  if (module_) dwfl_module_getdwarf(module_, &bias);
  if (!units_) {
    units_.emplace();
    for (const Dwarf_Die& each : units()) units_->add(each);
  }
  const std::optional<Dwarf_Die> die = units_->at(pc - bias);
  return die ? std::optional(Unit{*die, pc - bias}) : std::nullopt;
}

std::vector<Location> Module::locate(std::uintptr_t pc) {
  const std::uintptr_t call = pc - 1;
  Location location{.module = path_, .offset = pc - bias_};
  if (const Function* function = function_at(HostAddress(call))) {
    location.function = demangled(function->symbol);
    location.offset = pc - function->range.begin.value();
  }
  std::optional<Unit> unit = unit_at(call);
  Dwarf_Line* line = unit ? dwarf_getsrc_die(&unit->die, unit->address) : nullptr;
  if (!unit || !line) return {location};
  line = with_number(&unit->die, line);
  if (const char* directory = text_of(&unit->die, DW_AT_comp_dir)) location.directory = directory;
  location.file =
      as_compiled(&unit->die, location.directory, dwarf_linesrc(line, nullptr, nullptr));
  dwarf_lineno(line, &location.line);
  dwarf_linecol(line, &location.column);

  std::vector<Dwarf_Die> functions = scopes_at(*unit);
  std::erase_if(functions, [](Dwarf_Die& scope) {
    return dwarf_tag(&scope) != DW_TAG_subprogram && dwarf_tag(&scope) != DW_TAG_inlined_subroutine;
  });
  const bool fortran = is_fortran(unit->die);
  // The compiler makes up this function, which calls the main program.
  const bool made_up = fortran && location.function == "main";
  if (const char* name =
          fortran && !functions.empty() ? text_of(functions.data(), DW_AT_name) : nullptr)
    location.function = boost::algorithm::to_lower_copy(demangled(name), std::locale::classic());
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit->die, &files, nullptr);
  std::vector<Location> chain;
  for (; functions.size() > 1; functions.pop_back()) {
    Dwarf_Die* inlined = &functions.back();
    const char* linkage_name = text_of(inlined, DW_AT_linkage_name);
    dwarf_decl_line(inlined, &location.function_line);
    chain.emplace_back(location).function =
        demangled(linkage_name && !fortran ? linkage_name : text_of(inlined, DW_AT_name));
    location.file =
        as_compiled(&unit->die, location.directory,
                    dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), nullptr, nullptr));
    location.line = static_cast<int>(number_of(inlined, DW_AT_call_line));
    location.column = static_cast<int>(number_of(inlined, DW_AT_call_column));
  }
  if (!functions.empty()) dwarf_decl_line(functions.data(), &location.function_line);
  if (!made_up) chain.push_back(location);
  if (chain.empty()) chain.emplace_back();
  return chain;
}

}  // namespace mapsan
