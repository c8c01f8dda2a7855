#include "machine/cluster/secrets/owners.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "machine/cluster/secrets/fill.h"

namespace uc::secrets {

std::string SecretId(const std::string& name, const std::string& project) {
  return project.empty() ? name : absl::StrCat(name, "/", project);
}

std::string NameOfSecret(const std::string& id) { return id.substr(0, id.find('/')); }

std::set<std::string> SecretOwners::ProjectsOf(const std::string& id) {
  const auto& claimed = view_.secrets.Get(id).projects();
  if (!claimed.empty()) return {claimed.begin(), claimed.end()};
  if (!users_) {
    users_.emplace();
    for (const auto& [spec_id, row] : view_.specs.rows) {
      for (const std::string& name : SecretsOf(row.value))
        (*users_)[name].insert(spec_id.substr(0, spec_id.find('/')));
    }
  }
  std::set<std::string> projects = (*users_)[id];
  std::erase_if(projects, [&](const std::string& one) { return !ClaimedId(id, one).empty(); });
  return projects;
}

std::string SecretOwners::IdFor(const std::string& name, const std::string& project) {
  if (std::string id = ClaimedId(name, project); !id.empty()) return id;
  if (view_.secrets.Find(name) == nullptr) return "";
  const std::set<std::string> projects = ProjectsOf(name);
  return projects.empty() || projects.contains(project) ? name : "";
}

std::string SecretOwners::ClaimedId(const std::string& name, const std::string& project) const {
  for (const auto& [id, row] : view_.secrets.Under(name + "/")) {
    if (absl::c_linear_search(row.value.projects(), project)) return id;
  }
  return absl::c_linear_search(view_.secrets.Get(name).projects(), project) ? name : "";
}

}  // namespace uc::secrets
