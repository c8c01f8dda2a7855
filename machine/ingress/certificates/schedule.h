// The policy that decides when a certificate is ordered. It keeps within Let's Encrypt's limits:
// five failed validations of a hostname in an hour, 1,152 in a row of which one is forgiven each
// day, and 300 orders of an account in three hours.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "machine/ingress/certificates/acme.h"
#include "uc/v1/ingress.pb.h"

namespace uc::certificates {

// The id of the CertificateRecord that stands for the ACME account, and that no hostname can have.
// Its `directory` is the one that was asked last, and its `generation` is that of the first attempt
// there. Its `hold_until` is when the budget of orders is whole again, and its `not_before` is the
// end of a pause that the authority has asked for, because of `problem`.
inline constexpr char kAccountRecord[] = "@account";

// The rows that one order's schedule depends on, and the settings in force.
struct OrderState {
  const v1::CertificateRecord& record;
  const v1::CertificateRecord& account;
  std::string directory;
  uint64_t generation = 0;
};

// Returns how long to wait after that many consecutive failures.
absl::Duration BackOff(uint32_t failures);

// Returns the time before which the authority must not be asked, even if the user says to retry.
absl::Time EarliestAttempt(const OrderState& state);

// Returns when to order next, if a certificate is needed from `needed_at`. `attempt_in_progress`
// says whether the machine named in the record may still be trying.
absl::Time NextAttempt(const OrderState& state, absl::Time needed_at, bool attempt_in_progress);

// Updates both records for an attempt that begins at `now`.
void RecordStart(const std::string& directory, uint64_t generation, absl::Time now,
                 v1::CertificateRecord& record, v1::CertificateRecord& account);

// Updates both records for an attempt that has ended at `now`.
void RecordOutcome(const OrderOutcome& outcome, const std::string& directory, absl::Time now,
                   v1::CertificateRecord& record, v1::CertificateRecord& account);

// Returns the time that a Retry-After header names, in seconds or as a date. Returns InfinitePast
// for any other text.
absl::Time ParseRetryAfter(absl::string_view value, absl::Time now);

}  // namespace uc::certificates
