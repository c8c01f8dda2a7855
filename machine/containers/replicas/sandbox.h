// Makes a service's container fit to run on a restored backup, beside the service itself.
#pragma once

#include <string>

#include "uc/v1/local.pb.h"

namespace uc::replicas {

// Returns the name of the scratch volume that stands for `volume`.
std::string ScratchVolumeName(const std::string& prefix, const std::string& volume);

// Takes the network, the host and the service's data away from the container. Its anonymous volumes
// must have been named.
void Confine(const v1::Sandbox& sandbox, v1::ContainerSpec& spec);

}  // namespace uc::replicas
