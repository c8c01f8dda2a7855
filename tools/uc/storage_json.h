// As json.h, for volumes and secrets.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "uc/v1/secret.pb.h"
#include "uc/v1/volume.pb.h"

namespace uc::cli {

std::string VolumesJson(const std::vector<v1::VolumeInfo>& volumes);
std::string MoveJson(const v1::MovePlan& plan, const std::optional<v1::MoveResult>& result);
std::string SecretsJson(const v1::ListSecretsResponse& list);

}  // namespace uc::cli
