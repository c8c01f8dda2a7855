// Prints the normal form as `docker compose config` does.
#pragma once

#include <string>

#include "client/compose/load/key.h"
#include "client/compose/text/node.h"

namespace uc::compose {

// `root` must have no errors.
std::string PrintJson(Node root, const Key& root_key);

// Loading the result gives the same project again.
std::string PrintYaml(Node root, const Key& root_key);

}  // namespace uc::compose
