#include "machine/network/mesh/endpoint_cache.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/network/mesh/peers.h"

namespace uc::mesh {
namespace {

constexpr char kHeader[] = "version 1\n";

}  // namespace

EndpointCache::EndpointCache(std::string path) : path_(std::move(path)) {
  const std::string content = ReadFile(path_).value_or(kHeader);
  absl::string_view lines = content;
  if (!absl::ConsumePrefix(&lines, kHeader)) {
    LogWarning(path_, " is damaged or from a newer version, and is not used");
    return;
  }
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    const std::pair<std::string, std::string> entry = absl::StrSplit(line, ' ');
    if (CheckEndpoint(entry.second).ok()) endpoints_.insert(entry);
  }
}

std::string EndpointCache::Lookup(const std::string& public_key) const {
  const auto entry = endpoints_.find(public_key);
  return entry == endpoints_.end() ? "" : entry->second;
}

absl::Status EndpointCache::Save(const std::map<std::string, std::string>& endpoints) {
  if (endpoints == endpoints_) return absl::OkStatus();
  UC_RETURN_IF_ERROR(WriteFileAtomically(
      path_,
      absl::StrCat(kHeader, absl::StrJoin(endpoints, "\n", absl::PairFormatter(" ")), "\n")));
  endpoints_ = endpoints;
  return absl::OkStatus();
}

}  // namespace uc::mesh
