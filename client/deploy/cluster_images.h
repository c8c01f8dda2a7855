#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/client.h"
#include "resolver/image_source.h"

namespace uc {

// Answers the resolver's questions about images by asking the machines. A login leaves this
// computer only for a registry that refuses every machine, or from which a plan pulls. The class is
// thread-safe.
class ClusterImages : public ImageSource {
 public:
  // See PlanOptions::docker_config.
  ClusterImages(Client& client, std::string docker_config, const Cancellation& cancellation)
      : client_(client), docker_config_(std::move(docker_config)), cancellation_(cancellation) {}

  absl::Status Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) override;
  absl::StatusOr<std::vector<std::string>> MachinePlatforms() override;

  // Tries the user's logins for the images that the plan may pull. A registry allows a user more
  // pulls than a stranger.
  void TryLoginsFor(const v1::Plan& plan);

  // Returns the logins that have worked, which the machines will need to pull the images.
  std::vector<v1::Login> logins() const;

 private:
  // Asks the machines, and then tries the user's login if the registry has refused them.
  absl::Status AskOnce(const v1::BroadcastRequest& request, const OnReply& on_reply);
  // Returns nothing if the user has no login for the image's registry.
  std::optional<v1::MachineReply> AskWithLogin(const std::string& image);

  Client& client_;
  const std::string docker_config_;
  const Cancellation& cancellation_;

  // The mutex is also held while a credential helper runs, since the helper may prompt the user.
  mutable absl::Mutex mutex_;
  // The logins that have worked, by repository.
  std::map<std::string, v1::Login> logins_ ABSL_GUARDED_BY(mutex_);
  // The results of FindLogin, by registry.
  std::map<std::string, absl::StatusOr<std::optional<v1::Login>>> found_ ABSL_GUARDED_BY(mutex_);
  std::optional<std::vector<std::string>> platforms_ ABSL_GUARDED_BY(mutex_);
};

// Fetches what the resolver needs to know about the project and its cluster.
absl::StatusOr<v1::ResolveContext> GetResolveContext(Client& client, const std::string& project,
                                                     const Cancellation& cancellation);

// Fetches the machines' records, without a call to any of them.
absl::StatusOr<v1::ListMachinesResponse> ListStoredMachines(Client& client,
                                                            const Cancellation& cancellation);

// Makes the notice that tells the user that the cluster will keep this login.
v1::Notice LoginNotice(const v1::Login& login);

}  // namespace uc
