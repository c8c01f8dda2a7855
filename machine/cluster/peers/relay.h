// Relaying of calls through a third machine, when the link between two machines is broken.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"

namespace uc::peers {

// Marks an error as meaning that no response arrived, as opposed to an error that the machine
// returned.
absl::Status MarkUnanswered(absl::Status status);
bool IsUnanswered(const absl::Status& status);

// Sends a call directly and, if a live machine does not respond, once more through another machine.
// After a relay has worked, calls to that machine go straight to the relay for a while.
// Thread-safe.
class RelayRouter {
 public:
  template <typename Response>
  using SendDirectly = std::function<void(const Peers::Call&, Peers::Done<Response>)>;
  // Sends a request to a relay. The Call names the relay, and the request names the final target.
  using SendToRelay = std::function<void(const Peers::Call&, const v1::RelayRequest&,
                                         Peers::Done<v1::RelayResponse>)>;

  // `machine_id` is the id of this machine. The router must outlive its calls.
  RelayRouter(const store::Mirror& mirror, std::string machine_id, SendToRelay send_to_relay,
              std::function<absl::Time()> now = absl::Now)
      : mirror_(mirror),
        machine_id_(std::move(machine_id)),
        send_to_relay_(std::move(send_to_relay)),
        now_(std::move(now)) {}

  // These methods behave like those of Peers. A ping is never relayed, because it tests the link.
  void SendQuery(const Peers::Call& call, const v1::Query& query, SendDirectly<v1::Answer> direct,
                 Peers::Done<v1::Answer> done);
  void Send(const Peers::Call& call, const v1::MachineCommand& command,
            SendDirectly<v1::CommandResult> direct, Peers::Done<v1::CommandResult> done);

  // Returns the id of the machine that now relays the calls to `machine_id`, or an empty string.
  std::string CurrentRelay(const std::string& machine_id) const;

 private:
  struct ActiveRelay {
    std::string relay_id;
    absl::Time until;
  };

  template <typename Response>
  void Route(const Peers::Call& call, const v1::RelayRequest& request,
             SendDirectly<Response> direct, Peers::Done<Response> done);
  // Sends the request through `relay_id`. A failure of the relay itself is marked as unanswered.
  template <typename Response>
  void SendThrough(const std::string& relay_id, const Peers::Call& call, v1::RelayRequest request,
                   Peers::Done<Response> done);
  // Returns the id of a relay, or an empty string if the target is not live or no third machine is.
  std::string ChooseRelay(const std::string& machine_id);
  void RecordResult(const std::string& machine_id, const std::string& relay_id, bool answered);

  const store::Mirror& mirror_;
  const std::string machine_id_;
  const SendToRelay send_to_relay_;
  const std::function<absl::Time()> now_;

  mutable absl::Mutex mutex_;
  // The relays in use, by the id of the machine that cannot be reached directly.
  std::map<std::string, ActiveRelay> active_relays_ ABSL_GUARDED_BY(mutex_);
  // A counter that picks relays round-robin.
  size_t next_candidate_ ABSL_GUARDED_BY(mutex_) = 0;
};

// Runs on the relay: sends the request directly to its target, and waits for the response.
absl::StatusOr<v1::RelayResponse> ForwardRequest(Peers& peers, const v1::RelayRequest& request,
                                                 const Cancellation& cancellation);
// Runs on the relay: reads an image from its source machine, and passes the pieces to `sink`.
absl::Status ForwardImage(Peers& peers, const v1::ExportImageRequest& request,
                          absl::Duration timeout, const Cancellation& cancellation,
                          const std::function<absl::Status(absl::string_view)>& sink);

}  // namespace uc::peers
