// The command line of `ucd join`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/join/tokens.h"

namespace uc::join {

inline constexpr char kInstanceIdLabel[] = "instance-id";
inline constexpr char kTokenVariable[] = "UC_JOIN_TOKEN";

// The parsed arguments of `ucd join`.
struct JoinFlags {
  // The text to print if --help was given. No other field is set then.
  std::string help;
  // At most one of `token` and `token_file` is set.
  std::string token;
  std::string token_file;
  std::vector<JoinAddress> addresses;
  std::optional<absl::Duration> timeout;
  v1::MachineOptions machine;
};

// Parses the arguments after `join`. No error message repeats an argument that may be a token.
absl::StatusOr<JoinFlags> ParseJoinFlags(const std::vector<std::string>& words);

// Returns the cloud instance's id from the files below `root`, or an empty string if they have
// none. No metadata service is called.
std::string FindInstanceId(const std::string& root = "");

}  // namespace uc::join
