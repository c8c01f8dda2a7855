#pragma once

#include "machine/daemon/member.h"
#include "machine/images/images.h"

namespace uc {

inline ImageHost ImageHostOf(const Member& member) {
  return {.engine = member.engine(),
          .peers = member.peers(),
          .mirror = member.mirror(),
          .platform = member.machine().platform(),
          .spool_folder = member.folders().data};
}

}  // namespace uc
