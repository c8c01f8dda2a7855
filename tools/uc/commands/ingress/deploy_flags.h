// The flags of `uc ingress deploy` for trusted proxies and for the DNS challenge.
#pragma once

#include "tools/uc/framework/command.h"
#include "uc/v1/ingress.pb.h"

namespace uc::cli {

struct ProxyFlags {
  bool given() const { return !ranges.empty() || proxy_protocol || header; }

  Words ranges;
  std::optional<bool> proxy_protocol;
  std::optional<std::string> header;
};

struct DnsChallengeFlags {
  bool given() const {
    return provider || !variables.empty() || !variable_files.empty() || !domains.empty() ||
           !resolvers.empty();
  }

  std::optional<std::string> provider;
  Words variables;
  Words variable_files;
  Words domains;
  Words resolvers;
};

void DeclareProxyFlags(Syntax command, ProxyFlags& flags);
void DeclareDnsChallengeFlags(Syntax command, DnsChallengeFlags& flags);

// Each returns the cluster's `current` settings, changed by the flags that were given.
v1::TrustedProxies ApplyProxyFlags(const ProxyFlags& flags, v1::TrustedProxies current);
absl::StatusOr<v1::DnsChallenge> ApplyDnsChallengeFlags(const Session& session,
                                                        const DnsChallengeFlags& flags,
                                                        v1::DnsChallenge current);

}  // namespace uc::cli
