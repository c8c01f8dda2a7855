#pragma once

#include <string>

namespace uc::process {

// Where a daemon and its helper programs keep their files.
struct Folders {
  // The folder for state that survives a reboot. Only root can read it.
  std::string data = "/var/lib/uc";
  // The folder for sockets and pid files, which is empty after a reboot. Any user may enter it, so
  // each file inside needs its own permissions.
  std::string run = "/run/uc";
  // The folder for logs. Only root can read it.
  std::string log = "/var/log/uc";

  std::string AccessLog() const { return log + "/access.log"; }
};

}  // namespace uc::process
