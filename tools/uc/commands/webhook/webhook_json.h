// A webhook as `uc webhook add` and `uc webhook ls` print it.
#pragma once

#include "tools/uc/framework/command.h"
#include "uc/v1/event.pb.h"

namespace uc::cli {

// Returns the kinds of the selector as the user types them.
Words KindWords(const v1::EventSelector& selector);

Json WebhookJson(const v1::WebhookInfo& hook);

}  // namespace uc::cli
