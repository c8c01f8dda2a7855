#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/cluster/peers/local_peers.h"

namespace uc::testing {

// Fake machines that execute commands at once and remember which replicas they run. A replica runs
// from its start command to its stop command. Thread-safe.
class FakePeers : public peers::LocalPeers {
 public:
  // Makes the machine's queries and commands return Unavailable from now on.
  void Kill(const std::string& machine_id);
  // Makes InspectImage find `image` on the machine under any name. ReadImage returns an image's id
  // and tag as its content, for FakeEngine::LoadImage.
  void GiveImage(const std::string& machine_id, const v1::InspectImageResponse& image);
  // Makes every start of the replica return `result`.
  void ScriptStart(const std::string& replica, absl::StatusOr<v1::CommandResult> result);

  // Makes every command that confirms the replica's route fail.
  void RefuseRoute(const std::string& replica);

  // Makes the next start block until Release is called or the call is cancelled.
  void HoldNextStart();
  void AwaitHeld();
  void Release();

  std::set<std::string> running() const;
  std::vector<v1::MachineCommand> commands() const;

  void SendQuery(const Call& call, const v1::Query& query, Done<v1::Answer> done) override;
  void Send(const Call& call, const v1::MachineCommand& command,
            Done<v1::CommandResult> done) override;
  absl::Status ReadImage(const Call& call, const v1::ExportImageRequest& request,
                         const std::function<absl::Status(const ByteSource&)>& consume) override;
  absl::StatusOr<v1::CommandResult> TakeImage(const Call& /*call*/,
                                              const v1::TakeImageRequest& /*request*/) override {
    return v1::CommandResult();
  }

 private:
  absl::StatusOr<v1::Answer> HandleQuery(const std::string& machine_id,
                                         const v1::Query& query) const;
  absl::StatusOr<v1::CommandResult> Execute(const std::string& machine_id,
                                            const v1::MachineCommand& command);

  mutable absl::Mutex mutex_;
  std::set<std::string> dead_ ABSL_GUARDED_BY(mutex_);
  std::string unroutable_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, v1::InspectImageResponse> images_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, absl::StatusOr<v1::CommandResult>> scripts_ ABSL_GUARDED_BY(mutex_);
  // The machine of each running replica.
  std::map<std::string, std::string> running_ ABSL_GUARDED_BY(mutex_);
  std::vector<v1::MachineCommand> commands_ ABSL_GUARDED_BY(mutex_);
  bool hold_ ABSL_GUARDED_BY(mutex_) = false;
  bool held_ ABSL_GUARDED_BY(mutex_) = false;
  TaskGroup waiters_;
};

}  // namespace uc::testing
