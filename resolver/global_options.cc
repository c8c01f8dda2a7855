#include "resolver/global_options.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "resolver/checks.h"

namespace uc {
namespace {

using checks::Invalid;
using Words = std::vector<std::string>;

Words SplitCaddyfileLine(absl::string_view line) {
  Words words;
  while (!(line = absl::StripLeadingAsciiWhitespace(line)).empty() && line.front() != '#') {
    const bool quoted = line.front() == '"' || line.front() == '`';
    const size_t end = quoted ? line.find(line.front(), 1) : line.find_first_of(" \t\r");
    words.emplace_back(line.substr(0, end).substr(quoted ? 1 : 0));
    line.remove_prefix(end == absl::string_view::npos ? line.size() : end + 1);
  }
  return words;
}

absl::Status ApplyGlobalOption(const Words& words, GlobalOptions& options) {
  const std::string& name = words.front();
  const auto is_one_of = [&](std::initializer_list<const char*> names) {
    return std::ranges::find(names, name) != names.end();
  };
  const std::string value = words.size() > 1 ? words[1] : "";
  if (name == "local_certs") options.acme_ca = "internal";
  if (name == "acme_ca" && options.acme_ca != "internal") options.acme_ca = value;
  if (name == "acme_ca_root") options.acme_ca_root = value;
  if (name == "email") options.email = value;
  if (is_one_of({"acme_dns", "acme_eab", "cert_issuer", "on_demand_tls"})) {
    return Invalid(name,
                   " is not supported: certificates come from acme_ca, by the HTTP challenge");
  }
  if (is_one_of({"http_port", "https_port", "default_bind"})) {
    return Invalid(name, " is not supported: the ingress listens on 80 and 443, on every address");
  }
  if (is_one_of({"admin", "storage", "auto_https", "key_type", "preferred_chains", "pki"})) {
    options.warnings.push_back(name + " has no effect: the daemons look after that");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<GlobalOptions> ReadGlobalOptions(const std::string& caddyfile) {
  GlobalOptions options;
  int depth = 0;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(caddyfile, '\n')) {
    ++number;
    Words words = SplitCaddyfileLine(line);
    if (words.empty()) continue;
    if (depth == 0) {
      if (words.front() != "{") break;
      words.erase(words.begin());
      depth = 1;
    }
    if (depth == 1 && !words.empty()) {
      UC_RETURN_IF_ERROR(Annotate(ApplyGlobalOption(words, options),
                                  absl::StrCat("the global snippet: line ", number)));
    }
    depth += static_cast<int>(std::ranges::count(words, "{") - std::ranges::count(words, "}"));
    options.block_bytes = line.data() + line.size() - caddyfile.data();
    if (depth <= 0) break;
  }
  return options;
}

}  // namespace uc
