// `uc image ls`, or `uc images`, lists the images that the machines hold.
#include "base/bytes.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct ImageLsFlags {
  std::string name;
  Words machines;
};

// One image, with all the machines that hold it.
struct ListedImage {
  v1::ListImagesResponse::Entry info;
  std::set<std::string> tags;
  std::set<std::string> digests;
  Words machines;
  Words used_on;

  // Falls back to the digests, because a copy from another machine may have no tag.
  Words Names() const {
    const std::set<std::string>& names = tags.empty() ? digests : tags;
    return {names.begin(), names.end()};
  }
};

std::vector<ListedImage> GroupImages(const std::vector<v1::MachineReply>& replies,
                                     const std::string& name) {
  std::map<std::string, ListedImage> by_id;
  for (const v1::MachineReply& reply : replies) {
    for (const auto& entry : reply.payload().list_images().images()) {
      ListedImage& image = by_id[entry.id()];
      image.info = entry;
      for (const std::string& tag : entry.tags()) {
        if (!absl::StartsWith(tag, kCopiesRepository)) image.tags.insert(tag);
      }
      for (const std::string& digest : entry.repo_digests()) {
        if (!absl::StartsWith(digest, kCopiesRepository)) image.digests.insert(digest);
      }
      image.machines.push_back(reply.machine());
      if (entry.in_use()) image.used_on.push_back(reply.machine());
    }
  }
  const auto wanted = [&](const std::string& one) {
    return one == name || absl::StartsWith(one, name + ":") || absl::StartsWith(one, name + "@");
  };
  std::vector<ListedImage> images;
  for (const auto& [id, image] : by_id) {
    const Words names = image.Names();
    if (name.empty() || std::ranges::any_of(names, wanted)) images.push_back(image);
  }
  std::ranges::stable_sort(images, [](const ListedImage& a, const ListedImage& b) {
    return a.info.created().seconds() > b.info.created().seconds();
  });
  return images;
}

absl::StatusOr<ExitCode> RunImageLs(Session& session, const ImageLsFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::Query query;
  query.mutable_list_images();
  UC_ASSIGN_OR_RETURN(const auto replies,
                      client->Ask(flags.machines, query, session.cancellation()));
  Json list = Json::array();
  Table rows = {{"IMAGE", "ID", "PLATFORM", "CREATED", "SIZE", "MACHINES", "IN USE ON"}};
  for (const ListedImage& image : GroupImages(replies, flags.name)) {
    const auto& info = image.info;
    rows.push_back({absl::StrJoin(image.Names(), ", "), CopyTag(info.id()).substr(0, 12),
                    info.platform(), FormatAge(info.created(), absl::Now()),
                    FormatBytes(info.bytes()), absl::StrJoin(image.machines, ", "),
                    absl::StrJoin(image.used_on, ", ")});
    list.push_back({{"id", info.id()},
                    {"tags", image.tags},
                    {"repo_digests", image.digests},
                    {"platform", info.platform()},
                    {"created", FormatUtc(info.created())},
                    {"bytes", info.bytes()},
                    {"machines", image.machines},
                    {"in_use_on", image.used_on}});
  }
  session.PrintTable(list, rows);
  bool answered = false;
  for (const v1::MachineReply& reply : replies) {
    answered = answered || reply.has_payload();
    if (!reply.has_payload()) session.Warn(reply.machine() + ": " + reply.status().message());
  }
  return answered ? kDone : kFailed;
}

void DeclareImageList(Syntax parent, const std::string& name) {
  auto [command, flags] = parent.Command(name, "List the images on the machines", RunImageLs);
  command.Examples({"uc image ls", "uc images shop/web -m m1"});
  command.Name("NAME", "", flags.name, "Only those of this name, or name and tag");
  command.MachineFilter(flags.machines);
  command.Format();
}

}  // namespace

void DeclareImages(Syntax parent) { DeclareImageList(parent, "images"); }

void DeclareImageLs(Syntax parent) { DeclareImageList(parent, "ls"); }

}  // namespace uc::cli
