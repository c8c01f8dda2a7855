#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "machine/containers/replicas/replica_host.h"

namespace uc::replicas {

// A container that runs once, for one caller, and is removed when this object is destroyed. If the
// daemon dies first, the next daemon removes the container when it starts. A detached container
// instead stays, once it has been started, until Remove is called. This object must not outlive its
// ReplicaHost.
class OneOff {
 public:
  // The exit code of the container's command, or the reason why the command could not be started.
  struct ExitResult {
    int exit_code = 0;
    std::string start_error;
    // What went wrong, such as "exited 1". Empty if nothing did.
    std::string failure;
  };

  // Creates the container without starting it, and returns once the mirror shows it with its
  // address. The `replica` of `settings` names the service and revision whose spec is used.
  static absl::StatusOr<std::unique_ptr<OneOff>> Create(ReplicaHost& host,
                                                        v1::LocalReplica settings,
                                                        const Cancellation& cancellation);

  // Returns the names of the detached containers that are not being removed.
  static std::vector<std::string> ListDetached(const ReplicaHost& host);
  // Takes over a detached container. Returns null if there is none of that name.
  static std::unique_ptr<OneOff> Adopt(ReplicaHost& host, const std::string& name);

  OneOff(const OneOff&) = delete;
  OneOff& operator=(const OneOff&) = delete;
  // Begins the container's removal, and does not wait for it.
  ~OneOff();

  const std::string& name() const { return controller_->name(); }

  // Starts the container. Returns false if it could not be started; AwaitEnd then says why.
  absl::StatusOr<bool> Start(const Cancellation& cancellation);
  absl::StatusOr<ExitResult> AwaitEnd(const Cancellation& cancellation);
  // Stops the container if it is running, and waits until it is removed.
  absl::Status Remove(const Cancellation& cancellation);
  absl::Status BeginRemoval();

  v1::LocalReplica record() const { return controller_->record(); }

 private:
  OneOff(ReplicaHost& host, std::shared_ptr<Controller> controller)
      : host_(host), controller_(std::move(controller)) {}

  void ReleaseHold();

  ReplicaHost& host_;
  const std::shared_ptr<Controller> controller_;
  bool outlives_ = false;
};

// Returns a new name for a one-off container of the service.
std::string NewOneOffName(const std::string& project, const std::string& service);

}  // namespace uc::replicas
