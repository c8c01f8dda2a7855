#include "tools/uc/output/log_view.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/utf8.h"
#include "proto/convert.h"
#include "tools/uc/output/json.h"

namespace uc::cli {
namespace {

// The terminal's own colours, except red, black and white.
constexpr std::array<uint8_t, 10> kReplicaColors = {36, 33, 32, 35, 34, 96, 93, 92, 95, 94};

// Keeps a log line's tabs and colours, and escapes every other control character.
std::string ForTerminal(absl::string_view text, bool color) {
  absl::ConsumeSuffix(&text, "\r");
  std::string shown;
  bool painted = false;
  for (size_t at = 0; (at = text.find_first_of("\t\x1b")) != absl::string_view::npos;) {
    shown += Printable(text.substr(0, at));
    text.remove_prefix(at);
    const size_t end = text.find_first_not_of("0123456789;", 2);
    const bool paints = text.substr(0, 2) == "\x1b[" && end < text.size() && text[end] == 'm';
    const absl::string_view code = text.substr(0, paints ? end + 1 : 1);
    painted = painted || (paints && color);
    shown += code == "\t" || (paints && color) ? std::string(code) : Printable(code);
    text.remove_prefix(code.size());
  }
  return absl::StrCat(shown, Printable(text), painted ? "\x1b[0m" : "");
}

// A machine's access log has the lines of all services.
std::string SourceOf(const v1::LogLine& line) {
  return line.has_access() ? absl::StrCat(line.replica(), "/", line.project(), "/", line.service())
                           : line.replica();
}

std::string LogLineJson(const v1::LogLine& line) {
  Json json = {{"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E9SZ", FromProto(line.time()),
                                         absl::UTCTimeZone())},
               {"project", line.project()},
               {"service", line.service()},
               {"slot", line.slot()},
               {"role", EnumWord(line.role())},
               {"revision", line.revision()},
               {"replica", line.replica()},
               {"machine", line.machine()},
               {"stream", line.error() ? "stderr" : "stdout"},
               {"line", line.text()},
               {"base64", IsValidUtf8(line.text()) ? "" : absl::Base64Escape(line.text())},
               {"partial", line.partial()}};
  if (line.has_access()) {
    const v1::AccessEntry& entry = line.access();
    json["request"] = {{"status", entry.status()},   {"method", entry.method()},
                       {"url", entry.url()},         {"milliseconds", entry.milliseconds()},
                       {"visitor", entry.visitor()}, {"replica_address", entry.replica_address()}};
  }
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string LogView::Label(const v1::LogLine& line) const {
  if (line.has_access()) {
    return Printable(
        absl::StrCat(line.machine(), " ", line.service().empty() ? "-" : line.service(),
                     options_.with_project && !line.project().empty() ? "." + line.project() : ""));
  }
  std::string container = absl::StrCat(line.slot());
  if (line.role() == v1::Replica::ROLE_HOOK) container = "hook";
  if (line.role() == v1::Replica::ROLE_ONE_OFF) container = "run";
  return Printable(absl::StrCat(line.machine(), " ", line.service(),
                                options_.with_project ? "." + line.project() : "", "/", container,
                                " r", line.revision()));
}

void LogView::Expect(const v1::LogLine& origin) {
  const auto color = static_cast<Color>(kReplicaColors[colors_.size() % kReplicaColors.size()]);
  if (!colors_.try_emplace(SourceOf(origin), color).second) return;
  label_width_ = std::max(label_width_, Width(Label(origin)));
  padded_labels_.clear();
}

std::string LogView::Prefix(const v1::LogLine& line, const Style& style) {
  // Formatting a time and a label costs more than all else that is done for a line.
  if (line.time().seconds() != second_) {
    second_ = line.time().seconds();
    second_text_ = absl::FormatTime(options_.utc ? "%Y-%m-%dT%H:%M:%S." : "%Y-%m-%d %H:%M:%S.",
                                    absl::FromUnixSeconds(*second_), zone_);
  }
  Expect(line);
  std::string& label = padded_labels_[SourceOf(line)];
  if (label.empty()) label = PadRight(Label(line), label_width_) + " |";
  const std::string time =
      absl::StrCat(second_text_, absl::Dec(line.time().nanos() / 1'000'000, absl::kZeroPad3),
                   options_.utc ? "Z" : "");
  return absl::StrCat(style.Paint(Color::kDim, time), " ",
                      style.Paint(colors_[SourceOf(line)], label), " ");
}

void LogView::Print(const v1::LogLine& line) {
  if (options_.json) {
    console_.out << LogLineJson(line);
    return;
  }
  if (unfinished_ != line.replica() || error_ != line.error()) EndLine();
  // Both streams may lead to one terminal or file, so the lines must stay in order.
  if (line.error() && !error_) console_.out.flush();
  error_ = line.error();
  const Style& style = error_ ? options_.err : options_.out;
  const bool terminal = error_ ? console_.err_is_terminal : console_.out_is_terminal;
  (error_ ? console_.err : console_.out) << absl::StrCat(
      unfinished_.empty() ? Prefix(line, style) : "",
      terminal ? ForTerminal(line.text(), style.color) : line.text(), line.partial() ? "" : "\n");
  unfinished_ = line.partial() ? line.replica() : "";
}

void LogView::EndLine() {
  if (!unfinished_.empty()) (error_ ? console_.err : console_.out) << "\n";
  unfinished_.clear();
}

}  // namespace uc::cli
