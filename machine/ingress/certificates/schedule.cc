#include "machine/ingress/certificates/schedule.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "machine/ingress/certificates/policy.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::certificates {
namespace {

constexpr absl::Duration kDay = absl::Hours(24);
// A wildcard's attempt can fail two validations, so one more attempt than this could pass five.
constexpr int kFailedValidationsPerHour = 4;
// From this many failures in a row, even a user who says to retry gets only one attempt a day.
constexpr uint32_t kManyFailures = 200;
// These allow 297 orders in any three hours.
constexpr int kOrderBurst = 100;
constexpr absl::Duration kOrderInterval = absl::Seconds(55);
// None of Let's Encrypt's limits takes longer to pass, so a later time is the server's mistake.
constexpr absl::Duration kLongestRetryAfter = absl::Hours(7 * 24);

// Returns whether the record's failures and limits come from the directory that is now in force.
bool IsSameAuthority(const OrderState& state) {
  return state.account.directory().empty() ||
         (state.account.directory() == state.directory &&
          state.record.generation() >= state.account.generation());
}

}  // namespace

absl::Duration BackOff(uint32_t failures) {
  if (failures <= 4) return absl::Seconds(15) * (1 << (2 * (std::max(failures, 1U) - 1)));
  if (failures <= 28) return absl::Hours(1);
  if (failures <= 52) return absl::Hours(6);
  return failures <= 82 ? kDay : 3 * kDay;
}

absl::Time EarliestAttempt(const OrderState& state) {
  absl::Time earliest = absl::UnixEpoch();
  if (IsSameAuthority(state)) earliest = FromProto(state.record.not_before());
  if (state.account.directory() != state.directory) return earliest;
  return std::max({earliest, FromProto(state.account.not_before()),
                   FromProto(state.account.hold_until()) - (kOrderBurst - 1) * kOrderInterval});
}

absl::Time NextAttempt(const OrderState& state, absl::Time needed_at, bool attempt_in_progress) {
  const v1::CertificateRecord& record = state.record;
  const bool held =
      record.obtainer().empty() ? record.generation() == state.generation : attempt_in_progress;
  const absl::Time due = std::max(needed_at, EarliestAttempt(state));
  return held ? std::max(due, FromProto(record.hold_until())) : due;
}

void RecordStart(const std::string& directory, uint64_t generation, absl::Time now,
                 v1::CertificateRecord& record, v1::CertificateRecord& account) {
  if (!IsSameAuthority({record, account, directory})) {
    record.clear_failures();
    record.clear_failed_at();
  }
  record.clear_not_before();
  record.set_generation(generation);
  if (account.directory() != directory) {
    account.Clear();
    account.set_directory(directory);
    account.set_generation(generation);
  }
  if (!IsLetsEncrypt(directory)) return;
  *account.mutable_hold_until() =
      ToProto(std::max(now, FromProto(account.hold_until())) + kOrderInterval);
}

void RecordOutcome(const OrderOutcome& outcome, const std::string& directory, absl::Time now,
                   v1::CertificateRecord& record, v1::CertificateRecord& account) {
  const bool obtained = outcome.certificate.ok();
  record.clear_obtainer();
  record.clear_token();
  record.clear_key_authorization();
  record.set_problem(ValidUtf8(outcome.certificate.status().message()));
  record.set_failures(obtained ? 0 : record.failures() + 1);
  // A success sets a delay too. Otherwise a certificate that is due at once would be ordered
  // endlessly.
  *record.mutable_hold_until() = ToProto(now + BackOff(obtained ? 2 : record.failures()));
  if (obtained) {
    record.set_chain(outcome.certificate->chain);
    record.set_key(outcome.certificate->key);
    record.set_directory(directory);
    return;
  }

  absl::Time not_before = std::min(outcome.retry_after, now + kLongestRetryAfter);
  if (outcome.authority_is_down && not_before > now && account.directory() == directory) {
    *account.mutable_not_before() = ToProto(not_before);
    account.set_problem(record.problem());
  }
  auto& failed_at = *record.mutable_failed_at();
  for (int i = 0; i < outcome.failed_validations; ++i) *failed_at.Add() = ToProto(now);
  if (failed_at.size() >= kFailedValidationsPerHour) {
    failed_at.DeleteSubrange(0, failed_at.size() - kFailedValidationsPerHour);
    not_before = std::max(not_before, FromProto(failed_at[0]) + absl::Hours(1));
  }
  if (outcome.failed_validations > 0 && record.failures() >= kManyFailures) {
    not_before = std::max(not_before, now + outcome.failed_validations * kDay);
  }
  if (not_before > now) *record.mutable_not_before() = ToProto(not_before);
}

absl::Time ParseRetryAfter(absl::string_view value, absl::Time now) {
  if (uint32_t seconds = 0; absl::SimpleAtoi(value, &seconds)) return now + absl::Seconds(seconds);
  absl::Time date;
  return absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", value, &date, nullptr) ? date
                                                                             : absl::InfinitePast();
}

}  // namespace uc::certificates
