#include "tools/uc/commands/machine/drain_view.h"

#include "client/upkeep.h"

namespace uc::cli {
namespace {

std::string SubjectOf(const v1::DrainReport::Entry& entry) {
  if (entry.service().empty()) return "the volume " + absl::StrJoin(entry.volumes(), ", ");
  return absl::StrCat(entry.service(), "/", entry.slot(), " of ", entry.project());
}

}  // namespace

std::string FormatDrain(const v1::DrainReport& report, bool done, const Style& style) {
  std::string text;
  const auto list = [&](const auto& entries, const char* heading, Color color, const char* sign) {
    if (!entries.empty()) absl::StrAppend(&text, heading, " ", Printable(report.machine()), ":\n");
    for (const v1::DrainReport::Entry& entry : entries) {
      absl::StrAppend(&text, "  ", style.Paint(color, sign), " ",
                      PrintableLines(absl::StrCat(SubjectOf(entry), ": ", entry.detail())));
    }
  };
  list(report.moved(), done ? "Moved off" : "To move off", Color::kYellow, "~");
  list(report.left(), done ? "Left on" : "To stay on", Color::kDim, "=");
  list(report.failed(), done ? "Not moved off" : "Cannot move off", Color::kRed, "!");
  if (text.empty()) text = Printable(report.machine()) + " runs no replica.\n";
  if (!report.volumes_left().empty()) {
    text += PrintableLines(absl::StrCat("Volumes that only ", report.machine(),
                                        " has: ", absl::StrJoin(report.volumes_left(), ", ")));
  }
  if (!report.down_on_shutdown().empty()) {
    text += PrintableLines(absl::StrCat("Shutting ", report.machine(), " down takes down: ",
                                        absl::StrJoin(report.down_on_shutdown(), ", ")));
  } else if (!report.left().empty()) {
    text += PrintableLines("Shutting " + report.machine() + " down takes no whole service down.");
  }
  for (const std::string& warning : report.warnings())
    absl::StrAppend(&text, style.Paint(Color::kYellow, "Warning:"), " ", PrintableLines(warning));
  return text;
}

absl::StatusOr<v1::DrainReport> DrainAndWatch(Session& session, const v1::DrainRequest& request) {
  const auto show = [&](const v1::DrainEvent& event) {
    if (event.has_progress()) session.Progress(event.progress());
  };
  return Upkeep(session.client()).Drain(request, show, session.cancellation());
}

}  // namespace uc::cli
