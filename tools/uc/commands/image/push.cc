// `uc image push` sends an image of the local Docker engine to the machines.
#include "resolver/image_reference.h"
#include "resolver/platforms.h"
#include "tools/uc/commands/image/builds.h"
#include "tools/uc/commands/image/distribute.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct ImagePushFlags {
  std::string image;
  std::string platform;
  Words machines;
};

absl::StatusOr<ExitCode> RunImagePush(Session& session, const ImagePushFlags& flags) {
  UC_ASSIGN_OR_RETURN(ImageReference name, ImageReference::Parse(flags.image));
  if (!name.digest.empty()) {
    return absl::InvalidArgumentError("an image is pushed by its name and tag, without a digest");
  }
  if (name.tag.empty()) name.tag = "latest";
  UC_ASSIGN_OR_RETURN(const OwnImage image,
                      DockerOf(session).Find(name.ToString(), flags.platform));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto known,
                      Projects(*client).MachinePlatforms(flags.machines, session.cancellation()));
  std::set<std::string> platforms;
  for (const auto& [machine, platform] : known) platforms.insert(platform);
  if (!AnyPlatformMatches(platforms, image.platform)) {
    return absl::FailedPreconditionError(absl::StrCat(image.name, " is for ", image.platform,
                                                      ", and the machines are ",
                                                      absl::StrJoin(platforms, ", ")));
  }
  UC_ASSIGN_OR_RETURN(Json push,
                      PushAndDistribute(session, {.image = image}, image, flags.machines));
  session.PrintJson(ImageJson(image, std::move(push)));
  return kDone;
}

}  // namespace

void DeclareImagePush(Syntax parent) {
  auto [command, flags] =
      parent.Command("push", "Send an image of your Docker to the machines", RunImagePush);
  command.Examples({"uc image push shop/web:2"});
  command.Text("IMAGE", "", flags.image, "NAME[:TAG]").Required();
  command.Name("--platform", "OS/ARCH", flags.platform, "Which, of an image that has several");
  command.MachineFilter(flags.machines);
  command.Format();
}

}  // namespace uc::cli
