#include "tools/uc/output/plan_view.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "resolver/port_syntax.h"

namespace uc::cli {
namespace {

using v1::ReplicaChange;
using v1::ServiceChange;

std::string Mark(char sign, const Style& style) {
  const Color color = sign == '+' ? Color::kGreen : sign == '-' ? Color::kRed : Color::kYellow;
  return style.Paint(color, std::string(1, sign));
}

std::string Detail(char sign, absl::string_view text, const Style& style) {
  return absl::StrCat("    ", Mark(sign, style), " ", text, "\n");
}

std::string Parenthetical(absl::string_view text, const Style& style) {
  return text.empty() ? "" : "  " + style.Paint(Color::kDim, "(" + style.Show(text) + ")");
}

// Formats a value of several lines, such as a snippet, below the field's name. The lines that both
// sides begin or end with have no sign.
std::string FormatLongField(const v1::FieldChange& change, const Style& style) {
  const Words before = absl::StrSplit(change.before(), '\n', absl::SkipWhitespace());
  const Words after = absl::StrSplit(change.after(), '\n', absl::SkipWhitespace());
  const auto [old_begin, new_begin] = std::ranges::mismatch(before, after);
  const auto [old_end, new_end] = std::mismatch(before.rbegin(), std::reverse_iterator(old_begin),
                                                after.rbegin(), std::reverse_iterator(new_begin));
  std::string text = Detail(before.empty()  ? '+'
                            : after.empty() ? '-'
                                            : '~',
                            Printable(change.field()) + ":", style);
  const auto add = [&](char sign, auto line, auto end) {
    for (; line != end; ++line) text += "  " + Detail(sign, Printable(*line), style);
  };
  add(' ', before.begin(), old_begin);
  add('-', old_begin, old_end.base());
  add('+', new_begin, new_end.base());
  add(' ', old_end.base(), before.end());
  return text;
}

std::string FormatField(const v1::FieldChange& change, const Style& style) {
  if (absl::StrContains(change.before() + change.after(), '\n'))
    return FormatLongField(change, style);
  const std::string field = Printable(change.field()) + ": ";
  if (change.before().empty()) return Detail('+', field + style.Show(change.after()), style);
  if (change.after().empty()) return Detail('-', field + style.Show(change.before()), style);
  return Detail('~',
                absl::StrCat(field, style.Show(change.before()), " → ", style.Show(change.after())),
                style);
}

// Describes the run of a job or, if the change has no slot, of the service's hook.
std::string FormatRun(const std::string& service, const ReplicaChange& change, const Style& style) {
  return Detail(
      '>',
      absl::StrCat("run ", change.slot() == 0 ? "the pre-deploy hook of " : "", Printable(service),
                   " on ", Printable(change.machine()), Parenthetical(change.reason(), style)),
      style);
}

std::string FormatReplica(const std::string& service, const ReplicaChange& change,
                          const Style& style) {
  if (change.action() == ReplicaChange::ACTION_RUN) return FormatRun(service, change, style);
  char sign = '~';
  if (change.action() == ReplicaChange::ACTION_ADD) sign = '+';
  if (change.action() == ReplicaChange::ACTION_REMOVE) sign = '-';
  return Detail(
      sign,
      absl::StrCat(EnumWord(change.action()), " ", Printable(service), "/", change.slot(), " on ",
                   Printable(change.machine()),
                   change.stop_first() ? ", " + style.Paint(Color::kRed, "stopping it first") : "",
                   Parenthetical(change.reason(), style)),
      style);
}

bool IsUntouched(const ServiceChange& change) {
  return change.action() == ServiceChange::ACTION_UNCHANGED && change.replica_changes().empty();
}

// Returns the service's name after the sign of its change.
std::string MarkedName(const ServiceChange& change, const Style& style) {
  const char sign = change.action() == ServiceChange::ACTION_CREATE   ? '+'
                    : change.action() == ServiceChange::ACTION_REMOVE ? '-'
                                                                      : '~';
  return absl::StrCat(Mark(sign, style), " ",
                      style.Paint(Color::kBold, Printable(change.service())));
}

std::string FormatHeading(const ServiceChange& change, const Style& style) {
  if (change.action() == ServiceChange::ACTION_REMOVE) return MarkedName(change, style) + "\n";
  std::string scale = Count(change.replicas(), "replica");
  if (change.mode() == v1::ServiceSpec::MODE_GLOBAL) scale = "one replica on each machine";
  if (change.mode() == v1::ServiceSpec::MODE_JOB) scale = "job";
  if (change.has_triggers()) scale = "job, " + DescribeSchedules(change.triggers().schedules());
  return absl::StrCat(MarkedName(change, style), Parenthetical(scale, style), "\n");
}

std::string FormatService(const ServiceChange& change, const Style& style) {
  if (IsUntouched(change)) {
    return absl::StrCat("  ", Printable(change.service()), Parenthetical("unchanged", style), "\n");
  }
  std::string text = FormatHeading(change, style);
  if (change.action() == ServiceChange::ACTION_CREATE) {
    text += Detail('+', "image: " + style.Show(change.image()), style);
    for (const v1::PortSpec& port : change.ports()) {
      text += Detail('+', "port: " + Printable(FormatPort(port)), style);
    }
  } else if (change.action() != ServiceChange::ACTION_REMOVE &&
             std::ranges::count(change.fields(), "image", &v1::FieldChange::field) == 0) {
    text += Detail(' ', "image: " + style.Show(change.image()), style);
  }
  for (const v1::FieldChange& field : change.fields()) text += FormatField(field, style);
  for (const ReplicaChange& replica : change.replica_changes()) {
    text += FormatReplica(change.service(), replica, style);
  }
  return text;
}

// Counts the jobs, which an undo cannot take back, and the replicas that are down for a while.
std::string FormatExceptions(const v1::Plan& plan) {
  size_t runs = 0;
  size_t stops = 0;
  for (const ServiceChange& service : plan.services()) {
    for (const ReplicaChange& change : service.replica_changes()) {
      runs += change.action() == ReplicaChange::ACTION_RUN ? 1 : 0;
      stops += change.stop_first() ? 1 : 0;
    }
  }
  return absl::StrCat(runs == 0 ? "" : "; " + Count(runs, "job") + " to run",
                      stops == 0 ? "" : "; " + Count(stops, "replica") + " to stop first");
}

std::string FormatTotals(const v1::Plan& plan) {
  if (plan.steps().empty()) return "Nothing to do.\n";
  std::map<ServiceChange::Action, int> counts;
  for (const ServiceChange& change : plan.services()) {
    const bool repaired =
        change.action() == ServiceChange::ACTION_UNCHANGED && !IsUntouched(change);
    ++counts[repaired ? ServiceChange::ACTION_UPDATE : change.action()];
  }
  std::vector<std::string> parts;
  for (const auto& [action, words] : {std::pair(ServiceChange::ACTION_CREATE, " to create"),
                                      std::pair(ServiceChange::ACTION_UPDATE, " to update"),
                                      std::pair(ServiceChange::ACTION_REMOVE, " to remove"),
                                      std::pair(ServiceChange::ACTION_UNCHANGED, " unchanged")}) {
    if (counts[action] > 0) parts.push_back(absl::StrCat(counts[action], words));
  }
  return absl::StrCat("Revision ", plan.revision(),
                      plan.reverts_to() == 0 ? "" : absl::StrCat(", back to ", plan.reverts_to()),
                      ": ", absl::StrJoin(parts, ", "), FormatExceptions(plan), ".\n");
}

}  // namespace

std::string FormatPlan(const v1::Plan& plan, const std::string& cluster, const Style& style) {
  std::string text = absl::StrCat("Plan for ", style.Paint(Color::kBold, Printable(plan.project())),
                                  " on ", Printable(cluster), "\n\n");
  for (const ServiceChange& change : plan.services()) text += FormatService(change, style);
  if (!plan.notices().empty()) text += "\n";
  for (const v1::Notice& notice : plan.notices()) text += FormatNotice(notice, style);
  return absl::StrCat(text, "\n", FormatTotals(plan));
}

std::string FormatFields(const ServiceChange& change, const Style& style) {
  std::string text = MarkedName(change, style) + "\n";
  for (const v1::FieldChange& field : change.fields()) text += FormatField(field, style);
  return text;
}

std::string FormatSuccess(const v1::Plan& plan, const v1::Outcome& outcome, const Style& style) {
  if (outcome.result() == v1::Outcome::RESULT_UNCHANGED) return "Nothing to do.\n";
  std::string text = absl::StrCat(style.Paint(Color::kGreen, "Committed"), " revision ",
                                  outcome.revision(), " of ", Printable(plan.project()), ".\n");
  std::vector<std::pair<std::string, std::string>> urls;
  size_t width = 0;
  for (const ServiceChange& change : plan.services()) {
    if (change.action() == ServiceChange::ACTION_REMOVE) continue;
    for (const v1::PortSpec& port : change.ports()) {
      if (!IsHttp(port)) continue;
      urls.emplace_back(Printable(change.service()), Printable(UrlOf(port)));
      width = std::max(width, Width(urls.back().first));
    }
  }
  for (const auto& [service, url] : urls) {
    absl::StrAppend(&text, "  ", PadRight(service, width + 2), url, "\n");
  }
  return text;
}

std::string FormatFailure(const v1::Outcome& outcome, const Style& style) {
  const bool undone = outcome.result() == v1::Outcome::RESULT_ROLLED_BACK;
  const std::string standing = !outcome.standing().empty() ? outcome.standing()
                               : undone                    ? "Rolled back."
                                                           : "Paused.";
  return absl::StrCat(
      style.Paint(Color::kRed, "Error:"), " ",
      PrintableLines(outcome.failure().empty() ? "the rollout did not finish" : outcome.failure()),
      PrintableLines(outcome.output(), "  | "), PrintableLines(standing),
      PrintableLines(outcome.next()));
}

}  // namespace uc::cli
