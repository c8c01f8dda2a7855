#include "machine/network/dns/server.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/accept_loop.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/await_ready.h"
#include "machine/host/process/sockets.h"
#include "machine/network/dns/forwarder.h"
#include "machine/network/dns/ingress_zone.h"
#include "machine/network/dns/message_channel.h"
#include "machine/network/dns/query_limits.h"
#include "machine/network/dns/service_zone.h"
#include "machine/network/dns/socket_holder.h"

namespace uc::dns {
namespace {

constexpr int kMaxForwards = 256;
constexpr int kMaxForwardsPerClient = 128;
constexpr int kMaxConnections = 128;
constexpr int kMaxConnectionsPerClient = 32;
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
constexpr std::array<Port, 3> kPorts = {{{ports::kDnsPort, SOCK_DGRAM},
                                         {ports::kDnsPort, SOCK_STREAM},
                                         {ports::kIngressDnsPort, SOCK_DGRAM}}};

absl::StatusOr<std::vector<Fd>> OpenSockets(Ipv4Address address) {
  std::vector<Fd> sockets;
  for (const Port& port : kPorts) {
    UC_ASSIGN_OR_RETURN(
        Fd socket, Annotate(process::Listen(process::SocketAddress(address, port.number),
                                            port.type | SOCK_NONBLOCK),
                            absl::StrCat("serving DNS on ", address.ToString(), ":", port.number)));
    setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUFFORCE, &kReceiveBufferBytes, sizeof(int));
    sockets.push_back(std::move(socket));
  }
  return sockets;
}

// A query that arrived over UDP, with what is needed to reply to it.
struct Datagram {
  void Reply(const Answer& answer) const { Reply(EncodeReply(query, answer, Transport::kUdp)); }
  void Reply(const std::string& reply) const {
    sendto(socket->get(), reply.data(), reply.size(), 0, sender.get(), sender.size());
  }

  const Fd* socket = nullptr;
  process::SocketAddress sender;
  std::string wire;
  Query query;
};

// Implements Server with one listening thread for each socket. Each forwarded query and each TCP
// connection gets a thread of its own, within limits for each client.
class ThreadedServer final : public Server {
 public:
  ThreadedServer(Options options, std::unique_ptr<HeldSockets> held, Fd stop_event)
      : machine_id_(std::move(options.machine_id)),
        held_(std::move(held)),
        stop_event_(std::move(stop_event)),
        forwarder_(options.resolv_conf, options.address, stop_event_),
        rate_(options.queries_per_second) {
    SetRoutes(options.routes ? options.routes : std::make_shared<routes::RoutingTable>());
    listeners_.Run([this](const Cancellation&) { ServeIngress(); });
    listeners_.Run([this](const Cancellation&) { ServeUdp(); });
    listeners_.Run([this](const Cancellation& stopping) { AcceptConnections(stopping); });
  }

  ~ThreadedServer() override { eventfd_write(stop_event_.get(), 1); }

  void SetRoutes(std::shared_ptr<const routes::RoutingTable> routes) override {
    {
      const absl::MutexLock lock(&ingress_mutex_);
      routes_ = routes;
      ingress_.reset();
    }
    const absl::MutexLock lock(&services_mutex_);
    services_ = std::make_unique<ServiceZone>(std::move(routes), machine_id_);
  }

 private:
  // Waits for the next query that needs a reply. Returns nothing when the server stops.
  std::optional<Datagram> NextDatagram(SocketIndex index) const {
    const Fd& socket = held_->sockets()[index];
    std::array<char, kMaxUdpQueryBytes> buffer;
    while (process::AwaitReady(socket.get(), POLLIN, stop_event_)) {
      process::SocketAddress sender;
      const ssize_t size = recvfrom(socket.get(), buffer.data(), buffer.size(), 0,
                                    sender.mutable_get(), sender.mutable_size());
      std::string wire(buffer.data(), std::max<ssize_t>(size, 0));
      if (std::optional<Query> query = ParseQuery(wire)) {
        return Datagram{&socket, sender, std::move(wire), *std::move(query)};
      }
    }
    return std::nullopt;
  }

  void ServeIngress() {
    while (const std::optional<Datagram> datagram = NextDatagram(kIngressUdp)) {
      datagram->Reply(AnswerIngress(datagram->query));
    }
  }

  Answer AnswerIngress(const Query& query) {
    if (query.error_code != ResponseCode::kOk) return {.code = query.error_code};
    const absl::MutexLock lock(&ingress_mutex_);
    if (!ingress_) ingress_.emplace(*routes_);
    return ingress_->Resolve(query.question);
  }

