#include "machine/containers/replicas/container_builder.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/cluster/store/shipped_files.h"
#include "machine/containers/images/images.h"
#include "machine/containers/replicas/container_config.h"
#include "machine/containers/replicas/container_files.h"
#include "machine/containers/replicas/sandbox.h"
#include "machine/containers/replicas/search_domains.h"
#include "machine/containers/volumes/file_merge.h"
#include "proto/project_files.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// The mount point of a nested mount inside the mount around it. The daemon creates it, because
// Docker cannot do so in a read-only mount.
struct MountPoint {
  int outer_index;
  std::string subpath;
  bool file;
};

std::vector<MountPoint> NestedMountPoints(const v1::ContainerSpec& spec) {
  std::vector<MountPoint> points;
  for (const v1::Mount& mount : spec.mounts()) {
    const v1::Mount* around = store::EnclosingMount(mount, spec);
    for (int index = 0; around != nullptr && index < spec.mounts_size(); ++index) {
      if (&spec.mounts(index) == around)
        points.push_back({index, mount.local().parents(0).subpath(), mount.files().single_file()});
    }
  }
  return points;
}

const v1::ServiceSpec& ServiceSpecOf(const v1::Replica& replica, const store::ClusterView& view) {
  return view.specs.Get(
      store::keys::SpecId(replica.project(), replica.revision(), replica.service()));
}

}  // namespace

absl::StatusOr<v1::ContainerSpec> ContainerBuilder::SpecOf(const v1::Replica& replica) const {
  v1::ContainerSpec spec = mirror_.Read([&](const store::ClusterView& view) {
    return SpecOfRole(ServiceSpecOf(replica, view), replica);
  });
  if (spec.image().empty()) return absl::UnavailableError("its spec has not reached this machine");
  return spec;
}

absl::StatusOr<ContainerBuilder::Prepared> ContainerBuilder::Prepare(const v1::LocalReplica& record,
                                                                     const Owners& owners) const {
  v1::Replica replica = record.replica();
  // A sandbox has the service's health check.
  if (record.has_sandbox()) replica.clear_role();
  UC_ASSIGN_OR_RETURN(v1::ContainerSpec spec, SpecOf(replica));
  if (record.has_overrides()) spec = WithOverrides(std::move(spec), record.overrides());
  if (record.detached()) spec.clear_stdin_open();
  UC_ASSIGN_OR_RETURN(const images::LocalImage image, images::FindImage(engine_, spec.image()));
  spec.set_image(image.name);
  UC_ASSIGN_OR_RETURN(const docker::EngineInfo info, engine_.Info());
  RotateLogs(info.log_driver, *spec.mutable_logging());
  // A step of `pre_start` gets the volumes of the service's image, whatever its own image is.
  UC_ASSIGN_OR_RETURN(const std::string service_image,
                      ServiceImageOf(record.replica(), image.name));
  UC_ASSIGN_OR_RETURN(const auto image_volumes, engine_.VolumesOfImage(service_image));
  JoinOwners(owners, spec);
  NameAnonymousVolumes(record.replica(), image_volumes, spec);
  if (record.has_sandbox()) Confine(record.sandbox(), spec);
  if (!spec.pre_start().empty()) UC_RETURN_IF_ERROR(FillVolumes(record, service_image, spec));
  Prepared prepared = {.volumes = NamedVolumes(spec)};
  // The folders of the volumes, by the index of their mounts.
  std::map<int, std::string> folders;
  const std::vector<MountPoint> mount_points = NestedMountPoints(spec);
  for (int index = 0, count = spec.mounts_size(); index < count; ++index) {
    v1::Mount& mount = *spec.mutable_mounts(index);
    if (mount.type() != v1::Mount::TYPE_VOLUME) continue;
    UC_ASSIGN_OR_RETURN(const docker::Engine::Volume volume, EnsureVolume(record, mount));
    if (HoldsData(mount)) prepared.writable_volumes.insert(volume.name());
    folders[index] = volume.mountpoint();
    if (!mount.local().subpath().empty()) {
      // Docker can mount a part of a volume only from version 26 on, so a bind mount is used.
      UC_ASSIGN_OR_RETURN(
          *mount.mutable_source(),
          Annotate(edits_.EnsureSubpath(mount, volume.mountpoint()), mount.local().path()));
      mount.set_type(v1::Mount::TYPE_BIND);
      folders.erase(index);
      continue;
    }
    if (!mount.files().single_file()) continue;
    // Docker can mount one file of a volume only from version 26 on, so a bind mount is used. The
    // volume itself is also mounted, out of the way, so that the engine knows that it is in use.
    // That mount is read-only, so that the container cannot replace the file with a link.
    v1::Mount& file = *spec.add_mounts();
    file.set_type(v1::Mount::TYPE_BIND);
    UC_ASSIGN_OR_RETURN(*file.mutable_source(), Annotate(volumes::SingleFileIn(volume.mountpoint()),
                                                         "the volume " + volume.name()));
    file.set_target(mount.target());
    file.set_read_only(mount.read_only());
    mount.set_target(absl::StrCat("/.uc/volume-", index));
    mount.set_read_only(true);
  }
  UC_RETURN_IF_ERROR(PlaceFiles(folders_, files_, record.replica().name(), spec));
  for (const auto& [outer, subpath, file] : mount_points) {
    const std::string& folder =
        folders.contains(outer) ? folders[outer] : spec.mounts(outer).source();
    UC_RETURN_IF_ERROR(
        Annotate(volumes::MakeInside(folder, subpath, file), spec.mounts(outer).target()));
  }
  InheritSearchDomains(ReadFile("/etc/resolv.conf").value_or(""), spec);
  UC_ASSIGN_OR_RETURN(prepared.config,
                      MakeContainerConfig(record, spec, network_, HostAddresses()));
  prepared.config.exposed_ports = mirror_.Read([&](const store::ClusterView& view) {
    return ExposedPorts(ServiceSpecOf(record.replica(), view), record.replica());
  });
  return prepared;
}

