// The command line of uc-aws.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <variant>
#include <vector>

#include "client/settings.h"
#include "tools/uc-aws/resources/wanted.h"
#include "tools/uc-aws/watch/policy.h"

namespace uc::aws {

// As uc's.
enum ExitCode : uint8_t { kDone = 0, kFailed = 1, kUsage = 2, kUnfinished = 4 };

// Empty means not given.
struct Arguments {
  std::string command;
  Settings settings;
  std::string region;
  std::string profile;
  Wish wish;
  bool yes = false;
  bool json = false;
  // For `policy`.
  std::string policy_for;
  std::string account;
  // For `watch`.
  std::string queue_url;
  Timing timing;
};

// Reads the words after the program's name. If they ask for help or make no sense, says so and
// returns the code to exit with.
std::variant<Arguments, ExitCode> ParseArguments(std::vector<std::string> words, std::ostream& out,
                                                 std::ostream& err);

}  // namespace uc::aws
