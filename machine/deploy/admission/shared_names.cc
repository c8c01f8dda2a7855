#include "machine/deploy/admission/shared_names.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/deploy/admission/network_members.h"
#include "machine/network/routes/generated_names.h"
#include "proto/joined_defaults.h"
#include "resolver/notice.h"

namespace uc::admission {
namespace {

using NameSet = std::set<std::string>;

// Tells which projects have a name, and on which networks. All names are in lower case.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<NetworkMember>& members) {
    for (const NetworkMember& member : members) {
      Add(member.spec->name(), member.project, member.networks);
      for (const std::string& alias : member.spec->aliases()) Add(alias, member.project, {});
      for (const auto& [network, attachment] : member.spec->attachments()) {
        for (const std::string& alias : attachment.aliases()) Add(alias, member.project, {network});
      }
    }
  }

  bool Has(const std::string& project, const std::string& name) const {
    return names_.contains(name) && names_.at(name).contains(project);
  }

  // Returns the projects that have the name on one of the caller's networks.
  NameSet HoldersFor(const NetworkMember& caller, const std::string& name) const {
    NameSet projects;
    if (!names_.contains(name)) return projects;
    for (const auto& [project, networks] : names_.at(name)) {
      if (std::ranges::find_first_of(networks, caller.networks) != networks.end())
        projects.insert(project);
    }
    return projects;
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    names.reserve(names_.size());
    for (const auto& [name, projects] : names_) names.push_back(name);
    return names;
  }

  size_t CountProjects(const std::string& name) const {
    return names_.contains(name) ? names_.at(name).size() : 0;
  }

 private:
  void Add(const std::string& name, const std::string& project, NameSet networks) {
    networks.erase(kJoinedDefaultsNetwork);
    names_[absl::AsciiStrToLower(name)][project].merge(networks);
  }

  // The networks by name and project.
  std::map<std::string, std::map<std::string, NameSet>> names_;
};

// Returns whether `text` has `name` as the host of a URL, or before a port.
bool HasAsHost(absl::string_view text, absl::string_view name) {
  const auto continues_name = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("._-", c);
  };
  for (size_t at = text.find(name); at != absl::string_view::npos; at = text.find(name, at + 1)) {
    const absl::string_view before = text.substr(0, at);
    const absl::string_view after = text.substr(at + name.size());
    const bool has_port = after.size() > 1 && after[0] == ':' && absl::ascii_isdigit(after[1]);
    if (absl::EndsWith(before, "//") || absl::EndsWith(before, "@")) {
      // A colon with no port after it follows a URL's user.
      if (after.empty() || has_port ||
          !(continues_name(after[0]) || absl::StrContains(":@", after[0])))
        return true;
    } else if (has_port &&
               (before.empty() || !(continues_name(before.back()) || before.back() == '/'))) {
      return true;
    }
  }
  return false;
}

// Returns the setting that shows that the service calls `name`, or an empty string.
std::string SettingThatCalls(const v1::ServiceSpec& spec, const std::string& name) {
  for (const auto& [alias, target] : spec.external_links()) {
    if (absl::EqualsIgnoreCase(target, name)) return "external_links";
  }
  const v1::ContainerSpec& container = spec.container();
  NameSet variables;
  for (const auto& [variable, value] : container.environment()) {
    if (HasAsHost(value, name) || (value == name && absl::StrContains(variable, "HOST")))
      variables.insert(variable);
  }
  if (!variables.empty()) return "variable " + *variables.begin();
  for (const std::string& word : container.command().values()) {
    if (HasAsHost(word, name)) return "command";
  }
  for (const v1::File& file : container.files()) {
    if (HasAsHost(file.content(), name)) return "file " + file.target();
  }
  return "";
}

std::string FullName(const std::string& name, const std::string& project) {
  return absl::StrCat(name, ".", project, ".svc.internal");
}

// Returns what the caller can write in place of `name` to mean the service of `project`.
std::string Unambiguous(const v1::ServiceSpec& caller, const std::string& name,
                        const std::string& project) {
  for (const auto& [alias, target] : caller.external_links()) {
    if (absl::EqualsIgnoreCase(target, name)) return absl::StrCat(project, "-", name, "-1:", alias);
  }
  return FullName(name, project);
}

// Implements CheckSharedNames. It refers to its constructor's arguments, which must outlive it.
class SharedNameCheck {
 public:
  SharedNameCheck(const store::ClusterView& view, const v1::Deployment& deployment, v1::Plan& plan)
      : project_(deployment.project()),
        plan_(plan),
        own_(MembersAfter(view, deployment)),
        others_(MembersOfOtherProjects(view, project_)),
        before_(CommittedMembers(view, project_)),
        after_(own_),
        theirs_(others_) {}

