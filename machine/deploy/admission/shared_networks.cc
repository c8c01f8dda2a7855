#include "machine/deploy/admission/shared_networks.h"

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "resolver/network_names.h"
#include "resolver/notice.h"

namespace uc::admission {
namespace {

using Specs = std::map<std::string, const v1::ServiceSpec*>;

std::set<std::string> NetworksOf(const std::string& project, const Specs& specs) {
  std::set<std::string> networks;
  for (const auto& [service, spec] : specs) networks.merge(NetworkNames(project, spec->networks()));
  return networks;
}

}  // namespace

void AddLostNetworkNotice(const store::ClusterView& view, const v1::Deployment& deployment,
                          v1::Plan& plan) {
  const std::string& project = deployment.project();
  Specs specs = store::SpecsOf(view, project, view.projects.Get(project));
  const std::set<std::string> before = NetworksOf(project, specs);
  for (const v1::ServiceSpec& spec : deployment.services()) specs[spec.name()] = &spec;
  const std::set<std::string> after = NetworksOf(project, specs);
  if (plan.steps().empty() || absl::c_includes(after, before)) return;
  std::vector<std::string> disconnected;
  for (const auto& [other, row] : view.projects.rows) {
    const std::set<std::string> theirs = NetworksOf(other, store::SpecsOf(view, other, row.value));
    if (other != project && absl::c_find_first_of(theirs, before) != theirs.end() &&
        absl::c_find_first_of(theirs, after) == theirs.end()) {
      disconnected.push_back(other);
    }
  }
  if (disconnected.empty()) return;
  *plan.add_notices() = MakeNotice(
      v1::Notice::LEVEL_WARNING, "",
      absl::StrCat("after this, ", project, " shares no network with ",
                   absl::StrJoin(disconnected, ", "),
                   "; services that call each other across projects need a network that both "
                   "files give the same `name:`"));
}

}  // namespace uc::admission
