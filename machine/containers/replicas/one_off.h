#pragma once

#include <memory>
#include <string>
#include <utility>

#include "machine/containers/replicas/replica_host.h"

namespace uc::replicas {

// A container that runs once, for one caller, and is removed when this object is destroyed. If the
// daemon dies first, the next daemon removes the container when it starts. This object must not
// outlive its ReplicaHost.
class OneOff {
 public:
  // The exit code of the container's command, or the reason why the command could not be started.
  struct ExitResult {
    int exit_code = 0;
    std::string start_error;
  };

  // Creates the container without starting it, and returns once the mirror shows it with its
  // address. `replica` names the service and revision whose spec is used. See WithOverrides for
  // `overrides`.
  static absl::StatusOr<std::unique_ptr<OneOff>> Create(ReplicaHost& host, v1::Replica replica,
                                                        const v1::ContainerSpec& overrides,
                                                        const Cancellation& cancellation);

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

 private:
  OneOff(ReplicaHost& host, std::shared_ptr<Controller> controller)
      : host_(host), controller_(std::move(controller)) {}

  void ReleaseHold();
  absl::Status BeginRemoval();

  ReplicaHost& host_;
  const std::shared_ptr<Controller> controller_;
};

}  // namespace uc::replicas
