#include "machine/deploy/admission/network_members.h"

#include <algorithm>
#include <map>

#include "absl/algorithm/container.h"
#include "resolver/network_names.h"

namespace uc::admission {
namespace {

NetworkMember MemberOf(const std::string& project, const v1::ServiceSpec& spec) {
  NetworkMember member = {project, &spec};
  if (spec.container().network_mode().empty())
    member.networks = NetworkNames(project, spec.networks());
  return member;
}

bool IsRemoved(const std::string& service, const v1::Deployment& deployment) {
  return absl::c_linear_search(deployment.remove(), service) ||
         (deployment.whole_project() && deployment.remove_orphans() &&
          !absl::c_linear_search(deployment.spared(), service) &&
          std::ranges::count(deployment.services(), service, &v1::ServiceSpec::name) == 0);
}

}  // namespace

std::vector<NetworkMember> CommittedMembers(const store::ClusterView& view,
                                            const std::string& project) {
  std::vector<NetworkMember> members;
  for (const auto& [name, spec] : store::SpecsOf(view, project, view.projects.Get(project)))
    members.push_back(MemberOf(project, *spec));
  return members;
}

std::vector<NetworkMember> MembersAfter(const store::ClusterView& view,
                                        const v1::Deployment& deployment) {
  std::map<std::string, NetworkMember> by_name;
  for (const NetworkMember& member : CommittedMembers(view, deployment.project())) {
    if (!IsRemoved(member.spec->name(), deployment)) by_name[member.spec->name()] = member;
  }
  for (const v1::ServiceSpec& spec : deployment.services()) {
    if (by_name.contains(spec.name()) &&
        absl::c_linear_search(deployment.if_missing(), spec.name()))
      continue;
    (by_name[spec.name()] = MemberOf(deployment.project(), spec)).deployed = true;
  }
  std::vector<NetworkMember> members;
  members.reserve(by_name.size());
  for (auto& [name, member] : by_name) members.push_back(std::move(member));
  return members;
}

std::vector<NetworkMember> MembersOfOtherProjects(const store::ClusterView& view,
                                                  const std::string& project) {
  std::set<const v1::ServiceSpec*> seen;
  std::vector<NetworkMember> members;
  const auto add = [&](const std::string& other, const v1::ProjectRecord& revision) {
    if (other == project) return;
    for (const auto& [name, spec] : store::SpecsOf(view, other, revision)) {
      if (seen.insert(spec).second) members.push_back(MemberOf(other, *spec));
    }
  };
  for (const auto& [other, row] : view.projects.rows) add(other, row.value);
  for (const auto& [id, row] : view.rollouts.rows) {
    if (!row.value.finished()) add(row.value.project(), row.value.target());
  }
  return members;
}

}  // namespace uc::admission
