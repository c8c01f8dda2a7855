#include "client/deploy/new_warnings.h"

#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "client/deploy/cluster_images.h"

namespace uc {
namespace {

// A warning stays the same one when an edit moves it to another line.
std::string WithoutPosition(const std::string& warning) {
  const size_t end = warning.find(": ");
  const bool positioned =
      end != std::string::npos && end > 0 && absl::ascii_isdigit(warning[end - 1]);
  return positioned ? warning.substr(end + 2) : warning;
}

}  // namespace

absl::Status ReportNewWarnings(Client& client, const std::vector<std::string>& warnings,
                               v1::Deployment& deployment,
                               const std::function<void(const std::string&)>& on_warning,
                               const Cancellation& cancellation) {
  if (warnings.empty()) return absl::OkStatus();
  const auto context = GetResolveContext(client, deployment.project(), cancellation);

  // Several places may have the same message, so each is numbered. If there are more of them than
  // before, any may be the new one.
  std::map<std::string, int> counts;
  std::set<std::string> new_messages;
  for (const std::string& warning : warnings) {
    const std::string message = WithoutPosition(warning);
    const std::string digest = Sha256Hex(absl::StrCat(++counts[message], " ", message));
    deployment.add_warning_digests(digest);
    if (!context.ok() || !absl::c_linear_search(context->warning_digests(), digest))
      new_messages.insert(message);
  }
  for (const std::string& warning : warnings) {
    if (on_warning && new_messages.contains(WithoutPosition(warning))) on_warning(warning);
  }
  return context.status();
}

}  // namespace uc
