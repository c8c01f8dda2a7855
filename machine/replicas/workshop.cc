#include "machine/replicas/workshop.h"

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "machine/images/images.h"
#include "machine/replicas/container_config.h"

namespace uc {

absl::StatusOr<v1::ContainerSpec> Workshop::SpecOf(const v1::Replica& replica) const {
  v1::ContainerSpec spec = mirror_.Read([&](const ClusterView& view) {
    return SpecOfRole(
        view.specs.Get(keys::SpecId(replica.project(), replica.revision(), replica.service())),
        replica.role());
  });
  if (spec.image().empty()) return absl::UnavailableError("its spec has not reached this machine");
  return spec;
}

absl::StatusOr<ContainerConfig> Workshop::Prepare(const v1::LocalReplica& record) const {
  UC_ASSIGN_OR_RETURN(v1::ContainerSpec spec, SpecOf(record.replica()));
  UC_ASSIGN_OR_RETURN(const LocalImage image, FindImage(engine_, spec.image()));
  spec.set_image(image.name);
  UC_ASSIGN_OR_RETURN(const EngineInfo info, engine_.Info());
  RotateLogs(info.log_driver, *spec.mutable_logging());
  UC_ASSIGN_OR_RETURN(const auto image_volumes, engine_.VolumesOfImage(image.name));
  NameAnonymousVolumes(record.replica(), image_volumes, spec);
  for (const v1::Mount& mount : spec.mounts()) {
    if (mount.type() == v1::Mount::TYPE_VOLUME) UC_RETURN_IF_ERROR(EnsureVolume(record, mount));
  }
  return MakeContainerConfig(record, spec, network_, HostAddresses());
}

absl::Status Workshop::EnsureVolume(const v1::LocalReplica& record, const v1::Mount& mount) const {
  const std::string& name = mount.source();
  const v1::VolumeOptions& options = mount.volume();
  if (absl::Status found = engine_.InspectVolume(name).status(); !absl::IsNotFound(found))
    return found;
  if (options.external()) {
    return absl::FailedPreconditionError("the external volume " + name + " is not on that machine");
  }
  if (absl::c_linear_search(record.volumes(), name)) {
    return absl::FailedPreconditionError("its volume " + name + " is no longer on that machine");
  }
  VolumeConfig config = {.name = name,
                         .driver = options.driver(),
                         .options = {options.driver_opts().begin(), options.driver_opts().end()},
                         .labels = {options.labels().begin(), options.labels().end()}};
  config.labels[kProjectLabel] = record.replica().project();
  return Annotate(engine_.CreateVolume(config), "making the volume " + name);
}

}  // namespace uc
