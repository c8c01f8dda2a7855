// How the container of volume_anchor.h is told from others.
#pragma once

namespace uc {

inline constexpr char kAnchorLabel[] = "uc.anchor";
inline constexpr char kAnchorImage[] = "uc.internal/anchor:1";

}  // namespace uc