  void ServeUdp() {
    while (const std::optional<Datagram> datagram = NextDatagram(kServiceUdp)) {
      const Ipv4Address client = datagram->sender.ipv4();
      if (const std::optional<Answer> answer = AnswerLocally(datagram->query, client)) {
        datagram->Reply(*answer);
      } else if (const ConcurrencyLimit::Permit permit = forwards_.TryAcquire(client)) {
        tasks_.Run([this, permit, request = *datagram](const Cancellation&) {
          request.Reply(Forward(request.query, request.wire, Transport::kUdp));
        });
      } else {
        datagram->Reply(RefuseOverLimit(client, "forwarded queries"));
      }
    }
  }

  void AcceptConnections(const Cancellation& stopping) {
    const auto handle = [this](const std::shared_ptr<Fd>& connection) {
      const Ipv4Address client = process::SocketAddress::PeerOf(*connection).ipv4();
      const ConcurrencyLimit::Permit permit = connections_.TryAcquire(client);
      if (!permit) return;
      tasks_.Run([this, permit, connection, client](const Cancellation&) {
        ServeConnection(MessageChannel(std::move(*connection), Transport::kTcp, stop_event_),
                        client);
      });
    };
    LogIfError("DNS", AcceptLoop(held_->sockets()[kServiceTcp], SOCK_NONBLOCK, stopping, handle));
  }

  void ServeConnection(MessageChannel channel, Ipv4Address client) {
    while (const std::optional<std::string> wire = channel.Receive(absl::Now() + kIdleTimeout)) {
      const std::optional<Query> query = ParseQuery(*wire);
      if (!query) return;
      const std::optional<Answer> answer = AnswerLocally(*query, client);
      const std::string reply = answer ? EncodeReply(*query, *answer, Transport::kTcp)
                                       : Forward(*query, *wire, Transport::kTcp);
      if (!channel.Send(reply, absl::Now() + kIdleTimeout)) return;
    }
  }

  // Returns nothing if the query must be forwarded to the host's resolvers.
  std::optional<Answer> AnswerLocally(const Query& query, Ipv4Address client) {
    if (!rate_.Admit(client, absl::Now())) return RefuseOverLimit(client, "queries a second");
    if (query.error_code != ResponseCode::kOk) return Answer{.code = query.error_code};
    const absl::MutexLock lock(&services_mutex_);
    return services_->Resolve(query.question, client);
  }

  static Answer RefuseOverLimit(Ipv4Address client, absl::string_view limit) {
    LogIfError("DNS", absl::ResourceExhaustedError(
                          absl::StrCat(client.ToString(), " is over the limit of ", limit)));
    return {.code = ResponseCode::kRefused};
  }

  std::string Forward(const Query& query, const std::string& wire, Transport transport) {
    std::optional<std::string> reply = forwarder_.Forward(wire, transport);
    if (reply) return *std::move(reply);
    return EncodeReply(query, {.code = ResponseCode::kServerFailure}, transport);
  }

  const std::string machine_id_;
  const std::unique_ptr<HeldSockets> held_;
  const Fd stop_event_;
  absl::Mutex services_mutex_;
  std::unique_ptr<ServiceZone> services_ ABSL_GUARDED_BY(services_mutex_);
  absl::Mutex ingress_mutex_;
  std::shared_ptr<const routes::RoutingTable> routes_ ABSL_GUARDED_BY(ingress_mutex_);
  // The zone is built at the first question, so that the routes are not indexed again for each
  // change in a rollout.
  std::optional<IngressZone> ingress_ ABSL_GUARDED_BY(ingress_mutex_);
  Forwarder forwarder_;
  RateLimit rate_;
  ConcurrencyLimit forwards_{kMaxForwards, kMaxForwardsPerClient};
  ConcurrencyLimit connections_{kMaxConnections, kMaxConnectionsPerClient};
  // The threads of forwarded queries and TCP connections.
  TaskGroup tasks_;
  TaskGroup listeners_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Options options) {
  Fd stop_event(eventfd(0, EFD_CLOEXEC));
  if (!stop_event.valid()) return ErrnoError("eventfd");
  // Change the number whenever kPorts changes, so that an older daemon's sockets are not mistaken
  // for these.
  const std::string label = absl::StrCat("dns 1 ", options.address.ToString());
  UC_ASSIGN_OR_RETURN(
      std::unique_ptr<HeldSockets> held,
      HeldSockets::Acquire(options.folders, label, [&] { return OpenSockets(options.address); }));
  return std::make_unique<ThreadedServer>(std::move(options), std::move(held),
                                          std::move(stop_event));
}

absl::Status Server::Remove(const process::Folders& folders) {
  return HeldSockets::Release(folders);
}

}  // namespace uc::dns
