#pragma once

#include <vector>

#include "client/compose/text/diagnostics.h"
#include "client/compose/text/node.h"

namespace uc::compose {

inline constexpr int kMaxYamlDepth = 64;

// Returns the file's documents. After a syntax error, or past a limit, returns one invalid node.
std::vector<Node> ReadYaml(const Source& source, Diagnostics& diagnostics);

}  // namespace uc::compose
