// The passphrase of a backup. It is never an argument, which other users of the computer could see.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tools/uc/framework/session.h"

namespace uc::cli {

// Reads the value of --passphrase-file, without the line break at its end. "-" is standard input.
absl::StatusOr<std::string> ReadPassphrase(Session& session, const std::string& file);

// Asks at the terminal, which does not show what is typed. With no terminal, says what to pass.
absl::StatusOr<std::string> AskPassphrase(Session& session, const std::string& prompt);

}  // namespace uc::cli
