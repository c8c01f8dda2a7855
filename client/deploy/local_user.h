#pragma once

#include <string>

namespace uc {

// USER@HOST of this process, for Author.user.
std::string LocalUser();

}  // namespace uc
