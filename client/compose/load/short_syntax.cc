#include "client/compose/load/short_syntax.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/compose/load/files.h"
#include "client/compose/text/scalars.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

// Empties the node and gives it another kind. Returns the node's former value.
Node ResetTo(Node& node, Kind kind) {
  Node before = node;
  before.tag = Node::Tag::kNone;
  node.kind = kind;
  node.text.clear();
  node.items.clear();
  node.entries.clear();
  return before;
}

void AddItem(Node& list, std::string text) {
  list.items.push_back(list.Derive(Kind::kScalar, std::move(text)));
}

void WrapInMap(Node& node, const std::string& key) {
  if (node.kind != Kind::kScalar) return;
  Node value = ResetTo(node, Kind::kMap);
  node.entries[key] = std::move(value);
}

void ListToMap(Node& node, const Field& field, bool has_values) {
  if (node.kind != Kind::kList) return;
  for (Node& item : ResetTo(node, Kind::kMap).items) {
    if (item.kind != Kind::kScalar) {
      Field(item, field.name(), field.diagnostics())
          .Expected(has_values ? "NAME=value (in quotes, if it holds `: `)" : "a name");
      continue;
    }
    const size_t equals = has_values ? item.text.find('=') : std::string::npos;
    const std::string name = item.text.substr(0, equals);
    item.kind = equals == std::string::npos ? Kind::kNull : Kind::kScalar;
    item.text.erase(0, equals == std::string::npos ? equals : equals + 1);
    item.plain = false;
    node.entries[name] = std::move(item);
  }
}

// Removes the brackets around an IPv6 address.
std::string WithoutBrackets(absl::string_view address) {
  return std::string(absl::StripSuffix(absl::StripPrefix(address, "["), "]"));
}

void AddHost(Node& list, const Node& origin, const std::string& host,
             const std::string& addresses) {
  for (const absl::string_view address : absl::StrSplit(addresses, ',')) {
    list.items.push_back(origin.Derive(Kind::kScalar, host + "=" + WithoutBrackets(address)));
  }
}

bool IsRemote(const std::string& text) {
  static const LazyRE2 kRemote = {R"(^([\w+.-]+://|git@|github\.com/|service:|target:))"};
  return RE2::PartialMatch(text, *kRemote);
}

void ApplyMountOption(const std::string& option, Node& mount, const Field& field) {
  static const LazyRE2 kPropagation = {"r?(private|shared|slave)"};
  if (option == "ro" || option == "rw") {
    mount.Set("read_only", option == "ro" ? "true" : "false");
  } else if (option == "nocopy") {
    mount.Default("volume", Kind::kMap).Set("nocopy", "true");
  } else if (option == "z" || option == "Z") {
    mount.Default("bind", Kind::kMap).Set("selinux", option);
  } else if (RE2::FullMatch(option, *kPropagation)) {
    mount.Default("bind", Kind::kMap).Set("propagation", option);
  } else if (option != "cached" && option != "delegated" && option != "consistent") {
    field.Warn("as in Docker Compose, the unknown option ", QuoteInput(option), " is ignored");
  }
}

bool IsWindowsPath(const std::string& text) {
  static const LazyRE2 kStart = {R"(^([A-Za-z]:[\\/]|\\\\))"};
  return RE2::PartialMatch(text, *kStart);
}

// Expands [SOURCE:]TARGET[:OPTIONS].
void SplitMount(Node& node, const Field& field) {
  std::vector<std::string> parts = absl::StrSplit(node.text, ':');
  if (IsWindowsPath(node.text) && parts.size() > 2 && parts[2].starts_with('/')) {
    parts[1] = parts[0] + ":" + parts[1];
    parts.erase(parts.begin());
  }
  if (parts.size() > 3 || std::ranges::count(parts, "") > 0) {
    return field.Error("expected [SOURCE:]TARGET[:OPTIONS], not ", QuoteInput(node.text));
  }
  const bool has_source = parts.size() > 1;
  const bool is_path =
      has_source && (parts[0].find_first_of("./~") == 0 || IsWindowsPath(parts[0]));
  // Compose gives a target of one or two characters no options.
  const bool has_options = node.text.size() > 2;
  node.Set("type", is_path ? "bind" : "volume");
  node.Set("target", parts[has_source ? 1 : 0]);
  if (has_source) node.Set("source", parts[0]).path_base = node.path_base;
  if (has_options) node.Default(is_path ? "bind" : "volume", Kind::kMap);
  if (parts.size() < 3) return;
  for (const std::string& option : SplitList(parts[2])) ApplyMountOption(option, node, field);
}

}  // namespace

void ExpandOneToList(Node& node, const Field& /*field*/) {
  if (node.kind != Kind::kScalar) return;
  Node item = ResetTo(node, Kind::kList);
  node.items.push_back(std::move(item));
}

