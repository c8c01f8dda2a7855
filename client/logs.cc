#include "client/logs.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/calls.h"
#include "proto/stream_rules.h"
#include "proto/text.h"
#include "uc/v1/stream.grpc.pb.h"

namespace uc {

absl::Status Logs::Read(v1::ReadLogsRequest request, const OnBatch& on_batch,
                        const Cancellation& cancellation) {
  absl::Status refusal;
  bool served = false;
  // Zero while it is being served.
  absl::Duration delay;
  const Links::Attempt attempt = [&](const Channel& channel) {
    CallContext call(absl::InfiniteDuration(), cancellation);
    v1::Streams::Stub stub(channel);
    const auto stream = stub.ReadLogs(&call.context, request);
    for (v1::LogBatch batch; refusal.ok() && stream->Read(&batch);) {
      served = true;
      delay = absl::ZeroDuration();
      Advance(*request.mutable_cursor(), batch);
      if (!batch.lines().empty() || !batch.warnings().empty()) refusal = on_batch(batch);
    }
    if (!refusal.ok()) call.context.TryCancel();
    absl::Status status = FromGrpc(stream->Finish());
    if (!refusal.ok()) return absl::OkStatus();
    return absl::IsCancelled(status) ? absl::UnavailableError("the daemon is restarting") : status;
  };
  while (true) {
    absl::Status status = links_.TryEach(attempt, cancellation);
    UC_RETURN_IF_ERROR(refusal);
    if (!request.follow() || !served || !absl::IsUnavailable(status)) return status;
    if (delay == absl::ZeroDuration()) {
      v1::LogBatch outage;
      outage.add_warnings(ValidUtf8(absl::StrCat(status.message(), "; trying again")));
      UC_RETURN_IF_ERROR(on_batch(outage));
    }
    delay = std::clamp(delay * 2, absl::Milliseconds(250), absl::Seconds(5));
    if (!cancellation.Sleep(delay)) return absl::CancelledError("interrupted");
  }
}

}  // namespace uc
