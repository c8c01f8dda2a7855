#include "client/proxy.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/accept_loop.h"
#include "base/sockets.h"
#include "base/status.h"
#include "base/threads.h"
#include "client/streams.h"
#include "resolver/quote.h"

namespace uc {
namespace {

// The timeout is long enough for a stop-first replica to be replaced.
constexpr absl::Duration kReplicaTimeout = absl::Seconds(15);

absl::StatusOr<Fd> ListenLocally(const std::string& host, uint16_t port) {
  const addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &found) != 0)
    return absl::InvalidArgumentError(QuoteInput(host) + " is not an IP address");
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  Fd listener = CloseOnExec(socket(address->ai_family, SOCK_STREAM, 0));
  const int on = 1;
  if (!listener.valid() ||
      setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return ErrnoError(absl::StrCat("cannot listen on port ", port, " of ", host));
  }
  return listener;
}

uint16_t LocalPortOf(const Fd& listener) {
  // The port is at the same offset in an IPv4 address.
  sockaddr_in6 address = {};
  socklen_t size = sizeof address;
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

class Proxy {
 public:
  Proxy(Client& client, const ProxyOptions& options) : client_(client), options_(options) {}

  absl::Status Run(const Cancellation& cancellation) {
    absl::StatusOr<Fd> listener =
        ListenLocally(options_.local_address, options_.local_port.value_or(options_.port));
    if (!listener.ok() && !options_.local_port) listener = ListenLocally(options_.local_address, 0);
    UC_RETURN_IF_ERROR(listener.status());
    UC_RETURN_IF_ERROR(Choose(absl::Now(), cancellation).status());
    if (options_.on_listening) options_.on_listening(LocalPortOf(*listener));

    TaskGroup connections;
    UC_RETURN_IF_ERROR(
        AcceptLoop(*listener, Accepted::kBlocking, cancellation, [&](const auto& socket) {
          connections.Run(
              [this, socket](const Cancellation& stopping) { Serve(*socket, stopping); });
        }));
    return absl::CancelledError("interrupted");
  }

 private:
  // Returns the cached choice, unless it was made before `fresh` or has expired.
  absl::StatusOr<ReplicaEntry> Choose(absl::Time fresh, const Cancellation& cancellation) {
    const absl::MutexLock lock(&choice_mutex_);
    const absl::Time now = absl::Now();
    if (chosen_at_ > fresh && now < good_until_) return choice_;
    const auto list = client_.ListReplicas(options_.selector.project(), cancellation);
    choice_ =
        list.ok() ? ChooseReplica(*list, options_.selector, /*must_run=*/true) : list.status();
    chosen_at_ = absl::Now();
    // A dead machine makes the listing slow, so a slow answer is cached for longer.
    good_until_ = chosen_at_ + std::max(absl::Milliseconds(250), 10 * (chosen_at_ - now));
    if (!choice_.ok()) good_until_ = chosen_at_ + absl::Milliseconds(250);
    if (choice_.ok() &&
        std::exchange(told_, choice_->replica().name()) != choice_->replica().name() &&
        options_.on_replica) {
      const absl::MutexLock telling(&callback_mutex_);
      options_.on_replica(*choice_);
    }
    return choice_;
  }

  void Serve(const Fd& socket, const Cancellation& stopping) {
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const Cancellation::Hook hook(stopping, [&] { shutdown(socket.get(), SHUT_RDWR); });
    const absl::Status status = ForwardToAny(socket, stopping);
    if (status.ok()) return;
    // Closing with a reset keeps the peer from taking truncated data for complete.
    const linger reset = {.l_onoff = 1, .l_linger = 0};
    setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    // A reset from either end is normal, and is not reported.
    if (absl::IsCancelled(status) || absl::IsAborted(status) || !options_.on_failure) return;
    const absl::MutexLock lock(&callback_mutex_);
    options_.on_failure(status);
  }

  absl::Status ForwardToAny(const Fd& socket, const Cancellation& stopping) {
    const absl::Time deadline = absl::Now() + kReplicaTimeout;
    std::string refused_by;
    for (absl::Time fresh = absl::InfinitePast();; fresh = absl::Now()) {
      const absl::StatusOr<ReplicaEntry> entry = Choose(fresh, stopping);
      absl::Status status = entry.status();
      if (entry.ok()) {
        bool started = false;
        status = Forward(socket, entry->replica().name(), started, stopping);
        if (started || absl::IsResourceExhausted(status)) return status;
        // If a ready replica refuses twice, it does not listen on that port.
        const bool again =
            std::exchange(refused_by, entry->replica().name()) == entry->replica().name();
        if (!again) continue;
        if (entry->status().state() == v1::ReplicaStatus::STATE_RUNNING && !IsTransient(status))
          return status;
      }
      if (absl::Now() > deadline || !stopping.Sleep(absl::Milliseconds(250))) return status;
    }
  }

  absl::Status Forward(const Fd& socket, const std::string& replica, bool& started,
                       const Cancellation& stopping) {
    const auto reset = [] { return absl::AbortedError("the connection was reset"); };
    const auto read = [&](const Cancellation& over) -> absl::StatusOr<std::string> {
      const Cancellation::Hook hook(over, [&] { shutdown(socket.get(), SHUT_RD); });
      std::string piece(64 << 10, '\0');
      ssize_t count = 0;
      do {
        count = recv(socket.get(), piece.data(), piece.size(), 0);
      } while (count < 0 && errno == EINTR);
      if (count < 0) return reset();
      piece.resize(count);
      return piece;
    };
    const auto write = [&](absl::string_view data) {
      return SendAll(socket, data).ok() ? absl::OkStatus() : reset();
    };
    v1::StreamStart start;
    start.set_replica(replica);
    start.set_port(options_.port);
    return Streams(client_)
        .Open(start,
              {.in = read,
               .out = write,
               .on_started = [&] { started = true; },
               .on_end_of_data = [&] { shutdown(socket.get(), SHUT_WR); }},
              stopping)
        .status();
  }

  Client& client_;
  const ProxyOptions& options_;

  absl::Mutex choice_mutex_ ABSL_ACQUIRED_BEFORE(callback_mutex_);
  absl::StatusOr<ReplicaEntry> choice_ ABSL_GUARDED_BY(choice_mutex_);
  absl::Time chosen_at_ ABSL_GUARDED_BY(choice_mutex_) = absl::InfinitePast();
  absl::Time good_until_ ABSL_GUARDED_BY(choice_mutex_);
  std::string told_ ABSL_GUARDED_BY(choice_mutex_);
  absl::Mutex callback_mutex_;
};

}  // namespace

absl::Status RunProxy(Client& client, const ProxyOptions& options,
                      const Cancellation& cancellation) {
  if (options.port == 0) return absl::InvalidArgumentError("the port must be from 1 to 65535");
  return Proxy(client, options).Run(cancellation);
}

}  // namespace uc
