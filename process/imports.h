#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "process/modules.h"

namespace mapsan {

// Makes one module's calls of `name` go to `replacement`, and nobody else's. Returns whether the
// module imports it.
bool redirect_import(const LoadedModule& module, std::string_view name, void* replacement);

// The same for many names in one pass. `choose` is given the name of each import and the function that
// the module calls by it, which is null until the loader has bound it. It returns a replacement or null.
void redirect_imports(const LoadedModule& module,
                      const std::function<void*(const char* name, void* bound)>& choose);

bool imports_any(const LoadedModule& module, std::initializer_list<std::string_view> names);

// Where the module keeps the address that it calls by this name, even if it defines the name itself. Null if nowhere.
void* const* slot_for(const LoadedModule& module, std::string_view name);

// The name of an import that passes the test, or nothing.
std::string_view first_import(const LoadedModule& module,
                              const std::function<bool(std::string_view name)>& test);

// The symbol version that the module asks for, or nothing. Unlike dlvsym, this needs no lock.
std::string_view version_of_import(const LoadedModule& module, std::string_view name);

// The name of the function whose address the module keeps in `slot`, or nothing.
std::string_view import_at(const LoadedModule& module, std::uintptr_t slot);

}  // namespace mapsan
