#pragma once

#include "machine/daemon/member.h"
#include "machine/images/images.h"
#include "machine/images/pruner.h"

namespace uc {

inline ImageHost ImageHostOf(const Member& member) {
  return {.engine = member.engine(),
          .peers = member.peers(),
          .mirror = member.mirror(),
          .ledger = member.pruner().ledger(),
          .platform = member.machine().platform(),
          .spool_folder = member.folders().data,
          .machine = member.machine().name()};
}

}  // namespace uc
