#pragma once

#include "absl/strings/string_view.h"
#include "uc/v1/spec.pb.h"

namespace uc::replicas {

// Gives a spec without `dns_search` the search domains of the machine's resolv.conf. Docker does so
// itself only for a container with no search list, and each replica's list names its project.
void InheritSearchDomains(absl::string_view resolv_conf, v1::ContainerSpec& spec);

}  // namespace uc::replicas
