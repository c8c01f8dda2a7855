#include "tests/resolver/fakes/fake_images.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/convert.h"

namespace uc::testing {

std::string Digest(char digit) { return "sha256:" + std::string(64, digit); }

void FakeImages::AddImage(const std::string& machine, const std::string& reference,
                          const std::string& id, int64_t created,
                          const std::vector<std::string>& repo_digests) {
  v1::InspectImageResponse& image = machines[machine].images[reference];
  image.set_id(id);
  image.mutable_created()->set_seconds(created);
  image.mutable_repo_digests()->Assign(repo_digests.begin(), repo_digests.end());
}

absl::Status FakeImages::Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) {
  const v1::Query& query = request.query();
  std::vector<std::string> names(request.machines().begin(), request.machines().end());
  {
    const absl::MutexLock lock(&mutex_);
    queries_.push_back(query.has_inspect_image()
                           ? absl::StrCat("local ", query.inspect_image().image())
                           : absl::StrCat("registry ", query.inspect_remote_image().image(), " ",
                                          absl::StrJoin(names, ",")));
    if (names.empty()) {
      for (const auto& [name, machine] : machines) names.push_back(name);
    }
    asked.insert(names.begin(), names.end());
  }
  for (const std::string& name : names) {
    v1::MachineReply reply;
    reply.set_machine(name);
    *reply.mutable_status() = ToProto(Respond(machines.at(name), query, *reply.mutable_payload()));
    if (!on_reply(reply)) break;
  }
  return absl::OkStatus();
}

std::vector<std::string> FakeImages::queries() const {
  const absl::MutexLock lock(&mutex_);
  return queries_;
}

absl::Status FakeImages::Respond(const Machine& machine, const v1::Query& query,
                                 v1::Answer& response) const {
  if (!machine.failure.ok()) return machine.failure;
  if (query.has_inspect_image()) {
    const auto image = machine.images.find(query.inspect_image().image());
    if (image == machine.images.end()) return absl::NotFoundError("no such image");
    *response.mutable_inspect_image() = image->second;
    return absl::OkStatus();
  }
  if (!machine.registry_failure.ok()) return machine.registry_failure;
  const auto digest = registry.find(query.inspect_remote_image().image());
  if (digest == registry.end()) return absl::NotFoundError("manifest unknown");
  response.mutable_inspect_remote_image()->set_digest(digest->second);
  response.mutable_inspect_remote_image()->mutable_platforms()->Add(registry_platforms.begin(),
                                                                    registry_platforms.end());
  return absl::OkStatus();
}

}  // namespace uc::testing
