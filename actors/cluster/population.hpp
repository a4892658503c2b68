#pragma once

namespace parasol {

/// The clients that workers train for, in turn.
struct Population {
  /// 0 if each worker has data of its own.
  int clients = 0;
};

}  // namespace parasol
