#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/threads.h"
#include "machine/cluster/quorum/voters.h"
#include "machine/cluster/store/etcd/etcd_store.h"
#include "machine/cluster/store/mirror.h"
#include "machine/cluster/store/session.h"

namespace uc {

// Changes the store's members as NextSeatChange says. Every machine has one; whichever gets the
// lock does the work. Thread-safe.
class Steward {
 public:
  Steward(EtcdStore& store, Mirror& mirror, Session& session);

  // Takes a member out, so that its machine is seated afresh. For one whose data is damaged.
  absl::Status Unseat(uint64_t member_id);

 private:
  std::optional<SeatChange> ChooseChange(const ClusterView& view, const v1::Seating& seating);
  absl::Status Tend(const Cancellation& stopping);
  // Copies etcd's list of members into the store, and returns it.
  absl::StatusOr<v1::Seating> Publish(const Session::Lock& lock);

  EtcdStore& store_;
  Mirror& mirror_;
  Session& session_;
  // The worker's own.
  VoterAbsences absences_;
  absl::Time look_again_ = absl::InfiniteFuture();
  Worker worker_;
  Mirror::Subscription subscription_;
};

// The URL at which the machine's member of the store talks to the others.
std::string PeerUrl(const v1::Machine& machine);

}  // namespace uc
