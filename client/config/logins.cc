#include "client/logins.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/cancellable_run.h"
#include "base/files.h"
#include "base/status.h"
#include "base/utf8.h"
#include "resolver/quote.h"

namespace uc {
namespace {

using nlohmann::json;
using FoundLogin = absl::StatusOr<std::optional<v1::Login>>;

constexpr char kHubKey[] = "https://index.docker.io/v1/";

// A key in config.json may be a URL.
std::string DomainOf(absl::string_view key) {
  if (!absl::ConsumePrefix(&key, "https://")) absl::ConsumePrefix(&key, "http://");
  key = key.substr(0, key.find('/'));
  return key == "index.docker.io" ? "docker.io" : std::string(key);
}

// Returns null if the section has no entry for the registry.
json EntryFor(const json& section, const std::string& domain) {
  if (section.contains(domain)) return section[domain];
  for (const auto& entry : section.items()) {
    if (DomainOf(entry.key()) == domain) return entry.value();
  }
  return nullptr;
}

FoundLogin AskHelper(const std::string& name, const std::string& domain,
                     const Cancellation& cancellation) {
  const std::string program = "docker-credential-" + name;
  UC_ASSIGN_OR_RETURN(
      const RunResult result,
      RunProgram({program, "get"},
                 {.input = domain == "docker.io" ? kHubKey : domain, .timeout = absl::Minutes(2)},
                 cancellation));
  if (result.exit_code != 0) {
    // The credential helpers' protocol defines this text as its answer for a missing login.
    if (absl::StrContains(result.out, "credentials not found")) return std::nullopt;
    // A helper prints its errors on stdout, but output that may hold a secret is never quoted.
    const std::string& said =
        result.err.empty() && !absl::StrContains(result.out, "Secret") ? result.out : result.err;
    return absl::FailedPreconditionError(
        absl::StrCat(program, " failed: ", QuoteInput(absl::StripAsciiWhitespace(said))));
  }
  const json answer = json::parse(result.out, nullptr, /*allow_exceptions=*/false);
  if (!answer.is_object()) return absl::InternalError(program + " did not answer with JSON");
  const std::string username = answer.value("Username", "");
  const std::string secret = answer.value("Secret", "");
  if (secret.empty()) return std::nullopt;
  v1::Login login;
  if (username == "<token>") {
    login.set_identity_token(secret);
  } else {
    login.set_username(username);
    login.set_password(secret);
  }
  return login;
}

FoundLogin ReadEntry(const json& entry, const std::string& domain) {
  if (entry.is_null()) return std::nullopt;
  v1::Login login;
  login.set_username(entry.value("username", ""));
  login.set_password(entry.value("password", ""));
  login.set_identity_token(entry.value("identitytoken", ""));
  if (const std::string encoded = entry.value("auth", ""); !encoded.empty()) {
    std::string both;
    if (!absl::Base64Unescape(encoded, &both) || !absl::StrContains(both, ':') ||
        !IsValidUtf8(both)) {
      return absl::InvalidArgumentError("the `auth` of " + domain +
                                        " is not USER:PASSWORD in base64");
    }
    login.set_username(both.substr(0, both.find(':')));
    login.set_password(both.substr(both.find(':') + 1));
  }
  if (login.password().empty() && login.identity_token().empty()) return std::nullopt;
  return login;
}

FoundLogin FindIn(const std::string& text, const std::string& domain,
                  const Cancellation& cancellation) try {
  json config = json::parse(text);
  const json own_helper = EntryFor(config["credHelpers"], domain);
  const std::string helper =
      own_helper.is_null() ? config.value("credsStore", "") : own_helper.get<std::string>();
  return helper.empty() ? ReadEntry(EntryFor(config["auths"], domain), domain)
                        : AskHelper(helper, domain, cancellation);
} catch (const json::exception&) {
  // The exception's message is dropped, because it would quote the file.
  return absl::InvalidArgumentError("it is not JSON as Docker writes it");
}

}  // namespace

std::string DockerConfigPath(const Environment& environment) {
  for (const auto& [variable, rest] :
       {std::pair("DOCKER_CONFIG", "/config.json"), std::pair("HOME", "/.docker/config.json")}) {
    const auto folder = environment.find(variable);
    if (folder != environment.end() && !folder->second.empty()) return folder->second + rest;
  }
  return "";
}

FoundLogin FindLogin(const std::string& config_path, const ImageReference& image,
                     const Cancellation& cancellation) {
  if (!PathExists(config_path)) return std::nullopt;
  UC_ASSIGN_OR_RETURN(const std::string text, ReadFile(config_path));
  if (absl::StripAsciiWhitespace(text).empty()) return std::nullopt;
  UC_ASSIGN_OR_RETURN(std::optional<v1::Login> login,
                      Annotate(FindIn(text, image.domain, cancellation), config_path));
  if (login) login->set_repository(image.FamiliarName());
  return login;
}

}  // namespace uc
