#pragma once

#include "absl/status/statusor.h"
#include "machine/server/daemon/member.h"

namespace uc {

// Answers a question about this machine. See query.proto.
absl::StatusOr<v1::Answer> AnswerQuery(Member& member, const v1::Query& query);

}  // namespace uc
