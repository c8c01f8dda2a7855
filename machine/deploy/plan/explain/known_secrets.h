// Decides which values of a spec are secrets. docs/reference/rollouts.md gives the rules.
#pragma once

#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "uc/v1/spec.pb.h"

namespace uc::plan {

// Returns whether the spec says that its variable or logging option `name` comes from a secret.
bool IsDeclaredSecret(const v1::ServiceSpec& spec, const std::string& name);

// Returns whether the value called `name` may be a secret although the spec does not say so. That
// holds if the name suggests a secret, and for every variable and logging option of a spec that
// does not list its inline secrets.
bool IsSuspectedSecret(const v1::ServiceSpec& spec, const std::string& name);

// Records in `spec` that a user has given the variable or logging option `name` a plain value.
void DeclarePlain(const std::string& name, v1::ServiceSpec& spec);

// Returns the names that `after` declares as secrets, and that were plain values in `before`.
std::set<std::string> NewlyDeclaredSecrets(const v1::ServiceSpec& before,
                                           const v1::ServiceSpec& after);

// The values of a project's secrets. Interpolation can copy such a value into a command, a snippet
// or another service's variable, so any text is searched for these values before it is shown.
class KnownSecrets {
 public:
  void AddFrom(const v1::ServiceSpec& spec);

  // Returns whether `text` holds one of the secrets, or a URL with a password.
  bool AppearIn(absl::string_view text) const;

 private:
  std::set<std::string> values_;
};

}  // namespace uc::plan
