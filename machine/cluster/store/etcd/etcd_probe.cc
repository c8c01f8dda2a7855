#include "machine/cluster/store/etcd/etcd_probe.h"

#include "absl/time/clock.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "grpcpp/channel.h"
#include "machine/host/process/process_handle.h"
#include "machine/host/process/process_stat.h"

namespace uc::store {

absl::Status EtcdProbe::operator()() {
  const pid_t pid = process::ProcessHandle::RecordedPid(pid_file_);
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Seconds(3)));
  grpc::health::v1::HealthCheckResponse response;
  const grpc::StatusCode code =
      grpc::health::v1::Health::NewStub(channel_)->Check(&context, {}, &response).error_code();
  if (code == grpc::StatusCode::OK) {
    answered_pid_ = pid;
    return absl::OkStatus();
  }
  if (pid == answered_pid_) return absl::UnavailableError("its health check gets no answer");
  const bool stopped =
      process::ProcessStat::Read(pid).value_or(process::ProcessStat()).state == "T";
  return stopped ? absl::UnavailableError("a signal has stopped it") : absl::OkStatus();
}

}  // namespace uc::store
