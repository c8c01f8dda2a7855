// The formats of Docker's API, as pure functions. They hold for API versions 1.41 to 1.52.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/host/docker/engine.h"

namespace uc::docker {

struct ListedContainer {
  std::string name;
  bool running = false;
  bool anchor = false;
  std::set<std::string> volumes;
};

// How a container is attached to a network.
struct Attachment {
  // Empty if it has none.
  std::string network;
  std::string network_id;
  // The request that would attach it again, with the same addresses.
  std::string connect_body;
};

// The version to speak with an engine that offers up to `offered`.
absl::StatusOr<std::string> ChooseApiVersion(absl::string_view offered);

// The Status for a response that is not a success.
absl::Status ToError(int http_status, const std::string& body);

std::string VolumeBody(const VolumeConfig& config);
// `info` is the engine's answer to /info.
std::string NetworkBody(const NetworkConfig& config, const std::string& info);
std::string ExecBody(const ExecConfig& config);
std::string EventFilters(const std::string& label);
std::string NetworkRemovalFilters(const std::string& network);
// None for an empty login.
std::vector<std::string> LoginHeaders(const RegistryLogin& login);

absl::StatusOr<ContainerInfo> ParseContainer(const std::string& body);
absl::StatusOr<Attachment> ParseAttachment(const std::string& container);
absl::StatusOr<std::vector<ListedContainer>> ParseContainerList(const std::string& body);
absl::StatusOr<v1::InspectImageResponse> ParseImage(const std::string& body);
// From the lists of all images and of all containers. It has no platforms, and leaves out the
// anchor's image.
absl::StatusOr<v1::ListImagesResponse> ParseImageList(const std::string& images,
                                                      const std::string& containers);
absl::StatusOr<v1::InspectRemoteImageResponse> ParseDistribution(const std::string& body);
absl::StatusOr<EngineInfo> ParseInfo(const std::string& body);
absl::StatusOr<Engine::Volume> ParseVolume(const std::string& body);
// From the lists of all volumes and of all containers. The anchor counts as no user.
absl::StatusOr<std::vector<Engine::Volume>> ParseVolumes(const std::string& volumes,
                                                         const std::string& containers);
absl::StatusOr<std::vector<std::string>> ParseImageVolumes(const std::string& body);
absl::StatusOr<std::string> ParseNetworkSubnet(const std::string& body);
absl::StatusOr<std::string> ParseId(const std::string& body);
absl::StatusOr<int> ParseExecExitCode(const std::string& body);
// The name of the container that a line of /events is about.
absl::StatusOr<std::string> ParseEvent(const std::string& line);

// Pulls and loads report a failure in a line of a successful response.
absl::Status CheckProgress(const std::string& line);

// A sink that calls `on_line` for each whole line, however the stream is cut into pieces.
Engine::ByteSink SplitLines(std::function<absl::Status(const std::string&)> on_line);

// These two give the payloads of a stream of frames. A container with a terminal writes no frames,
// and its output passes as it is.
Engine::ByteSink Unframe(Engine::ByteSink sink);
std::string JoinFrames(absl::string_view frames);

}  // namespace uc::docker
