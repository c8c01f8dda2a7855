// The header is private to this folder.
#pragma once

#include <map>
#include <string>

#include "absl/synchronization/mutex.h"

namespace uc::docker {

// The names under which the daemon knows containers that Docker may call otherwise. See
// Engine::BindContainerName. Thread-safe.
class BoundNames {
 public:
  void Bind(const std::string& name, const std::string& id);
  void Unbind(const std::string& name);

  // Returns the API's path with the container's id in place of a bound name.
  std::string Resolve(const std::string& path) const;
  // Returns the bound names by their containers' ids.
  std::map<std::string, std::string> NamesById() const;

 private:
  mutable absl::Mutex mutex_;
  std::map<std::string, std::string> ids_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::docker
