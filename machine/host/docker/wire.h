// Pure functions that build the requests and parse the responses of Docker's API, in its versions
// 1.41 to 1.52.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/host/docker/engine.h"

namespace uc::docker {

// The names to report in place of Docker's own, by the containers' ids.
using NamesById = std::map<std::string, std::string>;

// One entry of Docker's list of containers.
struct ListedContainer {
  std::string id;
  std::string name;
  bool running = false;
  // Whether the container is the anchor of volume_anchor.h.
  bool anchor = false;
  std::set<std::string> volumes;
};

// How a container is attached to a network.
struct Attachment {
  // The network's name, or empty if the container is not attached to one.
  std::string network;
  std::string network_id;
  // The body of the request that would attach the container again, with the same addresses.
  std::string connect_body;
};

// Returns the API version to use with an engine whose newest version is `offered`.
absl::StatusOr<std::string> ChooseApiVersion(absl::string_view offered);

// Converts a response that is not a success into a Status.
absl::Status ToError(int http_status, const std::string& body);

std::string VolumeBody(const VolumeConfig& config);
// `info` is the engine's answer to /info.
std::string NetworkBody(const NetworkConfig& config, const std::string& info);
std::string ExecBody(const ExecConfig& config);
std::string EventFilters(const std::string& label);
std::string NetworkRemovalFilters(const std::string& network);
// Returns the headers that pass `login` to the engine, or none for an empty login.
std::vector<std::string> LoginHeaders(const RegistryLogin& login);

absl::StatusOr<ContainerInfo> ParseContainer(const std::string& body);
absl::StatusOr<Attachment> ParseAttachment(const std::string& container);
absl::StatusOr<std::vector<ListedContainer>> ParseContainerList(const std::string& body);
absl::StatusOr<v1::InspectImageResponse> ParseImage(const std::string& body);
// Returns the unpacked size of an image, from its history.
absl::StatusOr<int64_t> ParseHistoryBytes(const std::string& body);
// Builds the image list from Docker's lists of all images and all containers. The result has no
// platforms, and leaves out the anchor's image.
absl::StatusOr<v1::ListImagesResponse> ParseImageList(const std::string& images,
                                                      const std::string& containers);
absl::StatusOr<v1::InspectRemoteImageResponse> ParseDistribution(const std::string& body);
absl::StatusOr<EngineInfo> ParseInfo(const std::string& body);
absl::StatusOr<Engine::Volume> ParseVolume(const std::string& body);
// Builds the volume list from Docker's lists of all volumes and all containers. The anchor does not
// count as a user of a volume.
absl::StatusOr<std::vector<Engine::Volume>> ParseVolumes(const std::string& volumes,
                                                         const std::string& containers,
                                                         const NamesById& names = {});

// What the inspection of an image says of its VOLUMEs.
struct ImageVolumes {
  std::string image_id;
  // True if Docker has left the whole config out, so that `paths` means nothing.
  bool hidden = false;
  std::vector<std::string> paths;
};
absl::StatusOr<ImageVolumes> ParseImageVolumes(const std::string& body);
absl::StatusOr<std::string> ParseNetworkSubnet(const std::string& body);
absl::StatusOr<std::string> ParseId(const std::string& body);
absl::StatusOr<int> ParseExecExitCode(const std::string& body);
// Returns the name of the container that a line of /events is about.
absl::StatusOr<std::string> ParseEvent(const std::string& line, const NamesById& names = {});

// Returns the failure in a line of progress, if there is one. Pulls and loads report failures that
// way, inside a successful response.
absl::Status CheckProgress(const std::string& line);

// Returns a sink that calls `on_line` for each whole line that is not blank, however the stream is
// cut into pieces.
Engine::ByteSink SplitLines(std::function<absl::Status(const std::string&)> on_line);

// Unframe and JoinFrames extract the payloads from the frames in which Docker multiplexes stdout
// and stderr. A container with a terminal writes no frames, and its output passes unchanged.
Engine::ByteSink Unframe(Engine::ByteSink sink);
std::string JoinFrames(absl::string_view frames);

}  // namespace uc::docker
