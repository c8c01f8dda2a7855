#include "machine/containers/images/logins.h"

#include <map>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/host/docker/errors.h"
#include "proto/convert.h"
#include "resolver/image_reference.h"

namespace uc::images {
namespace {

constexpr size_t kMaxLoginBytes = 32 << 10;

docker::RegistryLogin ForEngine(const v1::Login& login, const ImageReference& image) {
  return {.server = image.domain,
          .username = login.username(),
          .password = login.password(),
          .identity_token = login.identity_token()};
}

template <typename Attempt>
auto WithLogin(const store::Mirror& mirror, const ImageReference& image, Attempt attempt) {
  const v1::Login login =
      mirror.Read([&](const store::ClusterView& view) { return view.logins.Get(LoginId(image)); });
  if (login.repository().empty()) return attempt(docker::RegistryLogin());
  auto result = attempt(ForEngine(login, image));
  if (result.ok()) return result;
  if constexpr (std::is_same_v<decltype(result), absl::Status>) {
    if (docker::IsStalled(result)) return result;
  }
  auto anonymous = attempt(docker::RegistryLogin());
  return anonymous.ok() ? anonymous : result;
}

}  // namespace

std::string LoginId(const ImageReference& image) {
  return absl::StrCat(image.domain, "/", image.path);
}

absl::Status SaveLogins(const store::Mirror& mirror, const v1::SaveLoginsRequest& request,
                        absl::Time now) {
  std::map<std::string, v1::Login> logins;
  for (v1::Login login : request.logins()) {
    UC_ASSIGN_OR_RETURN(const ImageReference image, ImageReference::Parse(login.repository()));
    if (login.ByteSizeLong() > kMaxLoginBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("the login for ", image.FamiliarName(), " is over the limit of 32 KiB"));
    }
    *login.mutable_saved_at() = ToProto(now);
    logins[LoginId(image)] = login;
  }
  return mirror.Update([&](const store::ClusterView& view, store::Transaction& transaction) {
    for (const auto& [id, login] : logins) {
      if (view.logins.Get(id).SerializeAsString() != login.SerializeAsString())
        transaction.puts.push_back(mirror.codec().Put(store::keys::kLogins + id, login));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<v1::InspectRemoteImageResponse> TryLogin(docker::Engine& engine,
                                                        const v1::TryLoginRequest& request,
                                                        const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const ImageReference image, ImageReference::Parse(request.image()));
  return engine.InspectRemoteImage(image.ToString(), ForEngine(request.login(), image),
                                   cancellation);
}

absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(
    const ImageHost& host, const std::string& reference, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const ImageReference image, ImageReference::Parse(reference));
  return WithLogin(host.mirror, image, [&](const docker::RegistryLogin& login) {
    return host.engine.InspectRemoteImage(image.ToString(), login, cancellation);
  });
}

absl::Status PullImage(const ImageHost& host, const std::string& reference,
                       const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const ImageReference image, ImageReference::Parse(reference));
  return WithLogin(host.mirror, image, [&](const docker::RegistryLogin& login) {
    return host.engine.PullImage(image.FamiliarName(), image.digest, login, cancellation);
  });
}

}  // namespace uc::images
