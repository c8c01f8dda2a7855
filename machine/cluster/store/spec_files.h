// The storage of the files that specs ship. The store keeps a large file once per project, under a
// digest of its content, and each spec with that file refers to the one copy.
#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc::store {

// Replaces the large files of `spec` with references, and adds their contents to `files` under
// their ids in ClusterView::files.
void ExtractLargeFiles(const Codec& codec, const std::string& project, v1::ServiceSpec& spec,
                       std::map<std::string, std::string>& files);

// Reverses ExtractLargeFiles, and returns the ids of the files. Returns DataLoss if the view lacks
// one of the files.
absl::StatusOr<std::set<std::string>> InlineLargeFiles(const ClusterView& view,
                                                       v1::ServiceSpec& spec);

}  // namespace uc::store
