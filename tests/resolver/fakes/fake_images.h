// A fake ImageSource for the resolver's tests.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "resolver/image_source.h"

namespace uc::testing {

// Returns "sha256:" followed by 64 copies of `digit`.
std::string Digest(char digit);

// Simulates the Docker engines of several machines, and one registry. Set the public fields before
// the first query; queries may then come from any thread.
class FakeImages : public ImageSource {
 public:
  struct Machine {
    // The machine's images, by the reference that finds them.
    std::map<std::string, v1::InspectImageResponse> images;
    // If set, `failure` is the machine's reply to every query, and `registry_failure` to every
    // query about the registry.
    absl::Status failure;
    absl::Status registry_failure;
  };

  // Puts an image on a machine. Each of `repo_digests` has the form NAME@DIGEST.
  void AddImage(const std::string& machine, const std::string& reference, const std::string& id,
                int64_t created, const std::vector<std::string>& repo_digests = {});

  // Replies in the order of the request's machines, or in order of name if it lists none.
  absl::Status Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) override;

  absl::StatusOr<std::vector<std::string>> MachinePlatforms() override { return machine_platforms; }

  // Returns the queries so far, such as "local nginx:1" or "registry nginx:1 m1,m2".
  std::vector<std::string> queries() const;

  std::map<std::string, Machine> machines = {{"m1", {}}, {"m2", {}}, {"m3", {}}};
  // The registry's digests, by reference.
  std::map<std::string, std::string> registry;
  // The platforms of every image in the registry.
  std::vector<std::string> registry_platforms;
  std::vector<std::string> machine_platforms = {"linux/amd64"};
  // The names of the machines that have been asked. Read it only between queries.
  std::set<std::string> asked;

 private:
  absl::Status Respond(const Machine& machine, const v1::Query& query, v1::Answer& response) const;

  mutable absl::Mutex mutex_;
  std::vector<std::string> queries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::testing
