#include "machine/cluster/store/migration.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "proto/joined_defaults.h"

namespace uc::store {
namespace {

void AddJoinedDefaultsNetwork(const std::string& project,
                              google::protobuf::RepeatedPtrField<std::string>& networks) {
  const std::string default_network = project + "_default";
  if (networks.empty()) *networks.Add() = default_network;
  if (std::count(networks.begin(), networks.end(), default_network) > 0)
    *networks.Add() = kJoinedDefaultsNetwork;
}

// Format 1 did not record which images are built locally. An image counts as locally built if it
// has the default name and a generated tag, such as shop/web:2025-10-30-223604.84d33bb.
bool HasGeneratedImageName(const std::string& project, const v1::ServiceSpec& spec) {
  absl::string_view tag = spec.container().image();
  if (!absl::ConsumePrefix(&tag, absl::AsciiStrToLower(project + "/" + spec.name() + ":")))
    return false;
  constexpr absl::string_view kShape = "0000-00-00-000000";
  return std::ranges::equal(tag.substr(0, kShape.size()), kShape, {},
                            [](char c) { return absl::ascii_isdigit(c) ? '0' : c; });
}

void MigrateReplica(v1::Replica& replica) {
  AddJoinedDefaultsNetwork(replica.project(), *replica.mutable_networks());
}

}  // namespace

char FormatOfKey(const std::string& key) {
  for (const std::string& table :
       std::vector<std::string>{keys::kSpecs, keys::kReplicas, keys::kSteps}) {
    if (absl::StartsWith(key, table)) return 2;
  }
  return 1;
}

void MigrateFromFormat1(const std::string& key, google::protobuf::MessageLite& message) {
  if (auto* spec = dynamic_cast<v1::ServiceSpec*>(&message)) {
    const absl::string_view id = absl::StripPrefix(key, keys::kSpecs);
    const std::string project(id.substr(0, id.find('/')));
    AddJoinedDefaultsNetwork(project, *spec->mutable_networks());
    spec->set_local_image(HasGeneratedImageName(project, *spec));
  } else if (auto* replica = dynamic_cast<v1::Replica*>(&message)) {
    MigrateReplica(*replica);
  } else if (auto* batch = dynamic_cast<v1::StepBatch*>(&message)) {
    for (v1::Step& step : *batch->mutable_steps()) {
      if (step.has_replica()) MigrateReplica(*step.mutable_replica());
    }
  }
}

absl::Status CheckMachinesReadFormat(const ClusterView& view) {
  std::set<std::string> behind;
  for (const auto& [id, row] : view.live.rows) {
    if (row.value.format() < Codec::kFormat) behind.insert(view.MachineName(id));
  }
  if (behind.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the daemon of ", absl::StrJoin(behind, ", "),
                   " is too old to follow this change; run: uc machine upgrade"));
}

}  // namespace uc::store
