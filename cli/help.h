#pragma once

#include <string>

// What is written from the tables of options and rules.
namespace mapsan {

std::string help();
std::string manual_page();
std::string bash_completion();

}  // namespace mapsan
