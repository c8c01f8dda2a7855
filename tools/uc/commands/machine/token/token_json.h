// A join token as `uc machine token create` and `ls` print it.
#pragma once

#include "tools/uc/framework/command.h"
#include "uc/v1/token.pb.h"

namespace uc::cli {

bool HasExpired(const v1::TokenInfo& info);

// The result does not hold the token's secret.
Json TokenJson(const v1::TokenInfo& info);

}  // namespace uc::cli
