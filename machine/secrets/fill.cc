#include "machine/secrets/fill.h"

#include <functional>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "proto/text.h"
#include "resolver/validate.h"

namespace uc {
namespace {

// `setting` is the variable or option that takes the value, or empty for a file.
using Visit =
    std::function<void(const std::string& secret, const std::string& setting, std::string& value)>;
using TextMap = google::protobuf::Map<std::string, std::string>;

void VisitSecrets(v1::ServiceSpec& spec, const Visit& visit) {
  const auto visit_map = [&](const TextMap& secrets, TextMap& values) {
    for (const auto& [key, secret] : std::map(secrets.begin(), secrets.end()))
      visit(secret, key, values[key]);
  };
  const auto visit_process = [&](auto& process) {
    visit_map(process.secret_environment(), *process.mutable_environment());
  };
  if (spec.has_pre_deploy()) visit_process(*spec.mutable_pre_deploy());
  if (!spec.has_container()) return;
  v1::ContainerSpec& container = *spec.mutable_container();
  visit_process(container);
  for (v1::Hook& hook : *container.mutable_post_start()) visit_process(hook);
  for (v1::Hook& hook : *container.mutable_pre_stop()) visit_process(hook);
  if (container.has_logging())
    visit_map(container.logging().secret_options(),
              *container.mutable_logging()->mutable_options());
  for (v1::File& file : *container.mutable_files()) {
    if (file.external()) visit(file.name(), "", *file.mutable_content());
  }
}

absl::Status Fill(const ClusterView& view, const std::string& secret, const std::string& setting,
                  std::string& value) {
  UC_RETURN_IF_ERROR(ValidateSecretName(secret));
  const v1::SecretRecord* record = view.secrets.Find(secret);
  if (record == nullptr) {
    return absl::NotFoundError(absl::StrCat("the cluster has no secret ", secret,
                                            "; set it with: uc secret set ", secret, " < FILE"));
  }
  if (!setting.empty() &&
      (absl::StrContains(record->value(), '\0') || ValidUtf8(record->value()) != record->value())) {
    return absl::InvalidArgumentError(absl::StrCat("the secret ", secret,
                                                   " is not text, so it cannot be the value of ",
                                                   setting, "; mount it as a file"));
  }
  value = record->value();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Deployment> WithSecrets(const ClusterView& view, v1::Deployment deployment) {
  absl::Status status;
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    VisitSecrets(
        spec, [&](const std::string& secret, const std::string& setting, std::string& value) {
          status.Update(Annotate(Fill(view, secret, setting, value), "service " + spec.name()));
        });
  }
  UC_RETURN_IF_ERROR(status);
  return deployment;
}

std::set<std::string> SecretsOf(v1::ServiceSpec spec) {
  std::set<std::string> secrets;
  VisitSecrets(spec, [&](const std::string& secret, const std::string&, std::string&) {
    secrets.insert(secret);
  });
  return secrets;
}

}  // namespace uc
