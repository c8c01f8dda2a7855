// Reads the passphrase of a backup. A passphrase is never an argument, because other users of the
// computer could see it.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// Reads the file that --passphrase-file names, without its last line break. "-" is standard input.
absl::StatusOr<std::string> ReadPassphrase(Session& session, const std::string& file);

// Asks at the terminal with its echo off. With no terminal, the error says which flag to pass.
absl::StatusOr<std::string> AskPassphrase(Session& session, const std::string& prompt);

}  // namespace uc::cli
