#include "tools/uc/commands/machine/token/token_json.h"

namespace uc::cli {

bool HasExpired(const v1::TokenInfo& info) {
  return info.has_expires_at() && FromProto(info.expires_at()) <= absl::Now();
}

Json TokenJson(const v1::TokenInfo& info) {
  return {{"id", info.id()},
          {"description", info.description()},
          {"created_at", FormatUtc(info.created_at())},
          {"expires_at", TimeJson(info.expires_at())},
          {"expired", HasExpired(info)},
          {"addresses", ArrayOf(info.addresses())}};
}

}  // namespace uc::cli
