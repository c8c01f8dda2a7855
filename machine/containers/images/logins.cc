#include "machine/containers/images/logins.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "base/status.h"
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
  v1::Login login;
  const std::string kept = mirror.Read(
      [&](const store::ClusterView& view) { return view.images.Get(LoginId(image)).value(); });
  if (kept.empty() || !login.ParseFromString(kept)) return attempt(docker::RegistryLogin());
  auto result = attempt(ForEngine(login, image));
  if (result.ok()) return result;
  auto anonymous = attempt(docker::RegistryLogin());
  return anonymous.ok() ? anonymous : result;
}

}  // namespace

std::string LoginId(const ImageReference& image) {
  return absl::StrCat(kLoginRows, image.domain, "/", image.path);
}

absl::Status SaveLogins(const store::Mirror& mirror, const v1::SaveLoginsRequest& request,
                        absl::Time now) {
  std::map<std::string, google::protobuf::BytesValue> values;
  for (v1::Login login : request.logins()) {
    UC_ASSIGN_OR_RETURN(const ImageReference image, ImageReference::Parse(login.repository()));
    if (login.ByteSizeLong() > kMaxLoginBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("the login for ", image.FamiliarName(), " is over the limit of 32 KiB"));
    }
    *login.mutable_saved_at() = ToProto(now);
    values[LoginId(image)].set_value(login.SerializeAsString());
  }
  return mirror.Update([&](const store::ClusterView& view, store::Transaction& transaction) {
    for (const auto& [id, value] : values) {
      if (view.images.Get(id).value() != value.value())
        transaction.puts.push_back(mirror.codec().Put(store::keys::kImages + id, value));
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
