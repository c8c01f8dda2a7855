#include "client/logs.h"

#include "absl/strings/str_cat.h"
#include "client/transport/calls.h"
#include "proto/stream_rules.h"
#include "proto/text.h"
#include "uc/v1/stream.grpc.pb.h"

namespace uc {

absl::Status Logs::Read(v1::ReadLogsRequest request, const OnBatch& on_batch,
                        const Cancellation& cancellation) {
  const auto advance = [&](const v1::LogBatch& batch) {
    Advance(*request.mutable_cursor(), batch);
    return batch.lines().empty() && batch.warnings().empty() ? absl::OkStatus() : on_batch(batch);
  };
  const auto warn = [&](const absl::Status& cause) {
    v1::LogBatch outage;
    outage.add_warnings(ValidUtf8(absl::StrCat(cause.message(), "; trying again")));
    return on_batch(outage);
  };
  // Late errors are final, because a daemon learns only at the end that no log could be read.
  return ReadResuming(transport_, &v1::Streams::Stub::ReadLogs, request, advance, warn,
                      LateErrors::kFinal, cancellation);
}

}  // namespace uc
