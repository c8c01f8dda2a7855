#include "tools/uc/commands/ingress/deploy_flags.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text_file.h"
#include "base/utf8.h"

namespace uc::cli {
namespace {

constexpr size_t kMaxVariableFileBytes = 16 << 10;

// Replaces `list` if the flag was given. An empty word adds nothing, so "" alone clears the list.
void ReplaceList(const Words& words, google::protobuf::RepeatedPtrField<std::string>& list) {
  if (words.empty()) return;
  list.Clear();
  for (const std::string& word : std::set<std::string>(words.begin(), words.end())) {
    if (!word.empty()) *list.Add() = word;
  }
}

// No error quotes a word of --dns-env, which may be a credential.
absl::Status SetDnsVariables(const Session& session, const DnsChallengeFlags& flags,
                             google::protobuf::Map<std::string, std::string>& variables) {
  const Environment& environment = session.console().environment;
  for (const std::string& entry : flags.variables) {
    const size_t equals = entry.find('=');
    const std::string name = entry.substr(0, equals);
    if (equals == std::string::npos) {
      const auto local = environment.find(name);
      if (local == environment.end() || local->second.empty() || !IsValidUtf8(local->second)) {
        return absl::InvalidArgumentError(
            "--dns-env: a NAME without a value must be exported here, and one of them is not");
      }
      variables[name] = local->second;
    } else if (equals + 1 == entry.size()) {
      variables.erase(name);
    } else {
      variables[name] = entry.substr(equals + 1);
    }
  }
  for (const std::string& entry : flags.variable_files) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos) {
      return absl::InvalidArgumentError(
          "--dns-env-from: write NAME=FILE, as in DO_AUTH_TOKEN=token.txt");
    }
    const std::string path = entry.substr(equals + 1);
    UC_ASSIGN_OR_RETURN(
        std::string value,
        Annotate(ReadTextFile(session.PathOf(path), kMaxVariableFileBytes), "--dns-env-from"));
    absl::StripAsciiWhitespace(&value);
    if (value.empty() || !IsValidUtf8(value)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--dns-env-from: ", path, " is empty or not text"));
    }
    variables[entry.substr(0, equals)] = value;
  }
  return absl::OkStatus();
}

}  // namespace

void DeclareProxyFlags(Syntax command, ProxyFlags& flags) {
  command
      .List(
          "--trusted-proxy", "CIDR", flags.ranges,
          "Believe these about a visitor's address; private for the private ranges, \"\" for none")
      .Commas();
  command.Flag("--proxy-protocol", flags.proxy_protocol,
               "They send the PROXY protocol; =false if they no longer do");
  command.Text("--real-ip-header", "NAME", flags.header,
               "They name the visitor in this header (default X-Forwarded-For)");
}

void DeclareDnsChallengeFlags(Syntax command, DnsChallengeFlags& flags) {
  command
      .List("--wildcard", "DOMAIN", flags.domains,
            "Get one certificate for DOMAIN and *.DOMAIN; \"\" for none")
      .Commas();
  command.Text("--dns-provider", "CODE", flags.provider,
               "lego's code for your DNS provider; \"\" ends the DNS challenge");
  command.List("--dns-env", "NAME[=VALUE]", flags.variables,
               "A setting of the provider; NAME alone takes its value from here, NAME= removes it");
  command.List("--dns-env-from", "NAME=FILE", flags.variable_files,
               "The same, with its value in a file");
  command
      .List("--dns-resolver", "HOST[:PORT]", flags.resolvers,
            "Check the challenge's record through this name server")
      .Commas();
}

v1::TrustedProxies ApplyProxyFlags(const ProxyFlags& flags, v1::TrustedProxies current) {
  Words ranges = flags.ranges;
  if (std::erase(ranges, "private") > 0) {
    ranges.insert(ranges.end(), {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"});
  }
  ReplaceList(ranges, *current.mutable_ranges());
  if (current.ranges().empty()) current.Clear();
  if (flags.proxy_protocol) current.set_proxy_protocol(*flags.proxy_protocol);
  if (flags.header) current.set_header(*flags.header);
  return current;
}

absl::StatusOr<v1::DnsChallenge> ApplyDnsChallengeFlags(const Session& session,
                                                        const DnsChallengeFlags& flags,
                                                        v1::DnsChallenge current) {
  if (flags.provider && *flags.provider != current.provider()) {
    // One provider's credentials are of no use to another.
    current.clear_environment();
    if (flags.provider->empty()) current.Clear();
    current.set_provider(*flags.provider);
  }
  UC_RETURN_IF_ERROR(SetDnsVariables(session, flags, *current.mutable_environment()));
  Words domains;
  for (const std::string& domain : flags.domains) {
    domains.push_back(absl::AsciiStrToLower(absl::StripPrefix(domain, "*.")));
  }
  ReplaceList(domains, *current.mutable_domains());
  Words resolvers = flags.resolvers;
  for (std::string& one : resolvers) {
    if (!one.empty() && (!absl::StrContains(one, ':') || one.ends_with(']'))) one += ":53";
  }
  ReplaceList(resolvers, *current.mutable_resolvers());
  return current;
}

}  // namespace uc::cli
