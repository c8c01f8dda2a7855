#include "machine/network/dns/dns_server.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/sockets.h"
#include "machine/network/dns/channel.h"
#include "machine/network/dns/forwarder.h"
#include "machine/network/dns/ingress_zone.h"
#include "machine/network/dns/query_limits.h"
#include "machine/network/dns/service_zone.h"
#include "machine/network/dns/socket_holder.h"

namespace uc {
namespace {

constexpr int kMaxForwards = 256;
constexpr int kMaxForwardsPerAsker = 128;
constexpr int kMaxConnections = 128;
constexpr int kMaxConnectionsPerAsker = 32;
constexpr absl::Duration kIdleTimeout = absl::Seconds(10);
// The receive buffer is large, to hold the queries that arrive while the daemon restarts.
constexpr int kReceiveBufferBytes = 2 << 20;
constexpr size_t kMaxUdpQueryBytes = 4096;

struct Port {
  uint16_t number;
  int type;
};

// The ingress has a socket and a thread of its own, so that no flood from a container delays it.
enum SocketIndex : uint8_t { kServiceUdp, kServiceTcp, kIngressUdp };
constexpr std::array<Port, 3> kPorts = {
    {{kDnsPort, SOCK_DGRAM}, {kDnsPort, SOCK_STREAM}, {kIngressDnsPort, SOCK_DGRAM}}};

absl::StatusOr<std::vector<Fd>> OpenSockets(Ipv4Address address) {
  std::vector<Fd> sockets;
  for (const Port& port : kPorts) {
    UC_ASSIGN_OR_RETURN(
        Fd socket, Annotate(Listen(SocketAddress(address, port.number), port.type | SOCK_NONBLOCK),
                            absl::StrCat("serving DNS on ", address.ToString(), ":", port.number)));
    setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUFFORCE, &kReceiveBufferBytes, sizeof(int));
    sockets.push_back(std::move(socket));
  }
  return sockets;
}

// Builds the IngressZone at the first question, so that the routes are not indexed again for each
// change in a rollout.
class LazyIngressZone final : public Zone {
 public:
  explicit LazyIngressZone(std::shared_ptr<const RoutingTable> routes)
      : routes_(std::move(routes)) {}

  std::optional<DnsAnswer> Resolve(const DnsQuestion& question, Ipv4Address asker) override {
    if (!zone_) zone_.emplace(*routes_);
    return zone_->Resolve(question, asker);
  }

 private:
  const std::shared_ptr<const RoutingTable> routes_;
  std::optional<IngressZone> zone_;
};

// Makes a Zone safe to query and to replace from several threads.
class SharedZone {
 public:
  void Replace(std::unique_ptr<Zone> zone) {
    const absl::MutexLock lock(&mutex_);
    zone_.swap(zone);
  }

  std::optional<DnsAnswer> Resolve(const DnsQuery& query, Ipv4Address asker) {
    if (query.problem != DnsCode::kOk) return DnsAnswer{.code = query.problem};
    const absl::MutexLock lock(&mutex_);
    return zone_->Resolve(query.question, asker);
  }

 private:
  absl::Mutex mutex_;
  std::unique_ptr<Zone> zone_ ABSL_GUARDED_BY(mutex_);
};

// A query that arrived over UDP, with what is needed to reply to it.
struct Datagram {
  void Reply(const std::string& reply) const {
    sendto(socket->get(), reply.data(), reply.size(), 0, sender.get(), sender.size());
  }

  const Fd* socket = nullptr;
  SocketAddress sender;
  std::string wire;
  DnsQuery query;
};

// Implements Server with one listening thread for each socket. Each forwarded query and each TCP
// connection gets a thread of its own, within limits for each client.
class ThreadedDnsServer final : public DnsServer {
 public:
  ThreadedDnsServer(Options options, std::unique_ptr<HeldSockets> held, Fd stop_event)
      : machine_id_(std::move(options.machine_id)),
        held_(std::move(held)),
        stop_event_(std::move(stop_event)),
        forwarder_(options.resolv_conf, options.address, stop_event_),
        rate_(options.queries_per_second) {
    SetRoutes(options.routes ? options.routes : std::make_shared<RoutingTable>());
    listeners_.Run([this](const Cancellation&) { ServeIngress(); });
    listeners_.Run([this](const Cancellation&) { ServeUdp(); });
    listeners_.Run([this](const Cancellation& stopping) { AcceptConnections(stopping); });
  }

  ~ThreadedDnsServer() override { eventfd_write(stop_event_.get(), 1); }

  void SetRoutes(std::shared_ptr<const RoutingTable> routes) override {
    ingress_.Replace(std::make_unique<LazyIngressZone>(routes));
    services_.Replace(std::make_unique<ServiceZone>(std::move(routes), machine_id_));
  }

 private:
  // Waits for the next query that needs a reply. Returns nothing when the server stops.
  std::optional<Datagram> NextDatagram(SocketIndex index) const {
    const Fd& socket = held_->sockets()[index];
    std::array<char, kMaxUdpQueryBytes> buffer;
    while (AwaitSocket(socket, POLLIN, stop_event_, absl::InfiniteFuture())) {
      SocketAddress sender;
      const ssize_t size = recvfrom(socket.get(), buffer.data(), buffer.size(), 0,
                                    sender.mutable_get(), sender.mutable_size());
      std::string wire(buffer.data(), std::max<ssize_t>(size, 0));
      if (std::optional<DnsQuery> query = ParseDnsQuery(wire)) {
        return Datagram{&socket, sender, std::move(wire), *std::move(query)};
      }
    }
    return std::nullopt;
  }