void ExpandPairs(Node& node, const Field& field) {
  if (node.kind == Kind::kScalar) field.Expected("a mapping, or a list of NAME=value");
  ListToMap(node, field, true);
}

void ExpandNames(Node& node, const Field& field) {
  if (node.kind == Kind::kScalar) field.Expected("a list of names, or a mapping");
  ListToMap(node, field, false);
}

void ExpandDependencies(Node& node, const Field& field) {
  const bool is_list = node.kind == Kind::kList;
  ExpandNames(node, field);
  if (!is_list) return;
  for (auto& [name, dependency] : node.entries) {
    dependency.Set("condition", "service_started");
    dependency.Set("required", "true");
  }
}

void ExpandBuild(Node& node, const Field& /*field*/) { WrapInMap(node, "context"); }
void ExpandExtends(Node& node, const Field& /*field*/) { WrapInMap(node, "service"); }
void ExpandGrant(Node& node, const Field& /*field*/) { WrapInMap(node, "source"); }
void ExpandPathItem(Node& node, const Field& /*field*/) { WrapInMap(node, "path"); }

void ExpandCommand(Node& node, const Field& field) {
  if (node.kind != Kind::kScalar) return;
  const std::optional<CommandWords> command = SplitCommand(node.text);
  if (!command) return field.Error("a quote is never closed, or a backslash ends the text");
  if (command->truncated) {
    field.Warn("no shell runs this, so as in Docker Compose it ends at the first unquoted ",
               "; & | < or >. To run all of it, write sh -c '...'");
  }
  if (absl::StrContains(node.text, kNoBreakSpace)) {
    field.Warn("holds a no-break space, which does not separate words");
  }
  ResetTo(node, Kind::kList);
  for (const std::string& word : command->words) AddItem(node, word);
}

void ExpandHealthTest(Node& node, const Field& field) {
  if (node.kind != Kind::kScalar) return;
  ExpandOneToList(node, field);
  node.items.insert(node.items.begin(), node.Derive(Kind::kScalar, "CMD-SHELL"));
}

void ExpandShellCommand(Node& node, const Field& field) {
  if (node.kind != Kind::kScalar) return;
  ExpandOneToList(node, field);
  node.items.insert(node.items.begin(),
                    {node.Derive(Kind::kScalar, "sh"), node.Derive(Kind::kScalar, "-ec")});
}

void ExpandSchedule(Node& node, const Field& /*field*/) { WrapInMap(node, "cron"); }
void ExpandRetention(Node& node, const Field& /*field*/) { WrapInMap(node, "daily"); }
void ExpandEnabled(Node& node, const Field& /*field*/) { WrapInMap(node, "enabled"); }

void ExpandHosts(Node& node, const Field& field) {
  if (node.kind == Kind::kScalar) return;
  Node before = ResetTo(node, Kind::kList);
  const auto refuse = [&](const Node& value) {
    Field(value, field.name(), field.diagnostics()).Error("expected a host and its address");
  };
  for (auto& [host, addresses] : before.entries) {
    ExpandOneToList(addresses, field);
    if (addresses.kind != Kind::kList && addresses.tag != Node::Tag::kReset) refuse(addresses);
    for (const Node& address : addresses.items) AddHost(node, address, host, address.text);
  }
  for (const Node& item : before.items) {
    const size_t at = item.text.find(absl::StrContains(item.text, '=') ? '=' : ':');
    if (at == std::string::npos || at == 0) {
      refuse(item);
    } else {
      AddHost(node, item, item.text.substr(0, at), item.text.substr(at + 1));
    }
  }
}

void ExpandSshKeys(Node& node, const Field& field) {
  ExpandPairs(node, field);
  if (node.kind != Kind::kMap) return;
  for (auto& [id, path] : ResetTo(node, Kind::kList).entries) {
    MakeAbsolute(path, *node.context);
    AddItem(node, path.text.empty() ? id : id + "=" + path.text);
  }
}

void ExpandGpus(Node& node, const Field& /*field*/) {
  if (node.text != "all") return;
  ResetTo(node, Kind::kList);
  node.items.push_back(node.Derive(Kind::kMap));
}

void ExpandCount(Node& node, const Field& /*field*/) {
  if (absl::EqualsIgnoreCase(node.text, "all")) node.text = "-1";
}

// Expands SOURCE[:TARGET[:PERMISSIONS]].
void ExpandDevice(Node& node, const Field& field) {
  if (node.kind != Kind::kScalar) return;
  std::vector<std::string> parts = absl::StrSplit(node.text, ':');
  if (parts.size() > 3) {
    return field.Error("expected SOURCE[:TARGET[:PERMISSIONS]], not ", QuoteInput(node.text));
  }
  parts.resize(3);
  node.Set("source", parts[0]);
  node.Set("target", parts[1].empty() ? parts[0] : parts[1]);
  node.Set("permissions", parts[2].empty() ? "rwm" : parts[2]);
}

