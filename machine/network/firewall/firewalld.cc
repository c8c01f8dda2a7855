#include "machine/network/firewall/firewalld.h"

#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/subprocess.h"

namespace uc::firewall {
namespace {

// The priority tells uc's rules from others, and puts them after the administrator's own.
constexpr char kOwnRuleStart[] = R"(rule priority="30051" )";
constexpr char kTrustedZone[] = "trusted";

struct Zone {
  bool in_use = false;
  bool accepts_all = false;
  std::set<std::string> sources;
  std::set<std::string> own_rules;
};

// A zone begins with an unindented line such as "public (default, active)".
std::map<std::string, Zone> ParseZones(absl::string_view listing) {
  std::map<std::string, Zone> zones;
  std::string name;
  for (absl::string_view line : absl::StrSplit(listing, '\n', absl::SkipWhitespace())) {
    if (!absl::ascii_isspace(line.front())) {
      name = std::string(line.substr(0, line.find(' ')));
      zones[name].in_use = absl::StrContains(line, "active)");
    }
    line = absl::StripAsciiWhitespace(line);
    Zone& zone = zones[name];
    if (line == "target: ACCEPT") zone.accepts_all = true;
    if (absl::StartsWith(line, kOwnRuleStart)) zone.own_rules.emplace(line);
    if (absl::ConsumePrefix(&line, "sources:"))
      zone.sources = absl::StrSplit(line, ' ', absl::SkipEmpty());
  }
  return zones;
}

std::set<std::string> PortRules(const FirewallPolicy& policy) {
  std::set<std::string> rules;
  for (const OpenPort& port : OpenPortsOf(policy)) {
    rules.insert(absl::StrCat(kOwnRuleStart, "port port=\"", port.number, "\" protocol=\"",
                              port.protocol, "\" accept"));
  }
  return rules;
}

// This rule has no effect in the zone "trusted". It marks a source there as uc's.
std::string SourceRule(const std::string& source) {
  return absl::StrCat(kOwnRuleStart, "family=\"ipv4\" source address=\"", source, "\" accept");
}

// The network is bound, and not the bridge, which Docker must be free to put into its own zone.
std::vector<std::string> SourceChanges(const Zone& trusted, const std::string& network) {
  std::vector<std::string> changes;
  for (const std::string& source : trusted.sources) {
    if (source != network && trusted.own_rules.contains(SourceRule(source)))
      changes.push_back("--remove-source=" + source);
  }
  if (!network.empty() && !trusted.sources.contains(network))
    changes.push_back("--add-source=" + network);
  return changes;
}

std::vector<std::string> RuleChanges(const Zone& zone, const std::set<std::string>& wanted) {
  std::vector<std::string> changes;
  std::set<std::string> unwanted = zone.own_rules;
  for (const std::string& rule : wanted) {
    if (unwanted.erase(rule) == 0) changes.push_back("--add-rich-rule=" + rule);
  }
  for (const std::string& rule : unwanted) changes.push_back("--remove-rich-rule=" + rule);
  return changes;
}

std::string ListFirewalldTable() {
  return RunChecked({"nft", "--stateless", "list", "table", "inet", "firewalld"}).value_or("");
}

absl::StatusOr<std::string> RunFirewallCommand(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "firewall-cmd");
  return RunChecked(arguments, {.environment = {{"LC_ALL", "C"}}, .timeout = absl::Minutes(1)});
}

}  // namespace

std::vector<std::vector<std::string>> FirewalldRepairs(
    absl::string_view zones, const std::string& default_zone,
    const std::optional<FirewallPolicy>& policy) {
  std::vector<std::vector<std::string>> runs;
  const std::string network = policy ? policy->network.ToString() : "";
  for (const auto& [name, zone] : ParseZones(zones)) {
    std::set<std::string> wanted;
    if (policy && (zone.in_use || name == default_zone) && !zone.accepts_all)
      wanted = PortRules(*policy);
    if (name == kTrustedZone) {
      for (const std::string& change : SourceChanges(zone, network))
        runs.push_back({"--zone=" + name, change});
      if (policy) wanted.insert(SourceRule(network));
    }
    std::vector<std::string> changes = RuleChanges(zone, wanted);
    if (changes.empty()) continue;
    changes.insert(changes.begin(), "--zone=" + name);
    runs.push_back(std::move(changes));
  }
  return runs;
}

absl::Status Firewalld::Apply(const std::optional<FirewallPolicy>& policy) {
  if (!FindProgram("firewall-cmd").ok()) return absl::OkStatus();
  // With its iptables backend firewalld has no table, and uc's rules are ahead of its own.
  const std::string listing = ListFirewalldTable();
  if (listing.empty() || (listing == listing_ && policy == policy_)) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(const std::string zones, RunFirewallCommand({"--list-all-zones"}));
  UC_ASSIGN_OR_RETURN(std::string default_zone, RunFirewallCommand({"--get-default-zone"}));
  absl::StripAsciiWhitespace(&default_zone);
  const auto runs = FirewalldRepairs(zones, default_zone, policy);
  for (const std::vector<std::string>& run : runs)
    UC_RETURN_IF_ERROR(RunFirewallCommand(run).status());
  // A reload may have crossed the changes, so only a listing that needed none counts as good.
  policy_ = policy;
  listing_ = runs.empty() ? listing : "";
  return absl::OkStatus();
}

}  // namespace uc::firewall