  void ServeIngress() {
    while (const std::optional<Datagram> datagram = NextDatagram(kIngressUdp)) {
      const DnsAnswer answer = ingress_.Resolve(datagram->query, datagram->sender.ipv4())
                                   .value_or(DnsAnswer{.code = DnsCode::kRefused});
      datagram->Reply(EncodeDnsReply(datagram->query, answer, DnsTransport::kUdp));
    }
  }

  void ServeUdp() {
    while (const std::optional<Datagram> datagram = NextDatagram(kServiceUdp)) {
      const Ipv4Address asker = datagram->sender.ipv4();
      if (const std::optional<DnsAnswer> answer = AnswerHere(datagram->query, asker)) {
        datagram->Reply(EncodeDnsReply(datagram->query, *answer, DnsTransport::kUdp));
      } else if (const ConcurrencyLimit::Place place = forwards_.Take(asker)) {
        tasks_.Run([this, place, request = *datagram](const Cancellation&) {
          request.Reply(Forward(request.query, request.wire, DnsTransport::kUdp));
        });
      } else {
        datagram->Reply(EncodeDnsReply(datagram->query, Refusal(asker, "forwarded queries"),
                                       DnsTransport::kUdp));
      }
    }
  }

  void AcceptConnections(const Cancellation& stopping) {
    const Fd& listener = held_->sockets()[kServiceTcp];
    while (AwaitSocket(listener, POLLIN, stop_event_, absl::InfiniteFuture())) {
      SocketAddress peer;
      const auto connection = std::make_shared<Fd>(accept4(
          listener.get(), peer.mutable_get(), peer.mutable_size(), SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (!connection->valid()) {
        // The process may be out of descriptors, so pause before accepting again.
        if (errno != EAGAIN) stopping.Sleep(absl::Milliseconds(100));
      } else if (const ConcurrencyLimit::Place place = connections_.Take(peer.ipv4())) {
        tasks_.Run([this, place, connection, asker = peer.ipv4()](const Cancellation&) {
          ServeConnection(DnsChannel(std::move(*connection), DnsTransport::kTcp, stop_event_),
                          asker);
        });
      }
    }
  }

  void ServeConnection(DnsChannel channel, Ipv4Address asker) {
    while (const std::optional<std::string> wire = channel.Receive(absl::Now() + kIdleTimeout)) {
      const std::optional<DnsQuery> query = ParseDnsQuery(*wire);
      if (!query) return;
      const std::optional<DnsAnswer> answer = AnswerHere(*query, asker);
      const std::string reply = answer ? EncodeDnsReply(*query, *answer, DnsTransport::kTcp)
                                       : Forward(*query, *wire, DnsTransport::kTcp);
      if (!channel.Send(reply, absl::Now() + kIdleTimeout)) return;
    }
  }

  // Returns nothing if the query must be forwarded to the host's resolvers.
  std::optional<DnsAnswer> AnswerHere(const DnsQuery& query, Ipv4Address asker) {
    if (!rate_.Admit(asker, absl::Now())) return Refusal(asker, "queries a second");
    return services_.Resolve(query, asker);
  }

  static DnsAnswer Refusal(Ipv4Address asker, absl::string_view limit) {
    LogIfError("DNS", absl::ResourceExhaustedError(
                          absl::StrCat(asker.ToString(), " is over the limit of ", limit)));
    return {.code = DnsCode::kRefused};
  }

  std::string Forward(const DnsQuery& query, const std::string& wire, DnsTransport transport) {
    std::optional<std::string> reply = forwarder_.Forward(wire, transport);
    if (reply) return *std::move(reply);
    return EncodeDnsReply(query, {.code = DnsCode::kServerFailure}, transport);
  }

  const std::string machine_id_;
  const std::unique_ptr<HeldSockets> held_;
  const Fd stop_event_;
  SharedZone services_;
  SharedZone ingress_;
  Forwarder forwarder_;
  RateLimit rate_;
  ConcurrencyLimit forwards_{kMaxForwards, kMaxForwardsPerAsker};
  ConcurrencyLimit connections_{kMaxConnections, kMaxConnectionsPerAsker};
  // The threads of forwarded queries and TCP connections.
  TaskGroup tasks_;
  TaskGroup listeners_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<DnsServer>> DnsServer::Start(Options options) {
  Fd stop_event(eventfd(0, EFD_CLOEXEC));
  if (!stop_event.valid()) return ErrnoError("eventfd");
  // Change the number whenever kPorts changes, so that an older daemon's sockets are not mistaken
  // for these.
  const std::string label = absl::StrCat("dns 1 ", options.address.ToString());
  UC_ASSIGN_OR_RETURN(
      std::unique_ptr<HeldSockets> held,
      HeldSockets::Acquire(options.folders, label, [&] { return OpenSockets(options.address); }));
  return std::make_unique<ThreadedDnsServer>(std::move(options), std::move(held),
                                             std::move(stop_event));
}

absl::Status DnsServer::Remove(const Folders& folders) { return HeldSockets::Release(folders); }

}  // namespace uc
