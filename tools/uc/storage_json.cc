#include "tools/uc/storage_json.h"

#include <map>

#include "absl/time/time.h"
#include "proto/convert.h"
#include "tools/uc/json_text.h"

namespace uc::cli {
namespace {

Json ToJson(const google::protobuf::RepeatedPtrField<std::string>& texts) {
  return std::vector<std::string>(texts.begin(), texts.end());
}

Json ToJson(const google::protobuf::Map<std::string, std::string>& texts) {
  return std::map<std::string, std::string>(texts.begin(), texts.end());
}

Json ToJson(const google::protobuf::Timestamp& time) {
  if (time.seconds() == 0) return nullptr;
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", FromProto(time), absl::UTCTimeZone());
}

}  // namespace

std::string VolumesJson(const std::vector<v1::VolumeInfo>& volumes) {
  Json list = Json::array();
  for (const v1::VolumeInfo& info : volumes) {
    const auto& volume = info.volume();
    list.push_back({{"name", volume.name()},
                    {"machine", info.machine()},
                    {"driver", volume.driver()},
                    {"options", ToJson(volume.options())},
                    {"labels", ToJson(volume.labels())},
                    {"mountpoint", volume.mountpoint()},
                    {"created_at", ToJson(volume.created())},
                    {"used_by", ToJson(volume.used_by())},
                    {"absence", info.absence()},
                    {"moving_to", info.moving_to()}});
  }
  return JsonText(list);
}

std::string MoveJson(const v1::MovePlan& plan, const std::optional<v1::MoveResult>& result) {
  return JsonText({{"from", plan.from()},
                   {"to", plan.to()},
                   {"volumes", ToJson(plan.volumes())},
                   {"services", ToJson(plan.services())},
                   {"warnings", ToJson(plan.warnings())},
                   {"result", result ? Json{{"kept", ToJson(result->kept())},
                                            {"problems", ToJson(result->problems())}}
                                     : Json()}});
}

std::string SecretsJson(const v1::ListSecretsResponse& list) {
  Json secrets = Json::array();
  for (const v1::SecretInfo& secret : list.secrets()) {
    secrets.push_back({{"name", secret.name()},
                       {"updated_at", ToJson(secret.updated_at())},
                       {"used_by", ToJson(secret.used_by())}});
  }
  return JsonText(secrets);
}

}  // namespace uc::cli
