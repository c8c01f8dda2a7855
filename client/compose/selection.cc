#include "client/compose/selection.h"

#include <map>

#include "absl/strings/str_join.h"
#include "resolver/quote.h"

namespace uc::compose {

absl::Status SelectServices(const std::vector<std::string>& names, v1::Deployment& deployment) {
  if (names.empty()) return absl::OkStatus();
  std::map<std::string, v1::ServiceSpec> specs;
  std::vector<std::string> known;
  for (const v1::ServiceSpec& spec : deployment.services()) {
    specs[spec.name()] = spec;
    known.push_back(spec.name());
  }
  std::vector<std::pair<std::string, bool>> pending;
  for (const std::string& name : names) {
    if (!specs.contains(name)) {
      return absl::NotFoundError(absl::StrCat("the project ", deployment.project(),
                                              " has no service ", QuoteInput(name), ", only ",
                                              absl::StrJoin(known, ", ")));
    }
    pending.emplace_back(name, true);
  }
  std::map<std::string, bool> in_full;
  while (!pending.empty()) {
    const auto [name, full] = pending.back();
    pending.pop_back();
    if (!specs.contains(name) || (in_full.contains(name) && in_full[name] >= full)) continue;
    in_full[name] = full;
    for (const v1::Dependency& other : specs[name].depends_on()) {
      pending.emplace_back(other.service(),
                           full && other.condition() == v1::Dependency::CONDITION_COMPLETED);
    }
  }
  deployment.clear_services();
  for (const auto& [name, full] : in_full) {
    *deployment.add_services() = specs[name];
    if (!full) deployment.add_if_missing(name);
  }
  deployment.set_whole_project(false);
  return absl::OkStatus();
}

}  // namespace uc::compose
