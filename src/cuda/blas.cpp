#include "cuda/blas.h"

#include <cublas_v2.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

#include "base/check.h"
#include "base/environment.h"
#include "base/process.h"

namespace mantissa::cuda {
namespace {

// The header overloads these two names for C++, so their types are spelt out, and the casts check them.
using Gemm = decltype(static_cast<cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                                     int, const void*, const void*, cudaDataType, int, const void*,
                                                     cudaDataType, int, const void*, void*, cudaDataType, int,
                                                     cublasComputeType_t, cublasGemmAlgo_t)>(cublasGemmEx));
using BatchedGemm =
    decltype(static_cast<cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                            const void*, const void*, cudaDataType, int, long long, const void*,
                                            cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                            long long, int, cublasComputeType_t, cublasGemmAlgo_t)>(
        cublasGemmStridedBatchedEx));

class Library {
 public:
  Library() {
    const std::string name = text("libcublas.so.{}", CUBLAS_VER_MAJOR);
    // The system's search comes first, so that LD_LIBRARY_PATH counts; then the toolkit of this build.
    for (const std::string& path : {name, MANTISSA_CUDA_LIBRARY_FOLDER "/" + name}) {
      if (library_ == nullptr) library_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (library_ == nullptr && fault.empty()) fault = last_error();
    }
    if (library_ == nullptr) return;
    fault.clear();
    find(create, "cublasCreate_v2");
    find(destroy, "cublasDestroy_v2");
    find(set_math_mode, "cublasSetMathMode");
    find(status_text, "cublasGetStatusString");
    find(gemm, "cublasGemmEx");
    find(batched_gemm, "cublasGemmStridedBatchedEx");
  }

  std::string fault;  ///< Empty if all is well.
  decltype(&cublasCreate_v2) create = nullptr;
  decltype(&cublasDestroy_v2) destroy = nullptr;
  decltype(&cublasSetMathMode) set_math_mode = nullptr;
  decltype(&cublasGetStatusString) status_text = nullptr;
  Gemm gemm = nullptr;
  BatchedGemm batched_gemm = nullptr;

 private:
  static std::string last_error() {
    const char* error = dlerror();
    return error != nullptr ? error : "no cause is given";
  }

  template <class Function>
  void find(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library_, name));
    if (function == nullptr) fault = last_error();
  }

  void* library_ = nullptr;
};

/// At exit, cuBLAS ends before the runtime does, since it has started later.
constinit std::atomic<bool> has_ended = false;

cudaDataType type_of(DType dtype) {
  switch (dtype) {
    case DType::bf16: return CUDA_R_16BF;
    case DType::fp16: return CUDA_R_16F;
    case DType::fp64: return CUDA_R_64F;
    default: return CUDA_R_32F;
  }
}

cublasComputeType_t compute_type(const BlasProduct& product) {
  if (product.operands == DType::fp64) {
    // The variable lets cuBLAS compute in fixed point. PEDANTIC may be slower, so it is kept for that case.
    return environment_setting("CUBLAS_EMULATE_DOUBLE_PRECISION") ? CUBLAS_COMPUTE_64F_PEDANTIC : CUBLAS_COMPUTE_64F;
  }
  if (product.operands != DType::fp32) return CUBLAS_COMPUTE_32F;
  // Without PEDANTIC, a variable in the environment could turn fp32 into tf32.
  return product.is_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F_PEDANTIC;
}

cublasStatus_t open_handle(const Library& library, cublasHandle_t& handle) {
  cublasHandle_t made = nullptr;
  cublasStatus_t status = library.create(&made);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  // Else the parts of a sum may be rounded to the result's 16 bits before they are added.
  status = library.set_math_mode(made, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  if (status == CUBLAS_STATUS_SUCCESS) {
    handle = made;
    static_cast<void>(std::atexit([] { has_ended = true; }));
  } else {
    library.destroy(made);
  }
  return status;
}

cublasStatus_t queue(const Library& library, cublasHandle_t handle, const BlasProduct& p) {
  const float floats[] = {0, 1};
  const double doubles[] = {0, 1};
  const auto scale = [&](bool is_one) -> const void* {
    if (p.operands == DType::fp64) return &doubles[is_one ? 1 : 0];
    return &floats[is_one ? 1 : 0];
  };
  const auto operation = [](const BlasMatrix& matrix) { return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const cudaDataType operands = type_of(p.operands), result = type_of(p.result);
  if (p.batch == 1) {
    return library.gemm(handle, operation(p.a), operation(p.b), p.m, p.n, p.k, scale(true), p.a.data, operands,
                        p.a.leading_dimension, p.b.data, operands, p.b.leading_dimension, scale(p.accumulates),
                        p.c.data, result, p.c.leading_dimension, compute_type(p), CUBLAS_GEMM_DEFAULT);
  }
  return library.batched_gemm(handle, operation(p.a), operation(p.b), p.m, p.n, p.k, scale(true), p.a.data, operands,
                              p.a.leading_dimension, p.a.batch_stride, p.b.data, operands, p.b.leading_dimension,
                              p.b.batch_stride, scale(p.accumulates), p.c.data, result, p.c.leading_dimension,
                              p.c.batch_stride, p.batch, compute_type(p), CUBLAS_GEMM_DEFAULT);
}

}  // namespace

bool Blas::is_available() {
  const std::string& fault = immortal<Library>().fault;
  if (!fault.empty()) {
    warn_once(
        text("cuBLAS could not be loaded ({}), so matmul uses Mantissa's own kernel, which has no tensor cores; "
             "install cuBLAS {}, or add its folder to LD_LIBRARY_PATH",
             fault, CUBLAS_VER_MAJOR));
  }
  return fault.empty() && !has_ended;
}

bool Blas::multiply(const BlasProduct& product, CachingAllocator& allocator) {
  const Library& library = immortal<Library>();
  const auto attempt = [&] {
    const std::lock_guard lock(mutex_);
    // A handle that gets no memory may be reported as any error.
    if (handle_ == nullptr && open_handle(library, handle_) != CUBLAS_STATUS_SUCCESS)
      return CUBLAS_STATUS_NOT_INITIALIZED;
    return queue(library, handle_, product);
  };
  const auto lacks_memory = [](cublasStatus_t status) {
    return status == CUBLAS_STATUS_ALLOC_FAILED || status == CUBLAS_STATUS_NOT_INITIALIZED;
  };
  cublasStatus_t status = attempt();
  if (lacks_memory(status)) {
    allocator.release_cached();
    status = attempt();
  }
  if (lacks_memory(status)) {
    warn_once(
        text("cuBLAS could not start or get memory ({}), so matmul uses Mantissa's own kernel, which has no tensor "
             "cores; free some of the GPU's memory",
             library.status_text(status)));
    return false;
  }
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) return false;
  require<DeviceError>(
      status == CUBLAS_STATUS_SUCCESS,
      "matmul: cuBLAS failed: {}; an earlier op may be the cause; the policy `reproducible` does without cuBLAS",
      library.status_text(status));
  return true;
}

}  // namespace mantissa::cuda
