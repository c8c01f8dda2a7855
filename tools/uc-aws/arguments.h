// Parses the command line of uc-aws.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <variant>
#include <vector>

#include "client/settings.h"
#include "tools/uc-aws/resources/desired.h"
#include "tools/uc-aws/watch/policy.h"

namespace uc::aws {

// The exit codes mean the same as those of `uc`.
enum ExitCode : uint8_t { kDone = 0, kFailed = 1, kUsage = 2, kUnfinished = 4 };

// The parsed command line. An empty string means that the flag was not given.
struct Arguments {
  std::string command;
  Settings settings;
  std::string region;
  std::string profile;
  ResourceOptions resources;
  bool yes = false;
  bool json = false;
  // The flags of `policy`.
  std::string policy_for;
  std::string account;
  // The flags of `watch`.
  std::string queue_url;
  Timing timing;
};

// Parses the words after the program's name. If they ask for help or are invalid, prints the help
// or the error, and returns the code to exit with.
std::variant<Arguments, ExitCode> ParseArguments(std::vector<std::string> words, std::ostream& out,
                                                 std::ostream& err);

}  // namespace uc::aws
