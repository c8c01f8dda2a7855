#include "machine/deploy/plan/explain/known_secrets.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "resolver/http_options.h"

namespace uc::plan {
namespace {

// A shorter value would be found in texts that have nothing to do with the secret.
constexpr size_t kMinDeclaredSecretBytes = 4;
constexpr size_t kMinSuspectedSecretBytes = 8;

// Calls `visit` with each map of values that secrets can go into, and with the map that names the
// cluster's secrets among those values.
template <typename Visit>
void VisitValueMaps(const v1::ServiceSpec& spec, const Visit& visit) {
  const v1::ContainerSpec& container = spec.container();
  visit(container.environment(), container.secret_environment());
  visit(container.logging().options(), container.logging().secret_options());
  visit(spec.pre_deploy().environment(), spec.pre_deploy().secret_environment());
  for (const auto* hooks :
       {&container.pre_start(), &container.post_start(), &container.pre_stop()}) {
    for (const v1::Hook& hook : *hooks) visit(hook.environment(), hook.secret_environment());
  }
}

bool SoundsSecret(absl::string_view name) {
  constexpr std::array<absl::string_view, 6> kAnywhere = {"PASSW",      "PASSPHRASE", "SECRET",
                                                          "CREDENTIAL", "TOKEN",      "APIKEY"};
  constexpr std::array<absl::string_view, 5> kWords = {"KEY", "PASS", "PW", "PWD", "SALT"};
  const std::string upper = absl::AsciiStrToUpper(name);
  const std::vector<absl::string_view> words = absl::StrSplit(upper, absl::ByAnyChar("_-."));
  // By a common convention, a variable such as DB_PASSWORD_FILE holds a path.
  if (words.back() == "FILE") return false;
  return absl::c_find_first_of(words, kWords) != words.end() ||
         absl::c_any_of(kAnywhere, [&](auto part) { return absl::StrContains(upper, part); });
}

// Finds a URL with a user part, which may be a token, and a setting such as `password=` in a query,
// a connection string or a flag. A password may hold any character, so the text is not parsed.
bool HoldsCredentials(absl::string_view text) {
  for (const absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" \t\n"))) {
    if (word.find('@', word.find("://")) != absl::string_view::npos) return true;
    for (const absl::string_view setting : absl::StrSplit(word, absl::ByAnyChar("?&;,\"'"))) {
      const size_t equals = setting.find('=');
      if (equals != absl::string_view::npos && SoundsSecret(setting.substr(0, equals))) return true;
    }
  }
  return false;
}

}  // namespace

bool IsDeclaredSecret(const v1::ServiceSpec& spec, const std::string& name) {
  bool declared = absl::c_linear_search(spec.inline_secrets().names(), name);
  VisitValueMaps(spec, [&](const auto& /*values*/, const auto& cluster_secrets) {
    declared = declared || cluster_secrets.contains(name);
  });
  return declared;
}

bool IsSuspectedSecret(const v1::ServiceSpec& spec, const std::string& name) {
  bool is_value = false;
  VisitValueMaps(spec, [&](const auto& values, const auto& /*cluster_secrets*/) {
    is_value = is_value || values.contains(name);
  });
  return (is_value && !spec.has_inline_secrets()) || SoundsSecret(name);
}

void DeclarePlain(const std::string& name, v1::ServiceSpec& spec) {
  std::set<std::string> secrets(spec.inline_secrets().names().begin(),
                                spec.inline_secrets().names().end());
  int uses = 0;
  VisitValueMaps(spec, [&](const auto& values, const auto& /*cluster_secrets*/) {
    uses += values.count(name);
    for (const auto& [other, value] : values) {
      if (!spec.has_inline_secrets()) secrets.insert(other);
    }
  });
  // A hook may have a secret under the same name.
  if (uses == 1) secrets.erase(name);
  spec.mutable_inline_secrets()->mutable_names()->Assign(secrets.begin(), secrets.end());
}

std::set<std::string> NewlyDeclaredSecrets(const v1::ServiceSpec& before,
                                           const v1::ServiceSpec& after) {
  std::set<std::string> names;
  for (const std::string& name : after.inline_secrets().names()) {
    if (before.has_inline_secrets() && !IsDeclaredSecret(before, name)) names.insert(name);
  }
  return names;
}

void KnownSecrets::AddFrom(const v1::ServiceSpec& spec) {
  const auto add = [&](absl::string_view value, size_t min_bytes) {
    value = absl::StripAsciiWhitespace(value);
    if (value.size() >= min_bytes) values_.emplace(value);
  };
  VisitValueMaps(spec, [&](const auto& values, const auto& /*cluster_secrets*/) {
    for (const auto& [name, value] : values) {
      if (IsDeclaredSecret(spec, name)) add(value, kMinDeclaredSecretBytes);
      if (IsSuspectedSecret(spec, name)) add(value, kMinSuspectedSecretBytes);
    }
  });
  for (const v1::File& file : spec.container().files()) {
    if (file.secret() || file.external()) add(file.content(), kMinDeclaredSecretBytes);
  }
  if (const auto users = ParseBasicAuthUsers(spec.http().basic_auth().users()); users.ok()) {
    for (const std::string& user : *users)
      add(user.substr(user.find(':') + 1), kMinDeclaredSecretBytes);
  }
}

bool KnownSecrets::AppearIn(absl::string_view text) const {
  return HoldsCredentials(text) || absl::c_any_of(values_, [&](const std::string& value) {
           return absl::StrContains(text, value);
         });
}

}  // namespace uc::plan
