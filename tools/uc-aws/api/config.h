// AWS's settings, from the environment and the shared files, and what follows from a region.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc::aws {

using Strings = std::map<std::string, std::string>;

// Empty if there is none.
std::string ValueOf(const Strings& strings, const std::string& key);

// The settings of each section. Keys are in lower case, and nested settings are left out. An error
// names the line, and never quotes it.
absl::StatusOr<std::map<std::string, Strings>> ParseIni(absl::string_view text);

struct Config {
  std::string Variable(const std::string& name) const { return ValueOf(environment, name); }
  // The variable, else the profile's setting.
  std::string Setting(const std::string& variable, const std::string& key) const;

  Strings environment;
  std::string profile;
  // It was named by a flag, and so beats keys in the environment.
  bool profile_is_chosen = false;
  // The profile's sections of the two files.
  Strings from_credentials_file;
  Strings from_config_file;
};

// An empty `profile` means AWS_PROFILE, else the default one, which need not exist.
absl::StatusOr<Config> LoadConfig(const Strings& environment, const std::string& profile);

struct Service {
  // In signatures and hostnames.
  const char* name;
  // After AWS_ENDPOINT_URL_.
  const char* variable;
};

inline constexpr Service kSqs = {"sqs", "SQS"};
inline constexpr Service kEventBridge = {"events", "EVENTBRIDGE"};
inline constexpr Service kAutoScaling = {"autoscaling", "AUTO_SCALING"};

absl::Status ValidateRegion(const std::string& region);

// As in an ARN: "aws", "aws-cn" and so on.
std::string PartitionOf(const std::string& region);

// Ends in a slash.
absl::StatusOr<std::string> EndpointOf(const Config& config, const Service& service,
                                       const std::string& region);

}  // namespace uc::aws
