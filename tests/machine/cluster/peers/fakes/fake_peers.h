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

// Machines that obey at once, and remember what they hold: a replica runs from its start to its
// stop.
class FakePeers : public LocalPeers {
 public:
  // It is Unavailable from now on.
  void Kill(const std::string& machine_id);
  // InspectImage finds it there under any name, and ReadImage gives its id as its content.
  void GiveImage(const std::string& machine_id, const v1::InspectImageResponse& image);
  // The replica's start ends with this.
  void ScriptStart(const std::string& replica, absl::StatusOr<v1::OrderResult> result);

  // Every order that confirms its route fails.
  void RefuseRoute(const std::string& replica);

  // The next start gets no answer until Release, or until it is cancelled.
  void HoldNextStart();
  void AwaitHeld();
  void Release();

  std::set<std::string> running() const;
  std::vector<v1::Order> orders() const;

  void Ask(const Call& call, const v1::Query& query, Done<v1::Answer> done) override;
  void Instruct(const Call& call, const v1::Order& order, Done<v1::OrderResult> done) override;
  absl::Status ReadImage(const Call& call, const v1::ExportImageRequest& request,
                         const std::function<absl::Status(const ByteSource&)>& consume) override;
  absl::StatusOr<v1::OrderResult> TakeImage(const Call& /*call*/,
                                            const v1::TakeImageRequest& /*request*/) override {
    return v1::OrderResult();
  }

 private:
  absl::StatusOr<v1::Answer> Answer(const std::string& machine_id, const v1::Query& query) const;
  absl::StatusOr<v1::OrderResult> Obey(const std::string& machine_id, const v1::Order& order);

  mutable absl::Mutex mutex_;
  std::set<std::string> dead_ ABSL_GUARDED_BY(mutex_);
  std::string unroutable_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, v1::InspectImageResponse> images_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, absl::StatusOr<v1::OrderResult>> scripts_ ABSL_GUARDED_BY(mutex_);
  // Each replica's machine.
  std::map<std::string, std::string> running_ ABSL_GUARDED_BY(mutex_);
  std::vector<v1::Order> orders_ ABSL_GUARDED_BY(mutex_);
  bool hold_ ABSL_GUARDED_BY(mutex_) = false;
  bool held_ ABSL_GUARDED_BY(mutex_) = false;
  TaskGroup waiters_;
};

}  // namespace uc::testing
