#include "tests/client/fakes/scripted_daemon.h"

#include <list>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/cancellation.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/text_format.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/impl/codegen/proto_utils.h"
#include "grpcpp/support/method_handler.h"
#include "grpcpp/support/sync_stream.h"
#include "proto/rpc/rpc.h"

namespace uc::testing {
namespace {

using google::protobuf::MethodDescriptor;
using grpc::internal::RpcMethod;

// Any message passes through Empty unchanged, as unknown fields.
using AnyMessage = google::protobuf::Empty;
using Writer = grpc::ServerWriter<AnyMessage>;

AnyMessage ParseResponse(const MethodDescriptor& method, const std::string& text) {
  const std::unique_ptr<google::protobuf::Message> typed(
      google::protobuf::MessageFactory::generated_factory()
          ->GetPrototype(method.output_type())
          ->New());
  AnyMessage message;
  UC_CHECK(google::protobuf::TextFormat::ParseFromString(text, typed.get()));
  UC_CHECK(message.ParseFromString(typed->SerializeAsString()));
  return message;
}

}  // namespace

// Serves each call as a stream of responses, which on the wire a unary call is too.
class ScriptedDaemon::Server : public grpc::Service {
 public:
  Server(ScriptedDaemon& daemon, const Connection& cluster) : daemon_(daemon) {
    if (!cluster.unix_socket.empty()) {
      cluster_ =
          grpc::CreateChannel("unix:" + cluster.unix_socket, grpc::InsecureChannelCredentials());
    }
    for (const char* name : {"Admin", "Cluster", "Events", "IngressAdmin", "Monitoring",
                             "Revisions", "Secrets", "Services", "Setup", "Upkeep", "Volumes"}) {
      const auto& service = *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
          absl::StrCat("uc.v1.", name));
      for (int i = 0; i < service.method_count(); ++i) {
        if (!service.method(i)->client_streaming()) Add(service.method(i));
      }
    }
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("unix:" + daemon.socket_, grpc::InsecureServerCredentials())
                  .RegisterService(this)
                  .BuildAndStart();
    UC_CHECK(server_ != nullptr);
  }

  ~Server() override {
    stopping_.Cancel();
    server_->Shutdown(std::chrono::system_clock::now());
  }

 private:
  void Add(const MethodDescriptor* method) {
    const char* path =
        paths_.emplace_back(absl::StrCat("/", method->service()->full_name(), "/", method->name()))
            .c_str();
    const auto serve = [method, path](Server* server, grpc::ServerContext* context,
                                      const AnyMessage* request, Writer* writer) {
      const std::optional<Reply> reply = server->Record(method->name(), *request);
      return reply ? server->Play(*method, *reply, *writer)
                   : server->Forward(path, *context, *request, *writer);
    };
    AddMethod(new grpc::internal::RpcServiceMethod(
        path, RpcMethod::SERVER_STREAMING,
        new grpc::internal::ServerStreamingHandler<Server, AnyMessage, AnyMessage>(serve, this)));
  }

  // Records the request, and returns its scripted reply if it has one.
  std::optional<Reply> Record(const std::string& name, const AnyMessage& request) {
    const absl::MutexLock lock(&daemon_.mutex_);
    Call& call = daemon_.calls_[name];
    call.requests.push_back(request.SerializeAsString());
    if (!call.once.empty()) {
      Reply reply = std::move(call.once.front());
      call.once.pop_front();
      return reply;
    }
    if (call.always) return call.always(call.requests.back());
    return std::nullopt;
  }

  grpc::Status Play(const MethodDescriptor& method, const Reply& reply, Writer& writer) const {
    for (const std::string& text : reply.messages) writer.Write(ParseResponse(method, text));
    if (!reply.hangs) return ToGrpc(reply.status);
    stopping_.Sleep(absl::InfiniteDuration());
    return grpc::Status::CANCELLED;
  }

  grpc::Status Forward(const char* path, const grpc::ServerContext& caller,
                       const AnyMessage& request, Writer& writer) const {
    if (cluster_ == nullptr) return ToGrpc(absl::FailedPreconditionError("no cluster"));
    const auto context = grpc::ClientContext::FromServerContext(caller);
    const std::unique_ptr<grpc::ClientReader<AnyMessage>> reader(
        grpc::internal::ClientReaderFactory<AnyMessage>::Create(
            cluster_.get(), RpcMethod(path, RpcMethod::SERVER_STREAMING), context.get(), request));
    for (AnyMessage message; reader->Read(&message);) writer.Write(message);
    return reader->Finish();
  }

  ScriptedDaemon& daemon_;
  std::shared_ptr<grpc::Channel> cluster_;
  // gRPC keeps pointers to the paths.
  std::list<std::string> paths_;
  Cancellation stopping_;
  std::unique_ptr<grpc::Server> server_;
};

ScriptedDaemon::ScriptedDaemon(std::string socket, const Connection& cluster)
    : socket_(std::move(socket)), server_(std::make_unique<Server>(*this, cluster)) {}

ScriptedDaemon::~ScriptedDaemon() = default;

void ScriptedDaemon::Stop() { server_ = nullptr; }

void ScriptedDaemon::Once(const std::string& call, Reply reply) {
  const absl::MutexLock lock(&mutex_);
  calls_[call].once.push_back(std::move(reply));
}

void ScriptedDaemon::Always(const std::string& call, const Reply& reply) {
  const absl::MutexLock lock(&mutex_);
  calls_[call].always = [reply](const std::string&) { return reply; };
}

void ScriptedDaemon::Reset(const std::string& call) {
  const absl::MutexLock lock(&mutex_);
  calls_.erase(call);
}

size_t ScriptedDaemon::Count(const std::string& call) {
  const absl::MutexLock lock(&mutex_);
  return calls_[call].requests.size();
}

}  // namespace uc::testing
