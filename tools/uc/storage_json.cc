#include "tools/uc/storage_json.h"

#include "tools/uc/output/json.h"

namespace uc::cli {

std::string VolumesJson(const std::vector<v1::VolumeInfo>& volumes) {
  Json list = Json::array();
  for (const v1::VolumeInfo& info : volumes) {
    const auto& volume = info.volume();
    list.push_back({{"name", volume.name()},
                    {"machine", info.machine()},
                    {"driver", volume.driver()},
                    {"options", ObjectOf(volume.options())},
                    {"labels", ObjectOf(volume.labels())},
                    {"mountpoint", volume.mountpoint()},
                    {"created_at", TimeJson(volume.created())},
                    {"used_by", ArrayOf(volume.used_by())},
                    {"absence", info.absence()},
                    {"moving_to", info.moving_to()}});
  }
  return JsonText(list);
}

std::string MoveJson(const v1::MovePlan& plan, const std::optional<v1::MoveResult>& result) {
  return JsonText({{"from", plan.from()},
                   {"to", plan.to()},
                   {"volumes", ArrayOf(plan.volumes())},
                   {"services", ArrayOf(plan.services())},
                   {"warnings", ArrayOf(plan.warnings())},
                   {"result", result ? Json{{"kept", ObjectOf(result->kept())},
                                            {"problems", ArrayOf(result->problems())}}
                                     : Json()}});
}

std::string SecretsJson(const v1::ListSecretsResponse& list) {
  Json secrets = Json::array();
  for (const v1::SecretInfo& secret : list.secrets()) {
    secrets.push_back({{"name", secret.name()},
                       {"updated_at", TimeJson(secret.updated_at())},
                       {"used_by", ArrayOf(secret.used_by())},
                       {"projects", ArrayOf(secret.projects())}});
  }
  return JsonText(secrets);
}

}  // namespace uc::cli
