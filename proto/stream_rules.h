// What both ends of stream.proto must agree on.
#pragma once

#include <cstddef>
#include <cstdint>

#include "uc/v1/replica.pb.h"
#include "uc/v1/stream.pb.h"

namespace uc {

// The most of one piece of input, and of input that is under way.
inline constexpr size_t kStreamWindowBytes = 1 << 20;
inline constexpr size_t kMaxLogLineBytes = 1 << 20;
inline constexpr uint32_t kMaxLogTail = 1'000'000;

// Whether a replica of this role fills its slot, and does not run beside the one that does.
bool FillsSlot(v1::Replica::Role role);

bool Selects(const v1::ReplicaSelector& selector, const v1::Replica& replica);
// By its selectors and its revision.
bool Selects(const v1::ReadLogsRequest& request, const v1::Replica& replica);

// Moves past what has been received.
void Advance(v1::LogPosition& position, const v1::LogLine& line);
void Advance(v1::LogCursor& cursor, const v1::LogBatch& batch);

}  // namespace uc
