// Builds notices: the notes and warnings that the user sees with a plan.
#pragma once

#include <string>
#include <utility>

#include "uc/v1/plan.pb.h"

namespace uc {

inline v1::Notice MakeNotice(v1::Notice::Level level, std::string service, std::string message) {
  v1::Notice notice;
  notice.set_level(level);
  notice.set_service(std::move(service));
  notice.set_message(std::move(message));
  return notice;
}

}  // namespace uc
