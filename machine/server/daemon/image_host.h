// Connects the functions that handle images to a running Member.
#pragma once

#include "machine/containers/images/images.h"
#include "machine/operations/retention/pruner.h"
#include "machine/server/daemon/member.h"

namespace uc::daemon {

inline images::ImageHost ImageHostOf(const Member& member) {
  return {.engine = member.engine(),
          .peers = member.peers(),
          .mirror = member.mirror(),
          .image_records = member.pruner().image_records(),
          .platform = member.machine().platform(),
          .spool_folder = member.folders().data,
          .machine = member.machine().name()};
}

}  // namespace uc::daemon
