#include "tools/uc/commands/image/builds.h"

#include <functional>
#include <memory>

#include "absl/strings/str_replace.h"
#include "base/bytes.h"
#include "tools/uc/output/status_line.h"

namespace uc::cli {
namespace {

// Shows the progress of a push as one line on stderr. The line is redrawn in place until Clear
// erases it.
class ProgressBar {
 public:
  explicit ProgressBar(const Console& console) : console_(console) {}

  void Draw(const PushProgress& progress) {
    constexpr size_t kCells = 24;
    const bool full = progress.sent_bytes >= progress.total_bytes;
    if (!full && absl::Now() - drawn_at_ < absl::Milliseconds(80)) return;
    drawn_at_ = absl::Now();
    const size_t filled = full ? kCells : kCells * progress.sent_bytes / progress.total_bytes;
    const std::string line =
        absl::StrCat("[", std::string(filled, '#'), std::string(kCells - filled, '-'), "] ",
                     FormatBytes(progress.sent_bytes), " of ", FormatBytes(progress.total_bytes),
                     full ? ", loading" : "");
    console_.err << "\r" << Truncate(line, std::max<size_t>(console_.screen_size().columns, 1) - 1)
                 << "\x1b[K" << std::flush;
  }

  void Clear() {
    if (drawn_at_ != absl::InfinitePast()) console_.err << "\r\x1b[K" << std::flush;
    drawn_at_ = absl::InfinitePast();
  }

 private:
  const Console& console_;
  absl::Time drawn_at_ = absl::InfinitePast();
};

// Shows builds on stderr. A folded build takes one line, with its service and then its time, and
// its output follows only if it fails. Otherwise Docker itself prints below a heading.
class BuildView {
 public:
  BuildView(Session& session, bool folded) : session_(session), folded_(folded) {}

  void Begin(const std::string& service, const std::string& name) {
    if (!folded_) {
      session_.Progress(absl::StrCat("Building ", service, " as ", name));
    } else if (session_.CanRedraw()) {
      status_.emplace(session_.console(), "Building " + service);
    } else {
      session_.err() << Heading(service) << std::flush;
    }
  }

  void End(const BuildReport& report) {
    if (!report.same_as.empty())
      return session_.Progress(
          absl::StrCat(report.service, " has the same build as ", report.same_as));
    if (!folded_) return;
    status_.reset();
    const bool failed = !report.status.ok() && !absl::IsCancelled(report.status);
    // A build redraws its progress with carriage returns.
    const std::string output =
        absl::StrReplaceAll(report.output, {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}});
    session_.err() << (session_.CanRedraw() ? Heading(report.service) : "")
                   << (report.status.ok() ? ""
                       : failed           ? "failed after "
                                          : "interrupted after ")
                   << FormatElapsed(report.took) << "\n"
                   << (failed ? PrintableLines(output, "  | ") : "") << std::flush;
  }

 private:
  static std::string Heading(const std::string& service) {
    return absl::StrCat("Building ", Printable(service), " ... ");
  }

  Session& session_;
  const bool folded_;
  std::optional<StatusLine> status_;
};

LocalDocker::Options DockerOptionsOf(const Console& console) {
  LocalDocker::Options options = {.output_fd = console.err_fd};
  if (!console.Variable("TMPDIR").empty()) options.spool_folder = console.Variable("TMPDIR");
  return options;
}

}  // namespace

void DeclareBuildFlags(Syntax command, DockerBuildFlags& flags) {
  command.List("--build-arg", "NAME[=VALUE]", flags.args,
               "For every build; NAME alone takes its value from here");
  command.Flag("--no-cache", flags.no_cache, "Build without Docker's cache");
  command.Flag("--show-builds", flags.show_output, "Show all that Docker prints while it builds");
}

LocalDocker DockerOf(const Session& session) {
  return {DockerOptionsOf(session.console()), session.cancellation()};
}

void UseDocker(Session& session, DeployOptions& options) {
  options.docker = DockerOptionsOf(session.console());
  const auto bar = std::make_shared<ProgressBar>(session.console());
  options.on_push = [&session, bar](const OwnImage& image, const PushProgress& progress) {
    if (progress.sent_bytes == 0) {
      session.Progress(absl::StrCat("Pushing ", image.name, ": ", progress.layers, " of ",
                                    Count(image.layers.size(), "layer"), ", ",
                                    FormatBytes(progress.total_bytes)));
    }
    if (session.CanRedraw()) bar->Draw(progress);
  };
  options.on_push_files = [&session, bar](const std::string& path, const PushProgress& progress) {
    if (progress.sent_bytes == 0)
      session.Progress(absl::StrCat("Pushing ", path, ": ", FormatBytes(progress.total_bytes)));
    if (session.CanRedraw()) bar->Draw(progress);
  };
  options.on_pushed = [bar] { bar->Clear(); };
}

absl::StatusOr<BuildOptions> OptionsOf(Session& session, const DockerBuildFlags& flags) {
  const auto view = std::make_shared<BuildView>(session, !flags.show_output);
  BuildOptions options = {
      .no_cache = flags.no_cache,
      .pull = flags.pull,
      .capture_output = !flags.show_output,
      .on_build = std::bind_front(&BuildView::Begin, view),
      .on_built = std::bind_front(&BuildView::End, view),
      .on_warning = [&session](const std::string& message) { session.Warn(message); }};
  const Environment& environment = session.console().environment;
  for (const std::string& argument : flags.args) {
    const std::string name = argument.substr(0, argument.find('='));
    if (name.empty()) return absl::InvalidArgumentError("--build-arg: the name is empty");
    if (name != argument) {
      options.args[name] = argument.substr(name.size() + 1);
    } else if (environment.contains(name)) {
      options.args[name] = environment.at(name);
    } else {
      session.Warn(absl::StrCat("--build-arg: ", QuoteInput(name), " is not set, and is left out"));
    }
  }
  return options;
}

}  // namespace uc::cli
