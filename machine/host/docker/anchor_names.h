// The label and the image that identify the anchor container; see volume_anchor.h.
#pragma once

namespace uc {

inline constexpr char kAnchorLabel[] = "uc.anchor";
inline constexpr char kAnchorImage[] = "uc.internal/anchor:1";

}  // namespace uc
