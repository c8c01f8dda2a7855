#include "machine/plan/exposure.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "resolver/notice.h"
#include "resolver/port_syntax.h"

namespace uc {

std::vector<v1::Notice> ExposureNotices(const v1::ServiceSpec* spec, const std::string& name,
                                        const ClusterState& observed) {
  if (spec == nullptr) return {};
  std::set<std::string> known;
  if (const auto old = observed.committed.find(name); old != observed.committed.end()) {
    for (const v1::PortSpec& port : old->second.ports()) known.insert(FormatPort(port));
  }
  std::set<std::string> said;
  for (const v1::PortSpec& port : spec->ports()) {
    if (known.contains(FormatPort(port)) || !IsHttp(port)) continue;
    const uint16_t number = PublishedPort(port);
    const auto listening = [&](const Claim& claim) { return PublishedPort(claim.port) == number; };
    if (number != 80 && number != 443 &&
        std::none_of(observed.claims.begin(), observed.claims.end(), listening)) {
      said.insert(
          absl::StrCat("opening port ", number,
                       " reloads the ingress on every machine, which closes open WebSockets"));
    }
    if (port.protocol() == v1::PortSpec::PROTOCOL_HTTPS) {
      said.insert(
          "its HTTPS certificates come from each machine's own authority, which browsers do not "
          "trust");
    }
  }
  std::vector<v1::Notice> notices;
  for (const std::string& message : said) {
    notices.push_back(MakeNotice(v1::Notice::LEVEL_WARNING, name, message));
  }
  return notices;
}

}  // namespace uc
