// Lays each file over those before it, by the shapes in the table of keys.
#pragma once

#include "client/compose/diagnostics.h"
#include "client/compose/node.h"

namespace uc::compose {

// Merges an interpolated document into `project`, which starts as null. Values arrive in their full
// forms, and with !reset and !override carried out.
void MergeDocument(Node document, Node& project, Diagnostics& diagnostics);

}  // namespace uc::compose
