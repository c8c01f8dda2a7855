#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "resolver/image_source.h"

namespace uc::testing {

// sha256: and 64 of `digit`.
std::string Digest(char digit);

// Machines with engines, and one registry. Set the fields before the first question.
class FakeImages : public ImageSource {
 public:
  struct Machine {
    // By the reference that finds them.
    std::map<std::string, v1::InspectImageResponse> images;
    // Its reply to every question, and to those about the registry.
    absl::Status failure;
    absl::Status registry_failure;
  };

  // Puts an image on a machine. `repo_digests` are NAME@DIGEST.
  void Hold(const std::string& machine, const std::string& reference, const std::string& id,
            int64_t created, const std::vector<std::string>& repo_digests = {});

  // Replies in the order of the request, or of the machines' names.
  absl::Status Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) override;

  absl::StatusOr<std::vector<std::string>> MachinePlatforms() override { return machine_platforms; }

  // Such as "local nginx:1" or "registry nginx:1 m1,m2".
  std::vector<std::string> questions() const;

  std::map<std::string, Machine> machines = {{"m1", {}}, {"m2", {}}, {"m3", {}}};
  // Digests by reference.
  std::map<std::string, std::string> registry;
  // Of every image in the registry.
  std::vector<std::string> registry_platforms;
  std::vector<std::string> machine_platforms = {"linux/amd64"};

 private:
  absl::Status Answer(const Machine& machine, const v1::Query& query, v1::Answer& answer) const;

  mutable absl::Mutex mutex_;
  std::vector<std::string> questions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::testing
