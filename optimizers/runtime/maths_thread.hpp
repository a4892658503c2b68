#pragma once

namespace parasol {

/// While one exists, libtorch stays on the calling thread, since a product's bits depend on how
/// many threads share it, and denormals are flushed, into which Adam's moments decay for inactive
/// units. Other threads notice nothing, and this one is afterwards as it was.
class MathsScope {
 public:
  MathsScope();
  MathsScope(const MathsScope&) = delete;
  MathsScope& operator=(const MathsScope&) = delete;
  ~MathsScope();

  /// Whether the calling thread is inside one.
  static bool active();

 private:
  bool outermost_;
  int openmp_threads_ = 0;
  int mkl_threads_ = 0;
  bool flushed_denormals_ = false;
};

/// The same for the rest of a thread's life, unless it is inside a scope already. Parasol's own
/// threads call this before they touch a tensor; repeating it is free.
void prepare_maths_thread();

}  // namespace parasol
