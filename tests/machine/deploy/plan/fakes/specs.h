// Resolved specs of the project "shop", written briefly.
#pragma once

#include <string>
#include <vector>

#include "uc/v1/spec.pb.h"

namespace uc::testing {

inline constexpr int kGlobal = -1;

struct Sketch {
  std::string name = "web";
  // Or kGlobal.
  int replicas = 1;
  // A digit, which tells one image from another.
  int version = 1;
  // As `x-ports` writes them.
  std::vector<std::string> ports;
  std::vector<std::string> machines;
};

v1::ServiceSpec MakeSpec(const Sketch& sketch);
v1::Deployment MakeDeployment(const std::vector<Sketch>& services,
                              const std::vector<std::string>& remove = {});

}  // namespace uc::testing
