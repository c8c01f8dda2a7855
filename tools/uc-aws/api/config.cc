#include "tools/uc-aws/api/config.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text_file.h"

namespace uc::aws {
namespace {

using Sections = std::map<std::string, StringMap>;

struct Partition {
  const char* region_prefix;
  const char* name;
  const char* domain;
};

constexpr std::array<Partition, 8> kPartitions = {{
    {"cn-", "aws-cn", "amazonaws.com.cn"},
    {"us-gov-", "aws-us-gov", "amazonaws.com"},
    {"eusc-", "aws-eusc", "amazonaws.eu"},
    {"us-iso-", "aws-iso", "c2s.ic.gov"},
    {"us-isob-", "aws-iso-b", "sc2s.sgov.gov"},
    {"eu-isoe-", "aws-iso-e", "cloud.adc-e.uk"},
    {"us-isof-", "aws-iso-f", "csp.hci.ic.gov"},
    {"", "aws", "amazonaws.com"},
}};

const Partition& FindPartition(const std::string& region) {
  return *std::ranges::find_if(kPartitions, [&](const Partition& partition) {
    return absl::StartsWith(region, partition.region_prefix);
  });
}

absl::StatusOr<Sections> ReadSections(const Config& config, const std::string& variable,
                                      const std::string& name) {
  std::string path = config.Variable(variable);
  if (path.empty()) path = "~/.aws/" + name;
  if (absl::StartsWith(path, "~/")) {
    if (config.Variable("HOME").empty()) return Sections();
    path.replace(0, 1, config.Variable("HOME"));
  }
  const absl::StatusOr<std::string> text = ReadTextFile(path);
  if (absl::IsNotFound(text.status())) return Sections();
  UC_RETURN_IF_ERROR(text.status());
  return Annotate(ParseIni(*text), path);
}

}  // namespace

std::string ValueOf(const StringMap& strings, const std::string& key) {
  return strings.contains(key) ? strings.at(key) : "";
}

absl::StatusOr<Sections> ParseIni(absl::string_view text) {
  Sections sections;
  StringMap* section = nullptr;
  // The indentation of the last setting. A line that is indented further belongs to that setting.
  size_t last_indent = std::string::npos;
  int number = 0;
  for (const absl::string_view raw : absl::StrSplit(text, '\n')) {
    ++number;
    const absl::string_view line = absl::StripAsciiWhitespace(raw);
    const size_t indent = raw.find_first_not_of(" \t");
    if (line.empty() || line[0] == '#' || line[0] == ';' || indent > last_indent) continue;
    const size_t end = line.find(line[0] == '[' ? ']' : '=');
    if (end == absl::string_view::npos || end == 0 || (line[0] != '[' && section == nullptr)) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", number, ": expected [SECTION], or KEY = VALUE below one"));
    }
    if (line[0] == '[') {
      std::string name(line.substr(1, end - 1));
      std::erase(name, '"');
      absl::RemoveExtraAsciiWhitespace(&name);
      section = &sections[name];
      last_indent = std::string::npos;
    } else {
      (*section)[absl::AsciiStrToLower(absl::StripAsciiWhitespace(line.substr(0, end)))] =
          std::string(absl::StripAsciiWhitespace(line.substr(end + 1)));
      last_indent = indent;
    }
  }
  return sections;
}

std::string Config::Setting(const std::string& variable, const std::string& key) const {
  for (const std::string& value : {Variable(variable), ValueOf(from_credentials_file, key)}) {
    if (!value.empty()) return value;
  }
  return ValueOf(from_config_file, key);
}

absl::StatusOr<Config> LoadConfig(const StringMap& environment, const std::string& profile) {
  Config config = {
      .environment = environment, .profile = profile, .profile_from_flag = !profile.empty()};
  for (const std::string& name : {config.Variable("AWS_PROFILE"),
                                  config.Variable("AWS_DEFAULT_PROFILE"), std::string("default")}) {
    if (config.profile.empty()) config.profile = name;
  }
  UC_ASSIGN_OR_RETURN(Sections keys,
                      ReadSections(config, "AWS_SHARED_CREDENTIALS_FILE", "credentials"));
  UC_ASSIGN_OR_RETURN(Sections settings, ReadSections(config, "AWS_CONFIG_FILE", "config"));
  std::string section = "profile " + config.profile;
  if (!keys.contains(config.profile) && !settings.contains(section) &&
      config.profile != "default") {
    return absl::NotFoundError(
        absl::StrCat("AWS's config and credentials files have no profile ", config.profile));
  }
  if (config.profile == "default" && !settings.contains(section)) section = "default";
  config.from_credentials_file = keys[config.profile];
  config.from_config_file = settings[section];
  return config;
}

absl::Status ValidateRegion(const std::string& region) {
  const auto allowed = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-';
  };
  if (!region.empty() && region.size() <= 40 && std::ranges::all_of(region, allowed))
    return absl::OkStatus();
  return absl::InvalidArgumentError("a region is written like eu-west-1");
}

std::string PartitionOf(const std::string& region) { return FindPartition(region).name; }

absl::StatusOr<std::string> EndpointOf(const Config& config, const Service& service,
                                       const std::string& region) {
  std::string variable = absl::StrCat("AWS_ENDPOINT_URL_", service.variable);
  if (config.Variable(variable).empty()) variable = "AWS_ENDPOINT_URL";
  const std::string url = config.Setting(variable, "endpoint_url");
  if (url.empty())
    return absl::StrCat("https://", service.name, ".", region, ".", FindPartition(region).domain,
                        "/");
  if ((!absl::StartsWith(url, "http://") && !absl::StartsWith(url, "https://")) ||
      url.find_first_of("?#@ ") != std::string::npos) {
    return absl::InvalidArgumentError(
        variable + " (or endpoint_url) must be http[s]://HOST[:PORT], with no user and no query");
  }
  return absl::EndsWith(url, "/") ? url : url + "/";
}

}  // namespace uc::aws
