// A webhook as `uc webhook add` and `uc webhook ls` print it.
#pragma once

#include "tools/uc/framework/command.h"
#include "uc/v1/event.pb.h"

namespace uc::cli {

// Returns the kinds of the selector as the user types them.
Words KindWords(const v1::EventSelector& selector);

// Returns the value of --style, such as "slack".
std::string StyleWord(const v1::WebhookInfo& hook);

Json WebhookJson(const v1::WebhookInfo& hook);

}  // namespace uc::cli
