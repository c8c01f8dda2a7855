// Diagnose, which the daemon's alerts share with the SDK.
#pragma once

#include "proto/diagnosis/diagnosis.h"