absl::StatusOr<std::string> ContainerBuilder::ServiceImageOf(v1::Replica replica,
                                                             const std::string& own_image) const {
  if (replica.pre_start_step() == 0) return own_image;
  replica.clear_role();
  UC_ASSIGN_OR_RETURN(const v1::ContainerSpec spec, SpecOf(replica));
  UC_ASSIGN_OR_RETURN(const images::LocalImage image, images::FindImage(engine_, spec.image()));
  return image.name;
}

absl::Status ContainerBuilder::FillVolumes(const v1::LocalReplica& record, const std::string& image,
                                           v1::ContainerSpec& spec) const {
  docker::ContainerConfig filler = {.name = record.replica().name() + ".fill"};
  for (v1::Mount& mount : *spec.mutable_mounts()) {
    if (mount.type() != v1::Mount::TYPE_VOLUME || mount.volume().no_copy()) continue;
    if (record.replica().pre_start_step() == 1 || !volumes_.Find(mount.source()).ok()) {
      UC_RETURN_IF_ERROR(EnsureVolume(record, mount).status());
      *filler.spec.add_mounts() = mount;
    }
    mount.mutable_volume()->set_no_copy(true);
  }
  if (filler.spec.mounts().empty()) return absl::OkStatus();
  filler.spec.set_image(image);
  filler.spec.set_network_mode("none");
  // The container never starts, but Docker creates none without a command.
  filler.spec.mutable_entrypoint()->add_values("true");
  const absl::Status created = engine_.CreateContainer(filler);
  if (!absl::IsAlreadyExists(created)) UC_RETURN_IF_ERROR(created);
  return engine_.RemoveContainer(filler.name);
}

