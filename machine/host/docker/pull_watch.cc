#include "machine/host/docker/pull_watch.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "machine/host/docker/errors.h"
#include "machine/host/docker/json.h"

namespace uc::docker {

void PullProgress::Record(const std::string& line, absl::Time now) {
  const auto report = Parse(line, [](const Json& json) {
    return std::pair(StringAt(json, "/id"), StringAt(json, "/status"));
  });
  if (report.ok() && !report->first.empty() && !absl::StartsWith(report->second, "Pulling from")) {
    Layer& layer = layers_[report->first];
    // With containerd's image store, Docker repeats the last report of a stalled download.
    if (layer.line == line) return;
    layer = {report->second, line};
  }
  progress_at_ = now;
}

absl::Time PullProgress::WaitingSince() const {
  bool downloading = layers_.empty();
  for (const auto& [id, layer] : layers_) {
    if (layer.status == "Extracting") return absl::InfiniteFuture();
    downloading = downloading || layer.status == "Pulling fs layer" ||
                  layer.status == "Downloading" || absl::StartsWith(layer.status, "Retrying");
  }
  return downloading ? progress_at_ : absl::InfiniteFuture();
}

PullWatch::PullWatch(const Cancellation& caller, absl::Duration limit)
    : limit_(limit),
      hook_(caller, [this] { cancellation_.Cancel(); }),
      progress_(absl::Now()),
      worker_([this](const Cancellation&) { return Check(); }) {}

void PullWatch::Record(const std::string& line) {
  const absl::MutexLock lock(&mutex_);
  progress_.Record(line, absl::Now());
}

absl::Status PullWatch::Explain(absl::Status result) const {
  const absl::MutexLock lock(&mutex_);
  if (result.ok() || !stalled_) return result;
  return StalledError(absl::StrCat("the download made no progress for ",
                                   absl::FormatDuration(limit_),
                                   "; check that the machine can reach the registry"));
}

absl::Duration PullWatch::Check() {
  const absl::MutexLock lock(&mutex_);
  const absl::Duration left = progress_.WaitingSince() + limit_ - absl::Now();
  if (left > absl::ZeroDuration()) return std::min(left, limit_);
  stalled_ = true;
  cancellation_.Cancel();
  return absl::InfiniteDuration();
}

}  // namespace uc::docker
