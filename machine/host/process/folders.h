#pragma once

#include <string>

namespace uc {

// Where a daemon and its helper programs keep their files.
struct Folders {
  // Survives a reboot. Root only.
  std::string data = "/var/lib/uc";
  // Empty after a reboot. Anyone may pass through it, so what is inside guards itself.
  std::string run = "/run/uc";
  // Root only.
  std::string log = "/var/log/uc";
};

}  // namespace uc
