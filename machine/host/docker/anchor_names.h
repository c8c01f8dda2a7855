// The label and the image that identify the anchor container; see volume_anchor.h.
#pragma once

namespace uc::docker {

inline constexpr char kAnchorLabel[] = "uc.anchor";
inline constexpr char kAnchorImage[] = "uc.internal/anchor:1";

}  // namespace uc::docker
