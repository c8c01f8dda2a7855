#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/client.h"
#include "resolver/image_source.h"

namespace uc {

// Answers the resolver by asking the machines. If a registry turns them all away, it tries the
// user's login: so a login leaves this computer only when it is needed. Thread-safe.
class ClusterImages : public ImageSource {
 public:
  // See PlanOptions::docker_config.
  ClusterImages(Client& client, std::string docker_config, const Cancellation& cancellation)
      : client_(client), docker_config_(std::move(docker_config)), cancellation_(cancellation) {}

  absl::Status Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) override;
  absl::StatusOr<std::vector<std::string>> MachinePlatforms() override;

  // Those that have worked, and that the machines will need to pull.
  std::vector<v1::Login> logins() const;

 private:
  // Nothing if the user has no login for it.
  std::optional<v1::MachineReply> AskWithLogin(const std::string& image);

  Client& client_;
  const std::string docker_config_;
  const Cancellation& cancellation_;

  // Also held while a credential helper runs, since it may ask the user something.
  mutable absl::Mutex mutex_;
  // By repository.
  std::map<std::string, v1::Login> logins_ ABSL_GUARDED_BY(mutex_);
  // By registry.
  std::map<std::string, absl::StatusOr<std::optional<v1::Login>>> found_ ABSL_GUARDED_BY(mutex_);
  std::optional<std::vector<std::string>> platforms_ ABSL_GUARDED_BY(mutex_);
};

// Tells the user that the cluster will keep it.
v1::Notice LoginNotice(const v1::Login& login);

}  // namespace uc
