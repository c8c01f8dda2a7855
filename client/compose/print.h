// The normal form as text, as `docker compose config` writes it.
#pragma once

#include <string>

#include "client/compose/node.h"

namespace uc::compose {

// `root` holds no fault.
std::string PrintJson(Node root);

// Reading the result gives the same project again.
std::string PrintYaml(Node root);

}  // namespace uc::compose
