#pragma once

#include "tools/uc/output/json.h"
#include "uc/v1/backup.pb.h"

namespace uc::cli {

inline Json SnapshotJson(const v1::Snapshot& snapshot) {
  return {{"id", snapshot.id()},
          {"time", TimeJson(snapshot.time())},
          {"kind", EnumWord(snapshot.kind())},
          {"project", snapshot.project()},
          {"service", snapshot.service()},
          {"machine", snapshot.machine()},
          {"image", snapshot.image()},
          {"revision", snapshot.revision()},
          {"volumes", ArrayOf(snapshot.volumes())},
          {"bytes", snapshot.bytes()}};
}

}  // namespace uc::cli
