#include "machine/cluster/store/spec_files.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace uc::store {
namespace {

// A smaller file stays in its spec.
constexpr size_t kLargeFileBytes = 4 << 10;

// Calls `visit(content, stored_as)` for each file of the spec.
template <typename Visit>
void VisitShippedFiles(v1::ServiceSpec& spec, Visit visit) {
  if (!spec.has_container()) return;
  for (v1::File& file : *spec.mutable_container()->mutable_files())
    visit(*file.mutable_content(), *file.mutable_stored_as());
  for (v1::Mount& mount : *spec.mutable_container()->mutable_mounts()) {
    if (mount.has_files())
      visit(*mount.mutable_files()->mutable_archive(), *mount.mutable_files()->mutable_stored_as());
  }
}

}  // namespace

void ExtractLargeFiles(const Codec& codec, const std::string& project, v1::ServiceSpec& spec,
                       std::map<std::string, std::string>& files) {
  VisitShippedFiles(spec, [&](std::string& content, std::string& stored_as) {
    stored_as.clear();
    if (content.size() < kLargeFileBytes) return;
    // The store's keys are not encrypted, so the digest is keyed and reveals nothing about the
    // content.
    stored_as = absl::StrCat(project, "/", codec.Fingerprint(content));
    files[stored_as] = std::exchange(content, {});
  });
}

absl::StatusOr<std::set<std::string>> InlineLargeFiles(const ClusterView& view,
                                                       v1::ServiceSpec& spec) {
  std::set<std::string> ids;
  VisitShippedFiles(spec, [&](std::string& content, std::string& stored_as) {
    if (stored_as.empty()) return;
    content = view.files.Get(stored_as).value();
    ids.insert(std::exchange(stored_as, {}));
  });
  for (const std::string& id : ids) {
    if (!view.files.rows.contains(id))
      return absl::DataLossError(absl::StrCat("its file ", keys::kFiles + id, " cannot be read"));
  }
  return ids;
}

}  // namespace uc::store
