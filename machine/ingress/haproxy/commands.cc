#include "machine/ingress/haproxy/commands.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "machine/ingress/haproxy/backend_config.h"
#include "machine/ingress/haproxy/frontend_config.h"
#include "machine/ingress/haproxy/syntax.h"

namespace uc::haproxy {
namespace {

constexpr std::array kMapOrder = {kTurnsMap,  kPoolsMap,       kRouteIdsMap, kSplitSitesMap,
                                  kRoutesMap, kServerNamesMap, kWellKnownMap};

// An empty line ends a command's payload, so a payload must contain none.
std::string Payload(absl::string_view text) {
  return absl::StrCat(
      " <<\n", absl::StrJoin(absl::StrSplit(text, '\n', absl::SkipWhitespace()), "\n"), "\n");
}

std::set<std::string> CertifiedHostnames(const Layout& layout) {
  std::set<std::string> all;
  for (const auto& [port, hostnames] : layout.certified)
    all.insert(hostnames.begin(), hostnames.end());
  return all;
}

// Collects the additions in the order in which they are to run, and the removals in the reverse.
class CommandBuilder {
 public:
  CommandBuilder(const Layout& before, const Layout& after, const std::string& folder)
      : before_(before), after_(after), folder_(folder + "/") {}

  std::vector<Command> Build() {
    if (before_.certificates != after_.certificates || before_.certified != after_.certified) {
      ChangeCertificates();
      ChangeCertificateLists();
    }
    for (const auto& [key, group] : after_.groups) {
      const auto old = before_.groups.find(key);
      ChangeServers(key, group, old == before_.groups.end() ? kNoServers : old->second.servers);
    }
    for (const char* name : kMapOrder) {
      if (after_.maps.contains(name)) ChangeMap(name);
    }
    additions_.insert(additions_.end(), removals_.rbegin(), removals_.rend());
    return std::move(additions_);
  }

 private:
  static inline const std::vector<Server> kNoServers;

  void ChangeCertificates() {
    const std::set<std::string> had = CertifiedHostnames(before_);
    const std::set<std::string> has = CertifiedHostnames(after_);
    for (const std::string& hostname : has) {
      const std::string file = folder_ + CertificateFile(hostname);
      const std::string& pem = after_.certificates->by_hostname.at(hostname);
      if (!had.contains(hostname)) {
        additions_.push_back({"new ssl cert " + file, "New empty certificate"});
      } else if (before_.certificates->by_hostname.at(hostname) == pem) {
        continue;
      }
      additions_.push_back({absl::StrCat("set ssl cert ", file, Payload(pem)), "Transaction "});
      additions_.push_back({"commit ssl cert " + file, "Success!"});
    }
    for (const std::string& hostname : had) {
      if (!has.contains(hostname))
        removals_.push_back({"del ssl cert " + folder_ + CertificateFile(hostname), "deleted!"});
    }
  }

  void ChangeCertificateLists() {
    for (const auto& [port, has] : after_.certified) {
      const std::set<std::string>& had = before_.certified.at(port);
      const std::string list = folder_ + CertificateList(port);
      for (const std::string& hostname : has) {
        if (had.contains(hostname)) continue;
        const std::string entry = CertificateListEntry({true, port, hostname}, after_, folder_);
        additions_.push_back({absl::StrCat("add ssl crt-list ", list, Payload(entry)), "Success!"});
      }
      for (const std::string& hostname : had) {
        if (has.contains(hostname)) continue;
        removals_.push_back(
            {absl::StrCat("del ssl crt-list ", list, " ", folder_, CertificateFile(hostname)),
             "deleted in crtlist"});
      }
    }
  }

  void ChangeServers(const std::string& key, const BackendGroup& group,
                     const std::vector<Server>& had) {
    if (had == group.servers) return;
    for (const BackendSection& backend : SectionsOf(key, group)) {
      for (size_t index = 0; index < group.servers.size(); ++index) {
        const Server& server = group.servers[index];
        const std::string name = absl::StrCat(backend.name, "/", index + 1);
        const std::string address = server.address.address.ToString();
        if (index >= had.size()) {
          additions_.push_back({absl::StrCat("add server ", name, " ", address, ":",
                                             server.address.port, backend.server_options),
                                "New server registered"});
        } else if (had[index].address != server.address) {
          additions_.push_back(
              {absl::StrCat("set server ", name, " addr ", address, " port ", server.address.port),
               "changed from"});
        }
        const bool was_enabled = index < had.size() && had[index].state == Server::kEnabled;
        if (was_enabled == (server.state == Server::kEnabled)) continue;
        (was_enabled ? removals_ : additions_)
            .push_back(
                {absl::StrCat("set server ", name, was_enabled ? " state maint" : " state ready")});
      }
    }
  }

  void ChangeMap(const std::string& name) {
    const std::map<std::string, std::string>& had = before_.maps.at(name);
    const std::map<std::string, std::string>& has = after_.maps.at(name);
    if (had == has) return;
    const std::string map = absl::StrCat(" map ", folder_, name, " ");
    for (const auto& [key, value] : has) {
      const auto old = had.find(key);
      if (old != had.end() && old->second == value) continue;
      // A pool is emptied only after its routes have moved to another.
      const bool empties = name == kPoolsMap && old != had.end() && absl::StrContains(value, "|0|");
      (empties ? removals_ : additions_)
          .push_back({absl::StrCat(old == had.end() ? "add" : "set", map, key, " ", value)});
    }
    for (const auto& [key, value] : had) {
      if (!has.contains(key)) removals_.push_back({absl::StrCat("del", map, key)});
    }
  }

  const Layout& before_;
  const Layout& after_;
  const std::string folder_;
  std::vector<Command> additions_;
  std::vector<Command> removals_;
};

}  // namespace

std::vector<Command> CommandsBetween(const Layout& before, const Layout& after,
                                     const std::string& folder) {
  return CommandBuilder(before, after, folder).Build();
}

}  // namespace uc::haproxy
