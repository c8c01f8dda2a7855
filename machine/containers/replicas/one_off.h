#pragma once

#include <memory>
#include <string>
#include <utility>

#include "machine/containers/replicas/replica_host.h"

namespace uc {

// A container that runs once, for one caller, and is removed with this object. A daemon that finds
// one when it starts removes it too. It must not outlive the host.
class OneOff {
 public:
  // How its command ended, or why that could not be started.
  struct Ending {
    int exit_code = 0;
    std::string complaint;
  };

  // Returns once the container is made, and the mirror shows it with its address. `replica` says
  // whose spec it has; for `overrides` see WithOverrides.
  static absl::StatusOr<std::unique_ptr<OneOff>> Create(ReplicaHost& host, v1::Replica replica,
                                                        const v1::ContainerSpec& overrides,
                                                        const Cancellation& cancellation);

  OneOff(const OneOff&) = delete;
  OneOff& operator=(const OneOff&) = delete;
  // Does not wait for the removal.
  ~OneOff();

  const std::string& name() const { return keeper_->name(); }

  // False if it could not be started; AwaitEnd then says why.
  absl::StatusOr<bool> Start(const Cancellation& cancellation);
  absl::StatusOr<Ending> AwaitEnd(const Cancellation& cancellation);
  // Stops it if need be, and waits until it is gone.
  absl::Status Remove(const Cancellation& cancellation);

 private:
  OneOff(ReplicaHost& host, std::shared_ptr<Keeper> keeper)
      : host_(host), keeper_(std::move(keeper)) {}

  void Release();
  absl::Status BeginRemoval();

  ReplicaHost& host_;
  const std::shared_ptr<Keeper> keeper_;
};

}  // namespace uc