absl::Status ContainerBuilder::WithoutSecrets(const v1::Replica& replica,
                                              const absl::Status& status) const {
  if (status.ok()) return status;
  const v1::Logging logging = SpecOf(replica).value_or(v1::ContainerSpec()).logging();
  std::vector<std::pair<std::string, std::string>> hidden;
  for (const auto& [key, value] : logging.options()) {
    if (!logging.secret_options().contains(key)) continue;
    // The value may appear verbatim, as Go quotes it, or without its line break if the message ends
    // with it.
    for (const std::string& form :
         {value, absl::StrReplaceAll(absl::Utf8SafeCEscape(value), {{"\\'", "'"}}),
          std::string(absl::StripAsciiWhitespace(value))}) {
      if (!form.empty()) hidden.emplace_back(form, "(hidden)");
    }
  }
  if (hidden.empty()) return status;
  return {status.code(), absl::StrReplaceAll(status.message(), hidden)};
}

absl::Status ContainerBuilder::RestoreFiles(const v1::LocalReplica& record) const {
  const v1::Replica& replica = record.replica();
  if (record.has_sandbox()) return absl::OkStatus();
  if (record.unstarted()) UC_RETURN_IF_ERROR(edits_.Deliver(replica));
  absl::StatusOr<v1::ContainerSpec> spec = SpecOf(replica);
  // The start goes ahead without the spec. If the container's files are gone, the engine will say
  // so.
  if (!spec.ok()) return absl::OkStatus();
  // A container that mounts the enclosing folder may have replaced a mounted path with a link.
  for (const v1::Mount& mount : spec->mounts()) {
    if (mount.local().subpath().empty()) continue;
    UC_ASSIGN_OR_RETURN(const docker::Engine::Volume volume, volumes_.Find(mount.source()));
    UC_RETURN_IF_ERROR(
        Annotate(edits_.EnsureSubpath(mount, volume.mountpoint()).status(), mount.local().path()));
  }
  return PlaceFiles(folders_, files_, replica.name(), *spec);
}

absl::Status ContainerBuilder::RemoveReplicaFiles(const std::string& replica) const {
  return RemoveFiles(folders_, replica);
}

absl::Status ContainerBuilder::CheckVolumesAvailable(const v1::LocalReplica& record) const {
  for (const std::string& volume : record.volumes())
    UC_RETURN_IF_ERROR(volumes_.CheckAvailable(volume));
  return absl::OkStatus();
}

absl::StatusOr<docker::Engine::Volume> ContainerBuilder::EnsureVolume(
    const v1::LocalReplica& record, const v1::Mount& mount) const {
  const std::string& name = mount.source();
  const v1::VolumeOptions& options = mount.volume();
  if (auto found = volumes_.Find(name); !absl::IsNotFound(found.status())) return found;
  if (options.external()) {
    return absl::FailedPreconditionError("the external volume " + name + " is not on that machine");
  }
  if (absl::c_linear_search(record.volumes(), name)) {
    return absl::FailedPreconditionError("its volume " + name + " is no longer on that machine");
  }
  const v1::ProjectFiles seed = SeedOf(record.replica(), mount);
  if (mount.has_files() && !HasArchive(mount.files()) && !HasArchive(seed)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the volume ", name, " is not on that machine, and ", mount.files().path(),
                     " was too large to be sent"));
  }
  docker::VolumeConfig config = {
      .name = name,
      .driver = options.driver(),
      .options = {options.driver_opts().begin(), options.driver_opts().end()},
      .labels = {options.labels().begin(), options.labels().end()}};
  config.labels[kProjectLabel] = record.replica().project();
  return Annotate(volumes_.Ensure(config, seed, files_.open_blob()), "making the volume " + name);
}

v1::ProjectFiles ContainerBuilder::SeedOf(const v1::Replica& replica,
                                          const v1::Mount& mount) const {
  if (mount.local().subpath().empty() && !mount.local().nested()) return mount.files();
  // The files of the whole volume are with the service that mounts all of it.
  return mirror_.Read([&](const store::ClusterView& view) {
    for (const store::ShippedFiles& version :
         store::FilesShippedInto(view, replica.project(), mount.source(), replica.revision() + 1)) {
      if (version.scope().empty() && version.part.empty()) return *version.files;
    }
    return v1::ProjectFiles();
  });
}

}  // namespace uc::replicas
