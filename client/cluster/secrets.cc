#include "client/secrets.h"

#include "client/transport/calls.h"
#include "uc/v1/secret.grpc.pb.h"

namespace uc {

using SecretsStub = v1::Secrets::Stub;

absl::StatusOr<v1::SecretInfo> Secrets::Set(const std::string& name, const std::string& value,
                                            const Cancellation& cancellation) {
  v1::SetSecretRequest request;
  request.set_name(name);
  request.set_value(value);
  request.set_project(project_);
  return Call(transport_, &SecretsStub::SetSecret, request, cancellation);
}

absl::StatusOr<v1::ListSecretsResponse> Secrets::List(const Cancellation& cancellation) {
  return Call(transport_, &SecretsStub::ListSecrets, v1::ListSecretsRequest(), cancellation);
}

absl::Status Secrets::Remove(const std::vector<std::string>& names,
                             const Cancellation& cancellation) {
  v1::RemoveSecretsRequest request;
  request.mutable_names()->Add(names.begin(), names.end());
  request.set_project(project_);
  return Call(transport_, &SecretsStub::RemoveSecrets, request, cancellation).status();
}

absl::StatusOr<v1::SecretInfo> Secrets::Share(const std::string& name,
                                              const std::vector<std::string>& with_projects,
                                              const Cancellation& cancellation) {
  v1::ShareSecretRequest request;
  request.set_name(name);
  request.set_project(project_);
  request.mutable_with_projects()->Add(with_projects.begin(), with_projects.end());
  return Call(transport_, &SecretsStub::ShareSecret, request, cancellation);
}

}  // namespace uc
