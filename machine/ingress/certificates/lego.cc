#include "machine/ingress/certificates/lego.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/http/http.h"
#include "base/log.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/host/tls/pem_bundle.h"

namespace uc::certificates {
namespace {

constexpr size_t kMaxLegoReasonBytes = 700;
// A shorter value is a number or a switch, and hiding it would only garble the message.
constexpr size_t kShortestCredential = 4;

std::string HideValues(absl::string_view text, const v1::DnsChallenge& dns) {
  std::vector<std::pair<std::string, std::string>> hidden;
  for (const auto& [name, value] : dns.environment()) {
    if (value.size() < kShortestCredential) continue;
    // A value may come back as part of a URL, or in Go's quotes.
    for (const std::string& form : {value, UrlEncode(value), absl::CEscape(value),
                                    absl::StrReplaceAll(UrlEncode(value), {{"%20", "+"}})}) {
      hidden.emplace_back(form, "$" + name);
    }
  }
  return absl::StrReplaceAll(text, hidden);
}

// Returns the lines of the log that do not merely report progress, without their times.
std::string ErrorLines(const std::string& log) {
  constexpr size_t kTimeBytes = sizeof("2006/01/02 15:04:05");
  std::vector<absl::string_view> lines;
  for (absl::string_view line : absl::StrSplit(log, '\n', absl::SkipWhitespace())) {
    if (absl::StrContains(line, "[INFO]") || absl::StrContains(line, "[WARN]")) continue;
    if (line.size() > kTimeBytes && line[4] == '/' && line[13] == ':')
      line.remove_prefix(kTimeBytes);
    lines.push_back(absl::StripAsciiWhitespace(line));
  }
  return absl::StrJoin(lines, " ");
}

// Puts the account's key where lego looks for it. Otherwise each run would create an account.
absl::Status WriteAccountKey(const std::string& folder, const AcmeOrder& order) {
  const std::vector<std::string> url = absl::StrSplit(order.directory, absl::ByAnyChar("/?#"));
  if (url.size() < 3) return absl::InvalidArgumentError("the directory is not a URL");
  const std::string keys = absl::StrCat(
      folder, "/accounts/", absl::StrReplaceAll(url[2], {{":", "_"}}), "/", order.email, "/keys");
  UC_RETURN_IF_ERROR(MakeFolders(keys));
  UC_ASSIGN_OR_RETURN(const std::string key, tls::ToSec1(order.account_key));
  return WriteFileAtomically(absl::StrCat(keys, "/", order.email, ".key"), key);
}

// Runs lego to its end, and returns its exit code.
absl::StatusOr<int> RunLego(const Lego& lego, const AcmeOrder& order, const v1::DnsChallenge& dns,
                            const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(RemoveAll(lego.folder));
  UC_RETURN_IF_ERROR(MakeFolders(lego.folder));
  UC_RETURN_IF_ERROR(WriteAccountKey(lego.folder, order));
  const std::string log_path = lego.folder + "/log";
  const Fd log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (log.get() < 0) return absl::ErrnoToStatus(errno, log_path);

  SpawnOptions options = {
      .argv = {lego.program, "--accept-tos", "--path=" + lego.folder, "--server=" + order.directory,
               "--email=" + order.email, "--dns=" + dns.provider(),
               "--domains=" + order.hostname.substr(2), "--domains=" + order.hostname},
      .environment = {dns.environment().begin(), dns.environment().end()},
      .stderr_fd = log.get()};
  for (const std::string& one : dns.resolvers()) options.argv.push_back("--dns.resolvers=" + one);
  options.argv.emplace_back("run");
  if (!order.trusted_root.empty()) {
    const std::string root = lego.folder + "/root.pem";
    UC_RETURN_IF_ERROR(WriteFileAtomically(root, order.trusted_root));
    options.environment["LEGO_CA_CERTIFICATES"] = root;
  }
  UC_ASSIGN_OR_RETURN(Child child, Child::Spawn(options));
  const absl::Time deadline = absl::Now() + order.timeout;
  while (!cancellation.cancelled() && absl::Now() < deadline) {
    if (const std::optional<int> code = child.Wait(absl::Milliseconds(200))) return *code;
  }
  return absl::DeadlineExceededError(
      absl::StrCat("lego did not finish in ", absl::FormatDuration(order.timeout)));
}

absl::StatusOr<tls::ChainAndKey> ReadLegoCertificate(const Lego& lego, const std::string& domain) {
  const std::string stem = absl::StrCat(lego.folder, "/certificates/", domain);
  tls::ChainAndKey files;
  UC_ASSIGN_OR_RETURN(files.chain, ReadFile(stem + ".crt"));
  UC_ASSIGN_OR_RETURN(files.key, ReadFile(stem + ".key"));
  if (!tls::MatchesHostnameAndKey(files, domain) ||
      !tls::MatchesHostnameAndKey(files, "any." + domain)) {
    return absl::FailedPreconditionError("the authority sent another certificate than was asked");
  }
  return Annotate(tls::NormalizeBundle(files), "the authority's answer");
}

}  // namespace

bool IsInstalled(const Lego& lego) {
  const absl::StatusOr<std::string> path = FindProgram(lego.program);
  return path.ok() && access(path->c_str(), X_OK) == 0;
}

OrderOutcome OrderWildcard(const Lego& lego, const AcmeOrder& order, const v1::DnsChallenge& dns,
                           const Cancellation& cancellation) {
  const absl::StatusOr<int> code = RunLego(lego, order, dns, cancellation);
  OrderOutcome outcome;
  if (!code.ok()) {
    outcome.certificate = code.status();
  } else if (*code == 0) {
    outcome.certificate = ReadLegoCertificate(lego, order.hostname.substr(2));
  } else {
    outcome = ReadLegoFailure(ReadFile(lego.folder + "/log").value_or(""), dns, absl::Now());
  }
  LogIfError("removing lego's files", RemoveAll(lego.folder));
  return outcome;
}

OrderOutcome ReadLegoFailure(absl::string_view log, const v1::DnsChallenge& dns, absl::Time now) {
  const std::string errors = ErrorLines(HideValues(log, dns));
  std::string reason = errors.empty() ? "it failed" : errors.substr(0, kMaxLegoReasonBytes);
  if (absl::StrContains(errors, "unrecognized DNS provider")) {
    reason +=
        "; if its code is right, put lego's own release into /usr/local/bin, because "
        "Debian's build lacks some providers";
  }
  OrderOutcome outcome = {.certificate = absl::FailedPreconditionError("lego: " + reason)};
  if (absl::StrContains(errors, "acme: error: 503") ||
      absl::StrContains(errors, "acme: error: 429")) {
    // lego does not show Retry-After, but Let's Encrypt repeats the time in its message.
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(errors, absl::MaxSplits("retry after ", 1));
    const std::string time = parts.second.substr(0, sizeof("2006-01-02 15:04:05") - 1);
    if (!absl::ParseTime("%Y-%m-%d %H:%M:%S", time, &outcome.retry_after, nullptr)) {
      outcome.retry_after = now + absl::Hours(1);
    }
  } else if (absl::StrContains(errors, "] acme: error: ")) {
    // lego lists a failed challenge after its name in brackets. Both names count as the domain.
    outcome.failed_validations = 2;
  }
  return outcome;
}

}  // namespace uc::certificates
