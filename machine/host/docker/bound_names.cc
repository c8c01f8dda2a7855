#include "machine/host/docker/bound_names.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace uc::docker {

void BoundNames::Bind(const std::string& name, const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  ids_[name] = id;
}

void BoundNames::Unbind(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  ids_.erase(name);
}

std::string BoundNames::Resolve(const std::string& path) const {
  constexpr char kContainers[] = "/containers/";
  absl::string_view rest = path;
  if (!absl::ConsumePrefix(&rest, kContainers)) return path;
  const std::string name(rest.substr(0, rest.find_first_of("/?")));
  const absl::MutexLock lock(&mutex_);
  const auto bound = ids_.find(name);
  if (bound == ids_.end()) return path;
  return absl::StrCat(kContainers, bound->second, rest.substr(name.size()));
}

std::map<std::string, std::string> BoundNames::NamesById() const {
  std::map<std::string, std::string> names;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [name, id] : ids_) names[id] = name;
  return names;
}

}  // namespace uc::docker
