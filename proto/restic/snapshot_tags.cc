// Everything that uc knows of a snapshot is in its tags, so `restic snapshots` shows it too.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "proto/convert.h"
#include "proto/restic/restic.h"

namespace uc {
namespace {

template <typename Number>
Number NumberIn(const std::string& text) {
  Number number = 0;
  return absl::SimpleAtoi(text, &number) ? number : 0;
}

void ReadTag(const std::string& tag, v1::Snapshot& snapshot) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(tag, absl::MaxSplits('=', 1));
  const auto& [key, value] = parts;
  v1::Snapshot::Kind kind = v1::Snapshot::KIND_UNSPECIFIED;
  if (key == "kind" && v1::Snapshot::Kind_Parse("KIND_" + absl::AsciiStrToUpper(value), &kind))
    snapshot.set_kind(kind);
  if (key == "cluster") snapshot.set_cluster_id(value);
  if (key == "project") snapshot.set_project(value);
  if (key == "service") snapshot.set_service(value);
  if (key == "image") snapshot.set_image(value);
  if (key == "revision") snapshot.set_revision(NumberIn<uint64_t>(value));
  if (key == "slot") snapshot.set_slot(NumberIn<uint32_t>(value));
  if (key == "bytes") snapshot.set_bytes(NumberIn<int64_t>(value));
  if (key == "volume") snapshot.add_volumes(value);
}

}  // namespace

std::vector<std::string> TagsOf(const v1::Snapshot& snapshot) {
  std::vector<std::string> tags = {"uc"};
  const auto add = [&](const char* key, const absl::AlphaNum& value) {
    if (!value.Piece().empty()) tags.push_back(absl::StrCat(key, "=", value));
  };
  add("kind",
      absl::AsciiStrToLower(absl::StripPrefix(v1::Snapshot::Kind_Name(snapshot.kind()), "KIND_")));
  add("cluster", snapshot.cluster_id());
  add("project", snapshot.project());
  add("service", snapshot.service());
  add("image", snapshot.image());
  if (snapshot.revision() != 0) add("revision", snapshot.revision());
  if (snapshot.slot() != 0) add("slot", snapshot.slot());
  if (snapshot.bytes() != 0) add("bytes", snapshot.bytes());
  for (const std::string& volume : snapshot.volumes()) add("volume", volume);
  return tags;
}

absl::StatusOr<std::vector<v1::Snapshot>> ParseSnapshots(const std::string& json) {
  std::vector<v1::Snapshot> snapshots;
  try {
    for (const nlohmann::json& entry : nlohmann::json::parse(json)) {
      v1::Snapshot snapshot;
      absl::Time time;
      if (!absl::ParseTime(absl::RFC3339_full, entry.at("time").get<std::string>(), &time, nullptr))
        return absl::DataLossError("restic lists a snapshot with no time");
      *snapshot.mutable_time() = ToProto(time);
      snapshot.set_id(entry.at("id").get<std::string>());
      snapshot.set_machine(entry.value("hostname", ""));
      for (const nlohmann::json& path : entry.at("paths"))
        snapshot.add_paths(path.get<std::string>());
      for (const nlohmann::json& tag : entry.value("tags", nlohmann::json::array()))
        ReadTag(tag.get<std::string>(), snapshot);
      // A kind that this release does not know is neither restored nor deleted.
      if (snapshot.kind() != v1::Snapshot::KIND_UNSPECIFIED && !snapshot.paths().empty())
        snapshots.push_back(std::move(snapshot));
    }
  } catch (const nlohmann::json::exception& error) {
    return absl::DataLossError(absl::StrCat("restic's list of snapshots: ", error.what()));
  }
  std::ranges::stable_sort(snapshots, {},
                           [](const v1::Snapshot& one) { return FromProto(one.time()); });
  return snapshots;
}

}  // namespace uc
