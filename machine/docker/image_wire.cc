#include "machine/docker/image_wire.h"

#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

namespace uc::docker {

using nlohmann::json;

absl::StatusOr<v1::ListImagesResponse> ParseImageList(const std::string& images,
                                                      const std::string& containers) try {
  std::set<std::string> used;
  for (const json& container : json::parse(containers)) used.insert(container.value("ImageID", ""));
  v1::ListImagesResponse list;
  for (json image : json::parse(images)) {
    auto& entry = *list.add_images();
    entry.set_id(image.value("Id", ""));
    for (const auto& [key, names] : {std::pair("RepoTags", entry.mutable_tags()),
                                     std::pair("RepoDigests", entry.mutable_repo_digests())}) {
      for (std::string name : image[key]) {
        if (!absl::StartsWith(name, "<none>")) names->Add(std::move(name));
      }
    }
    entry.mutable_created()->set_seconds(image.value("Created", int64_t{0}));
    entry.set_bytes(image.value("Size", int64_t{0}));
    entry.set_in_use(used.contains(entry.id()));
  }
  return list;
} catch (const json::exception&) {
  return absl::InternalError("Docker's list of images cannot be read");
}

std::vector<std::string> LoginHeaders(const RegistryLogin& login) {
  if (login.server.empty()) return {};
  const json fields = {{"serveraddress", login.server},
                       {"username", login.username},
                       {"password", login.password},
                       {"identitytoken", login.identity_token}};
  // The URL alphabet, but padded. The engine takes any other for no login at all.
  return {"X-Registry-Auth: " +
          absl::StrReplaceAll(absl::Base64Escape(fields.dump()), {{"+", "-"}, {"/", "_"}})};
}

}  // namespace uc::docker