  absl::Status Run() {
    for (const std::string& name : after_.Names()) {
      if (theirs_.CountProjects(name) > 0) UC_RETURN_IF_ERROR(CheckOwnName(name));
    }
    std::vector<std::string> contested = theirs_.Names();
    std::erase_if(contested, [&](const std::string& name) {
      return theirs_.CountProjects(name) < 2 || after_.Has(project_, name);
    });
    for (const NetworkMember& member : own_) {
      if (!member.deployed || !IsChanged(member.spec->name())) continue;
      for (const std::string& name : contested) WarnIfAmbiguous(member, name);
      WarnOfUnknownLinks(member);
    }
    return absl::OkStatus();
  }

 private:
  bool IsChanged(const std::string& service) const {
    return std::ranges::any_of(plan_.services(), [&](const v1::ServiceChange& change) {
      return change.service() == service && change.action() != v1::ServiceChange::ACTION_UNCHANGED;
    });
  }

  // Looks for the services of third projects that would lose `name` to this deployment.
  absl::Status CheckOwnName(const std::string& name) {
    std::string warning;
    for (const NetworkMember& caller : others_) {
      if (theirs_.Has(caller.project, name) || after_.HoldersFor(caller, name).empty() ||
          !before_.HoldersFor(caller, name).empty()) {
        continue;
      }
      const NameSet holders = theirs_.HoldersFor(caller, name);
      if (holders.size() != 1) continue;
      const std::string& holder = *holders.begin();
      const std::string problem = absl::StrCat("the project ", holder, " has the name ", name,
                                               " too, so it would no longer ", "resolve for ",
                                               caller.Name(), ", which shares a network with both");
      if (const std::string setting = SettingThatCalls(*caller.spec, name); !setting.empty()) {
        return absl::FailedPreconditionError(
            absl::StrCat(problem, " and calls it in its ", setting, "\nUse another name in ",
                         project_, ", or first deploy ", caller.project, " with ",
                         Unambiguous(*caller.spec, name, holder), " there"));
      }
      if (warning.empty()) {
        warning = absl::StrCat(problem, "; a caller has to write ", FullName(name, holder), " or ",
                               FullName(name, project_));
      }
    }
    if (!warning.empty()) Warn("", warning);
    return absl::OkStatus();
  }

  void WarnIfAmbiguous(const NetworkMember& caller, const std::string& name) {
    const NameSet holders = theirs_.HoldersFor(caller, name);
    if (holders.size() < 2) return;
    const std::string setting = SettingThatCalls(*caller.spec, name);
    if (setting.empty()) return;
    Warn(caller.spec->name(),
         absl::StrCat(name, " in its ", setting, " does not resolve, because the projects ",
                      absl::StrJoin(holders, ", "), " all have that name; write one such as ",
                      Unambiguous(*caller.spec, name, *holders.begin())));
  }

  bool Resolves(const NetworkMember& caller, const std::string& name) const {
    for (const NameIndex* index : {&theirs_, &after_}) {
      if (!index->HoldersFor(caller, name).empty()) return true;
      for (const auto& [project, service] : routes::OwnersOfGeneratedName(name)) {
        if (index->HoldersFor(caller, service).contains(project)) return true;
      }
    }
    return false;
  }

  void WarnOfUnknownLinks(const NetworkMember& caller) {
    NameSet unknown;
    for (const auto& [alias, target] : caller.spec->external_links()) {
      if (!Resolves(caller, absl::AsciiStrToLower(target))) unknown.insert(target);
    }
    if (unknown.empty()) return;
    Warn(caller.spec->name(),
         absl::StrCat("external_links: nothing on its networks is called ",
                      absl::StrJoin(unknown, ", "),
                      " yet; both projects need a network that their files give the same `name:`"));
  }

  void Warn(const std::string& service, const std::string& message) {
    *plan_.add_notices() = MakeNotice(v1::Notice::LEVEL_WARNING, service, message);
  }

  const std::string& project_;
  v1::Plan& plan_;
  const std::vector<NetworkMember> own_;
  const std::vector<NetworkMember> others_;
  // The project's names before and after the deployment, and those of all other projects.
  const NameIndex before_;
  const NameIndex after_;
  const NameIndex theirs_;
};

}  // namespace

absl::Status CheckSharedNames(const store::ClusterView& view, const v1::Deployment& deployment,
                              v1::Plan& plan) {
  if (plan.steps().empty() || deployment.services().empty()) return absl::OkStatus();
  return SharedNameCheck(view, deployment, plan).Run();
}

}  // namespace uc::admission
