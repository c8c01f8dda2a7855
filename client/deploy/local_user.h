#pragma once

#include <string>

namespace uc {

// Returns USER@HOST of this process, for Author.user.
std::string LocalUser();

}  // namespace uc
