#include "tools/uc/framework/env_flag.h"

#include "absl/strings/str_cat.h"
#include "client/settings.h"
#include "resolver/quote.h"

namespace uc::cli {

void ReadEnvFlags(Session& session, const Words& entries,
                  google::protobuf::Map<std::string, std::string>& variables) {
  const Environment& environment = session.console().environment;
  for (const std::string& entry : entries) {
    if (const size_t equals = entry.find('='); equals != std::string::npos) {
      variables[entry.substr(0, equals)] = entry.substr(equals + 1);
    } else if (const auto local = environment.find(entry); local != environment.end()) {
      variables[entry] = local->second;
    } else {
      session.Warn(
          absl::StrCat("--env: ", QuoteInput(entry), " is not set here, so it is left out"));
    }
  }
}

void DeclareEnvFlag(Syntax command, Words& entries) {
  command.List("-e,--env", "VAR[=VALUE]", entries, "VAR alone takes its value from here");
}

}  // namespace uc::cli
