#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "machine/docker/engine.h"

namespace uc::testing {

// An Engine in memory. A saved image is just its id, and every container has written "last words".
class FakeEngine : public Engine {
 public:
  enum class Start { kRuns, kExits, kIsRefused };

  // `name` is a reference or an id.
  void AddImage(const std::string& name, const std::string& id);
  // What PullImage can find.
  void AddToRegistry(const std::string& digest);
  // What becomes of containers that are started from now on.
  void SetStart(Start start);
  // Ends a running container, with the code 1.
  void Crash(const std::string& name);

  absl::Status Ping() override { return absl::OkStatus(); }
  absl::Status EnsureNetwork(const NetworkConfig& /*config*/) override { return Ping(); }
  absl::Status RemoveNetwork(const std::string& /*name*/) override { return Ping(); }
  absl::StatusOr<v1::InspectImageResponse> InspectImage(const std::string& image) override;
  absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(
      const std::string& /*image*/, const Cancellation& /*cancellation*/) override {
    return absl::UnimplementedError("not in the fake");
  }
  absl::Status PullImage(const std::string& name, const std::string& digest,
                         const Cancellation& cancellation) override;
  absl::Status TagImage(const std::string& id, const std::string& name,
                        const std::string& tag) override;
  absl::Status SaveImage(const std::string& id, const ByteSink& sink) override;
  absl::Status LoadImage(const ByteSource& source) override;
  absl::Status CreateContainer(const ContainerConfig& config) override;
  absl::StatusOr<ContainerInfo> InspectContainer(const std::string& name) override;
  absl::Status StartContainer(const std::string& name) override;
  absl::Status StopContainer(const std::string& name) override;
  absl::Status RemoveContainer(const std::string& name) override;
  absl::StatusOr<std::string> LastOutput(const std::string& name, int lines) override;
  absl::StatusOr<ExecResult> Exec(const std::string& /*name*/,
                                  const std::vector<std::string>& /*command*/,
                                  absl::Duration /*timeout*/) override {
    return absl::UnimplementedError("not in the fake");
  }
  absl::Status WatchContainers(const std::string& label, absl::Time since, absl::Duration duration,
                               const std::function<void(const std::string&)>& on_change,
                               const Cancellation& cancellation) override;

 private:
  absl::Status End(const std::string& name, int exit_code);

  absl::Mutex mutex_;
  // Ids, by name.
  std::map<std::string, std::string> images_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> registry_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, ContainerInfo> containers_ ABSL_GUARDED_BY(mutex_);
  Start start_ ABSL_GUARDED_BY(mutex_) = Start::kRuns;
  std::vector<std::pair<absl::Time, std::string>> events_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::testing
