// Reads AWS's settings from the environment and the shared files, and derives partitions and
// endpoints from a region.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc::aws {

using StringMap = std::map<std::string, std::string>;

// Returns the value of `key`, or an empty string if there is none.
std::string ValueOf(const StringMap& strings, const std::string& key);

// Returns the settings of each section of an INI file. Keys are in lower case, and nested settings
// are left out. An error gives the line's number but never quotes the line, which may hold a
// secret.
absl::StatusOr<std::map<std::string, StringMap>> ParseIni(absl::string_view text);

// The AWS settings in effect: the environment, and the chosen profile's sections of the shared
// files.
struct Config {
  std::string Variable(const std::string& name) const { return ValueOf(environment, name); }
  // Returns the environment variable `variable` if it is set, and otherwise the profile's setting
  // `key`.
  std::string Setting(const std::string& variable, const std::string& key) const;

  StringMap environment;
  std::string profile;
  // Whether a flag named the profile. Such a profile takes precedence over keys in the environment.
  bool profile_from_flag = false;
  // The profile's sections of the credentials file and of the config file.
  StringMap from_credentials_file;
  StringMap from_config_file;
};

// Reads the shared files. An empty `profile` means AWS_PROFILE, or else the default profile, which
// need not exist.
absl::StatusOr<Config> LoadConfig(const StringMap& environment, const std::string& profile);

struct Service {
  // The service's name in signatures and hostnames.
  const char* name;
  // The suffix of the service's AWS_ENDPOINT_URL_ variable.
  const char* variable;
};

inline constexpr Service kSqs = {"sqs", "SQS"};
inline constexpr Service kEventBridge = {"events", "EVENTBRIDGE"};
inline constexpr Service kAutoScaling = {"autoscaling", "AUTO_SCALING"};

absl::Status ValidateRegion(const std::string& region);

// Returns the region's partition as an ARN writes it: "aws", "aws-cn" and so on.
std::string PartitionOf(const std::string& region);

// Returns the URL to send the service's requests to. It ends in a slash.
absl::StatusOr<std::string> EndpointOf(const Config& config, const Service& service,
                                       const std::string& region);

}  // namespace uc::aws
