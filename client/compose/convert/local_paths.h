// Converts the mounts of paths on the user's own computer, which the machines do not have.
#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

// Makes `mount` a read-only copy of the path's files if no service writes there. Otherwise makes it
// a volume that is seeded with the files.
void MountLocalPath(const Field& item, const Node& path, ServiceDraft& service, v1::Mount& mount);

}  // namespace uc::compose
