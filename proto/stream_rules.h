// The limits and rules on which the client and the daemon must agree for the calls of stream.proto.
#pragma once

#include <cstddef>
#include <cstdint>

#include "uc/v1/replica.pb.h"
#include "uc/v1/stream.pb.h"

namespace uc {

// The limit on one piece of a stream's input, and on all input that is sent but not acknowledged.
inline constexpr size_t kStreamWindowBytes = 1 << 20;
inline constexpr size_t kMaxLogLineBytes = 1 << 20;
inline constexpr uint32_t kMaxLogTail = 1'000'000;

// Returns whether a replica of this role occupies its slot. Hooks and one-off containers do not:
// they run beside the replica that does.
bool FillsSlot(v1::Replica::Role role);

bool Selects(const v1::ReplicaSelector& selector, const v1::Replica& replica);
// Returns whether the replica matches the request's revision and any of its selectors.
bool Selects(const v1::ReadLogsRequest& request, const v1::Replica& replica);

// Moves a position past a line, or a cursor past a batch, that has been received.
void Advance(v1::LogPosition& position, const v1::LogLine& line);
void Advance(v1::LogCursor& cursor, const v1::LogBatch& batch);

}  // namespace uc
