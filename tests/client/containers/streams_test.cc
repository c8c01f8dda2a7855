#include "client/streams.h"

#include <atomic>
#include <csignal>

#include "client/logs.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "proto/stream_rules.h"
#include "tests/base/fakes/testing.h"
#include "uc/v1/stream.grpc.pb.h"

namespace uc {
namespace {

using testing::StatusIs;

// A daemon that serves only streams, as each test scripts it.
class ScriptedStreams : public ::testing::Test, public v1::Streams::Service {
 protected:
  using Duplex = grpc::ServerReaderWriter<v1::StreamOutput, v1::StreamInput>;

  ScriptedStreams() {
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("unix:" + socket_, grpc::InsecureServerCredentials())
                  .RegisterService(this)
                  .BuildAndStart();
  }

  // The server stops before any destructor runs, because a call may still be under way.
  void TearDown() override { server_->Shutdown(); }

  // Each call sends one line and then breaks off, except a follower's fourth call.
  grpc::Status ReadLogs(grpc::ServerContext* /*context*/, const v1::ReadLogsRequest* request,
                        grpc::ServerWriter<v1::LogBatch>* writer) override {
    v1::LogCursor cursor = request->cursor();
    const uint32_t had = (*cursor.mutable_positions())["web"].out().lines();
    v1::LogBatch batch;
    batch.add_lines()->set_replica("web");
    batch.mutable_lines(0)->set_text(std::to_string(had));
    writer->Write(batch);
    if (!request->follow()) return {grpc::FAILED_PRECONDITION, "none can be read"};
    return had == 3 ? grpc::Status::OK : grpc::Status(grpc::UNAVAILABLE, "gone");
  }

  // Acknowledges no input, and reports when a whole window of input has arrived. A signal ends the
  // call.
  grpc::Status OpenStream(grpc::ServerContext* /*context*/, Duplex* stream) override {
    for (v1::StreamInput input; stream->Read(&input);) {
      v1::StreamOutput output;
      received_ += input.data().size();
      if (input.has_start()) output.set_started(true);
      if (input.has_data() && received_ == kStreamWindowBytes) output.set_out("full");
      if (input.has_signal()) output.mutable_end()->set_exit_code(static_cast<int>(input.signal()));
      stream->Write(output);
    }
    return grpc::Status::OK;
  }

  const StreamIo::Sink signal_ = [this](absl::string_view) {
    control_.Signal(SIGTERM);
    return absl::OkStatus();
  };
  const decltype(StreamIo::in) flood_ = [](const Cancellation&) {
    return std::string(1 << 18, 'y');
  };
  StreamControl control_;
  std::atomic<size_t> received_ = 0;
  testing::ScratchFolder scratch_;
  const std::string socket_ = scratch_.path() + "/uc.sock";
  std::unique_ptr<grpc::Server> server_;
  Client client_{{.connections = {{.unix_socket = socket_}}}};
};

TEST_F(ScriptedStreams, AFollowerGoesOnFromItsCursor) {
  v1::ReadLogsRequest request;
  request.set_follow(true);
  std::string seen;
  EXPECT_OK(Logs(client_).Read(request, [&](const v1::LogBatch& batch) {
    seen += batch.warnings().empty() ? batch.lines(0).text() : "!";
    return absl::OkStatus();
  }));
  EXPECT_EQ(seen, "01!23");
}

TEST_F(ScriptedStreams, AnErrorAtTheEndOfLogsIsNoOutage) {
  EXPECT_THAT(Logs(client_).Read({}, [](const v1::LogBatch&) { return absl::OkStatus(); }),
              StatusIs(absl::StatusCode::kFailedPrecondition, "none can be read"));
}

TEST_F(ScriptedStreams, InputStopsAtTheWindowSoThatASignalGetsThrough) {
  ASSERT_OK_AND_ASSIGN(
      const v1::StreamEnd end,
      Streams(client_).Open({}, {.in = flood_, .out = signal_, .control = &control_}));
  EXPECT_EQ(end.exit_code(), SIGTERM);
  server_->Shutdown();
  EXPECT_EQ(received_, kStreamWindowBytes);
}

TEST_F(ScriptedStreams, AFailureOnEitherSideOfTheCallerHangsUp) {
  const auto broken = [](const auto&) { return absl::DataLossError("broken"); };
  EXPECT_THAT(Streams(client_).Open({}, {.in = flood_, .out = broken, .control = &control_}),
              StatusIs(absl::StatusCode::kDataLoss, "broken"));
  EXPECT_THAT(Streams(client_).Open({}, {.in = broken}),
              StatusIs(absl::StatusCode::kDataLoss, "broken"));
  Cancellation cancellation;
  EXPECT_THAT(
      Streams(client_).Open({}, {.on_started = [&] { cancellation.Cancel(); }}, cancellation),
      StatusIs(absl::StatusCode::kCancelled, ""));
  v1::StreamStart binary;
  binary.mutable_exec()->add_command("\xff");
  EXPECT_THAT(Streams(client_).Open(binary), StatusIs(absl::StatusCode::kInvalidArgument, "UTF-8"));
}

}  // namespace
}  // namespace uc
