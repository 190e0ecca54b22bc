// Where the results of `mantissa search` go.
#pragma once

#include "cli/search.h"

namespace mantissa::cli {

/// For before the search, so that a slip of the hand costs neither its time nor an input.
void check_outputs(const SearchOptions& options);

/// To the files that the options name, or else to stdout.
void write_results(const SearchOptions& options, const TopK& best);

}  // namespace mantissa::cli
