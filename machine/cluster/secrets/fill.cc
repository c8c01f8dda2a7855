#include "machine/cluster/secrets/fill.h"

#include <functional>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/cluster/secrets/owners.h"
#include "proto/text.h"
#include "resolver/validate.h"

namespace uc::secrets {
namespace {

// `setting` names the variable or option that takes the value. It is empty for a file, and for
// the users of basic_auth.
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
  if (!spec.http().basic_auth().secret().empty()) {
    v1::HttpOptions::BasicAuth& auth = *spec.mutable_http()->mutable_basic_auth();
    visit(auth.secret(), "", *auth.mutable_users());
  }
  if (!spec.has_container()) return;
  v1::ContainerSpec& container = *spec.mutable_container();
  visit_process(container);
  for (v1::Hook& hook : *container.mutable_pre_start()) visit_process(hook);
  for (v1::Hook& hook : *container.mutable_post_start()) visit_process(hook);
  for (v1::Hook& hook : *container.mutable_pre_stop()) visit_process(hook);
  if (container.has_logging())
    visit_map(container.logging().secret_options(),
              *container.mutable_logging()->mutable_options());
  for (v1::File& file : *container.mutable_files()) {
    if (file.external()) visit(file.name(), "", *file.mutable_content());
  }
}

// Returns the error that explains why the project gets no value for `secret`.
absl::Status NoValueError(const store::ClusterView& view, SecretOwners& owners,
                          const std::string& project, const std::string& secret) {
  const auto own = view.secrets.Under(secret + "/");
  const bool plain = view.secrets.Find(secret) != nullptr;
  if (!plain && own.empty()) {
    return absl::NotFoundError(absl::StrCat("the cluster has no secret ", secret,
                                            "; set it with: uc secret set ", secret, " < FILE"));
  }
  const std::set<std::string> others = owners.ProjectsOf(plain ? secret : own.begin()->first);
  return absl::FailedPreconditionError(absl::StrCat(
      "the secret ", secret, " belongs to ", absl::StrJoin(others, " and "), "\nTo give ", project,
      " a value of its own: uc secret set ", secret, " --project-name ", project,
      " < FILE\nTo give it the same value: uc secret share ", secret, " ", project,
      plain ? "" : " --project-name " + *others.begin()));
}

absl::Status Fill(const store::ClusterView& view, SecretOwners& owners, const std::string& project,
                  const std::string& secret, const std::string& setting, std::string& value) {
  UC_RETURN_IF_ERROR(ValidateSecretName(secret));
  const v1::SecretRecord* record = view.secrets.Find(owners.IdFor(secret, project));
  if (record == nullptr) return NoValueError(view, owners, project, secret);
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

absl::StatusOr<v1::Deployment> WithSecrets(const store::ClusterView& view,
                                           v1::Deployment deployment) {
  SecretOwners owners(view);
  absl::Status status;
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    VisitSecrets(
        spec, [&](const std::string& secret, const std::string& setting, std::string& value) {
          status.Update(Annotate(Fill(view, owners, deployment.project(), secret, setting, value),
                                 "service " + spec.name()));
        });
  }
  UC_RETURN_IF_ERROR(status);
  return deployment;
}

v1::ServiceSpec WithCurrentSecrets(const store::ClusterView& view, const std::string& project,
                                   v1::ServiceSpec spec) {
  SecretOwners owners(view);
  VisitSecrets(spec,
               [&](const std::string& secret, const std::string& setting, std::string& value) {
                 Fill(view, owners, project, secret, setting, value).IgnoreError();
               });
  return spec;
}

v1::ServiceSpec WithoutSecretValues(v1::ServiceSpec spec) {
  VisitSecrets(spec,
               [](const std::string&, const std::string&, std::string& value) { value.clear(); });
  return spec;
}

std::set<std::string> SecretsOf(v1::ServiceSpec spec) {
  std::set<std::string> secrets;
  VisitSecrets(spec, [&](const std::string& secret, const std::string&, std::string&) {
    secrets.insert(secret);
  });
  return secrets;
}

std::set<std::string> SecretsOf(const v1::Deployment& deployment) {
  std::set<std::string> secrets;
  for (const v1::ServiceSpec& spec : deployment.services()) secrets.merge(SecretsOf(spec));
  for (const v1::ServicePatch& patch : deployment.patches()) {
    for (const auto* edits : {&patch.secret_environment(), &patch.log_secret_options()}) {
      for (const auto& [key, secret] : edits->set()) secrets.insert(secret);
    }
  }
  return secrets;
}

}  // namespace uc::secrets
