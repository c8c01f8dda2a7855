// The backup file of a cluster's state, which the daemon's backups share with the SDK.
#pragma once

#include "proto/restic/backup_file.h"
