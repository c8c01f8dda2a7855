// The files that specs ship. The store keeps a large one once for its project, under a digest of
// its content, and each spec that has it refers to that.
#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc {

// Replaces the large files of `spec` with references, and adds their contents to `files` by their
// ids in ClusterView::files.
void TakeOutFiles(const Codec& codec, const std::string& project, v1::ServiceSpec& spec,
                  std::map<std::string, std::string>& files);

// The reverse, which returns the ids. DataLoss if the view lacks one of the files.
absl::StatusOr<std::set<std::string>> FillInFiles(const ClusterView& view, v1::ServiceSpec& spec);

}  // namespace uc
