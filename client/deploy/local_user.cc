#include "client/deploy/local_user.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "proto/text.h"

namespace uc {

std::string LocalUser() {
  std::array<char, 4096> buffer = {};
  passwd entry = {};
  passwd* found = nullptr;
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  std::array<char, 256> host = {};
  if (gethostname(host.data(), host.size() - 1) != 0) host = {};
  return ValidUtf8(
      absl::StrCat(found != nullptr ? found->pw_name : absl::StrCat(getuid()), "@", host.data()));
}

}  // namespace uc
