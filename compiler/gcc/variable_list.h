#pragma once

namespace mapsan::rebuilt {

// A GCC that cannot offload leaves no list of declare-target variables. This writes one, at the end of a file.
// See kVariablesSection.
void list_variables();

}  // namespace mapsan::rebuilt
