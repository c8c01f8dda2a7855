// A short way for tests to write resolved specs of the project "shop".
#pragma once

#include <string>
#include <vector>

#include "uc/v1/spec.pb.h"

namespace uc::testing {

inline constexpr int kGlobal = -1;

// The few settings of a service that most tests care about. MakeSpec expands them into a spec.
struct Sketch {
  std::string name = "web";
  // The number of replicas, or kGlobal.
  int replicas = 1;
  // A single digit that tells one image from another.
  int version = 1;
  // The ports, in the syntax of `x-ports`.
  std::vector<std::string> ports;
  std::vector<std::string> machines;
};

v1::ServiceSpec MakeSpec(const Sketch& sketch);
v1::Deployment MakeDeployment(const std::vector<Sketch>& services,
                              const std::vector<std::string>& remove = {});

}  // namespace uc::testing