// Expands [[HOST_IP:]PUBLISHED:]TARGET[/PROTOCOL].
void ExpandPort(Node& node, const Field& field) {
  if (node.kind != Kind::kScalar) return;
  std::string rest = node.text;
  const auto take_after_last = [&rest](char separator, bool or_all) {
    const size_t at = rest.rfind(separator);
    if (at == std::string::npos) return or_all ? std::exchange(rest, "") : "";
    std::string tail = rest.substr(at + 1);
    rest.resize(at);
    return tail;
  };
  const std::string protocol = absl::AsciiStrToLower(take_after_last('/', false));
  if (!protocol.empty() && protocol != "tcp" && protocol != "udp" && protocol != "sctp") {
    return field.Error("the protocol is tcp or udp, not ", QuoteInput(protocol),
                       "; HTTP(S) goes in x-ports");
  }
  const std::string inside = take_after_last(':', true);
  const std::string outside = take_after_last(':', true);
  const std::optional<PortRange> targets = ParsePortRange(inside);
  const std::optional<PortRange> published = outside.empty() ? targets : ParsePortRange(outside);
  if (!targets || !published) {
    return field.Error(QuoteInput(targets ? outside : inside),
                       " is not a port from 1 to 65535, or a range of them",
                       inside.ends_with("@host") ? "; @host goes in x-ports" : "");
  }
  if (targets->count > 1 && targets->count != published->count) {
    return field.Error("the two ranges differ in length");
  }
  ResetTo(node, Kind::kList);
  for (int i = 0; i < targets->count; ++i) {
    Node& port = node.items.emplace_back(node.Derive(Kind::kMap));
    port.Set("target", absl::StrCat(targets->first + i));
    if (!outside.empty()) {
      port.Set("published",
               published->count > targets->count ? outside : absl::StrCat(published->first + i));
    }
    if (!protocol.empty()) port.Set("protocol", protocol);
    if (!rest.empty()) port.Set("host_ip", WithoutBrackets(rest));
  }
  // Docker Compose sorts the ports as text.
  std::ranges::sort(node.items, {}, [](const Node& port) { return port.At("target").text; });
}

void ExpandMount(Node& node, const Field& field) {
  if (node.kind == Kind::kScalar) SplitMount(node, field);
  Node* source = node.Find("source");
  if (source != nullptr && node.At("type").text == "bind" && !IsWindowsPath(source->text)) {
    MakeAbsolute(*source, *node.context);
  }
  if (Node* target = node.Find("target"); target != nullptr && !target->text.empty()) {
    target->text = std::filesystem::path(target->text).lexically_normal();
    if (target->text.size() > 1 && target->text.ends_with('/')) target->text.pop_back();
  }
}

void ExpandTmpfsMode(Node& node, const Field& field) {
  if (node.kind != Kind::kScalar) return;
  if (const std::optional<int64_t> mode = ParseFileMode(node.text, node.plain)) {
    if (node.plain && !node.text.starts_with('0')) field.Warn(kDecimalMode);
    node.text = absl::StrCat(*mode);
    node.plain = false;
  }
}

void ExpandExternal(Node& node, const Field& field) {
  Node* external = node.Find("external");
  if (external == nullptr || external->kind != Kind::kMap) return;
  if (external->Has("name") && node.Has("name") &&
      external->At("name").text != node.At("name").text) {
    return field.At("external").Error("its `name` differs from the one beside it; keep that one");
  }
  if (external->Has("name")) node.entries["name"] = external->At("name");
  *external = external->Derive(Kind::kScalar, "true");
}

void ExpandBuildContext(Node& node, const Field& /*field*/) {
  if (!IsRemote(node.text)) MakeAbsolute(node, *node.context);
}

void ExpandCaddy(Node& node, const Field& /*field*/) {
  if (node.entries.size() == 1 && node.Has("config")) {
    node.text = ResetTo(node, Kind::kScalar).At("config").text + "\n";
  }
  if (IsCaddyPath(node.text)) MakeAbsolute(node, *node.context);
}

void RefuseRemoteFile(Node& node, const Field& field) {
  if (IsRemote(node.text)) field.Error("uc reads local files only; fetch it, and name the copy");
}

bool IsCaddyPath(const std::string& text) {
  return !text.empty() && text.find_first_of("{\n") == std::string::npos;
}

void MakeAbsolute(Node& path, const FileContext& context) {
  if (path.kind != Kind::kScalar || path.text.empty() || path.text.starts_with('/')) return;
  const std::string home = ValueOf(context.variables, "HOME");
  const bool at_home = path.text.starts_with('~') && home.starts_with('/');
  path.path_base = at_home ? Node::PathBase::kHome : Node::PathBase::kProject;
  path.text = at_home ? ResolvePath(home, "./" + path.text.substr(1))
                      : ResolvePath(context.folder, path.text);
}

}  // namespace uc::compose
