// The header that a command's file includes: it brings in what nearly every command uses.
//
// A command's file holds a struct for its flags, a function that does its work, and a function that
// declares its syntax. commands/command_tree.cc calls the last of these. A command with one
// flag needs no struct, and takes the flag's value.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <ostream>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/cancellation.h"
#include "base/status.h"
#include "client/client.h"
#include "client/settings.h"
#include "proto/convert.h"
#include "resolver/quote.h"
#include "tools/uc/framework/command_info.h"
#include "tools/uc/framework/exit_code.h"
#include "tools/uc/framework/session.h"
#include "tools/uc/framework/syntax.h"
#include "tools/uc/output/console.h"
#include "tools/uc/output/json.h"
#include "tools/uc/output/table.h"
#include "tools/uc/output/text.h"
