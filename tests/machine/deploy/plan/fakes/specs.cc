#include "tests/machine/deploy/plan/fakes/specs.h"

#include "resolver/port_syntax.h"

namespace uc::testing {

v1::ServiceSpec MakeSpec(const Sketch& sketch) {
  v1::ServiceSpec spec;
  spec.set_name(sketch.name);
  spec.set_mode(sketch.replicas == kGlobal ? v1::ServiceSpec::MODE_GLOBAL
                                           : v1::ServiceSpec::MODE_REPLICATED);
  if (sketch.replicas != kGlobal) spec.set_replicas(sketch.replicas);
  spec.set_pull_policy(v1::PULL_POLICY_MISSING);
  spec.mutable_container()->set_image("app:1@sha256:" + std::string(63, 'a') +
                                      std::to_string(sketch.version));
  for (const std::string& port : sketch.ports) *spec.add_ports() = ParsePort(port).value();
  for (const std::string& name : sketch.machines) spec.mutable_placement()->add_machines(name);
  return spec;
}

v1::Deployment MakeDeployment(const std::vector<Sketch>& services,
                              const std::vector<std::string>& remove) {
  v1::Deployment deployment;
  deployment.set_project("shop");
  for (const Sketch& sketch : services) *deployment.add_services() = MakeSpec(sketch);
  for (const std::string& name : remove) deployment.add_remove(name);
  return deployment;
}

}  // namespace uc::testing
