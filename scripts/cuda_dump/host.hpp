// Runs a CUDA kernel on a CPU, with a thread for each unit and warps of 32, so that the sanitizers
// can watch it. All blocks run at once, so a race between two of them shows too.
#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#undef __global__
#undef __device__
#undef __grid_constant__
#undef __launch_bounds__
#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(units)

namespace host {

constexpr unsigned WARP = 32;

struct Warp {
  pthread_barrier_t barrier;
  // Shuffles use the two sets in turn, so one barrier for each is enough.
  long long words[2][WARP];
};

struct Block {
  pthread_barrier_t barrier;
  Warp warps[1024 / WARP];
  char* shared;
};

struct Unit {
  uint3 index, block_index;
  Block* block;
  unsigned shuffles;
  pthread_t thread;
};

inline thread_local Unit* unit;
inline uint3 grid;

}  // namespace host

#define threadIdx host::unit->index
#define blockIdx host::unit->block_index
#define gridDim host::grid

using std::abs, std::exp, std::fabs, std::floor, std::fma, std::sqrt;

// CUDA's take the number where the other is NaN.
template <class T> T min(T a, T b) { return b < a || a != a ? b : a; }
template <class T> T max(T a, T b) { return b > a || a != a ? b : a; }

inline int __ffs(int x) { return __builtin_ffs(x); }
inline unsigned __activemask() { return ~0u; }
inline void __syncthreads() { pthread_barrier_wait(&host::unit->block->barrier); }

// A warp that is not whole here waits forever, which the caller's time limit reports.
template <class T> T __shfl_xor_sync(unsigned, T value, unsigned distance) {
  host::Warp& warp = host::unit->block->warps[threadIdx.x / host::WARP];
  long long* words = warp.words[host::unit->shuffles++ % 2];
  std::memcpy(&words[threadIdx.x % host::WARP], &value, sizeof value);
  pthread_barrier_wait(&warp.barrier);
  std::memcpy(&value, &words[threadIdx.x % host::WARP ^ distance], sizeof value);
  return value;
}

namespace host {

inline void check(bool succeeded, const char* what) {
  if (succeeded) return;
  std::fprintf(stderr, "cannot %s\n", what);
  std::exit(2);
}

// Exactly `size` bytes, so that any access beyond them is caught. They start as NaNs.
inline char* allocate(size_t size) {
  void* bytes;
  check(posix_memalign(&bytes, 256, size) == 0, "allocate");
  return static_cast<char*>(std::memset(bytes, 0xff, size));
}

// A file's bytes, which go back to it at the end.
struct Buffer {
  FILE* file;
  size_t size;
  char* bytes;

  void open(const char* path) {
    check((file = std::fopen(path, "r+b")), "open a buffer");
    std::fseek(file, 0, SEEK_END);
    size = std::ftell(file);
    std::rewind(file);
    check(std::fread(bytes = allocate(size), 1, size, file) == size, "read a buffer");
  }

  void close() {
    std::rewind(file);
    check(std::fwrite(bytes, 1, size, file) == size && !std::fclose(file), "write a buffer");
  }
};

// The kernel's parameters are pointers to buffers, and then one struct that is passed by value.
template <class Parameter> Parameter argument(const Buffer& buffer) {
  if constexpr (std::is_pointer_v<Parameter>) {
    return reinterpret_cast<Parameter>(buffer.bytes);
  } else {
    check(buffer.size >= sizeof(Parameter), "fill the kernel's parameters");
    return *reinterpret_cast<Parameter*>(buffer.bytes);
  }
}

template <class... Parameters, size_t... At>
void call(void (*kernel)(Parameters...), const Buffer* buffers, std::index_sequence<At...>) {
  kernel(argument<Parameters>(buffers[At])...);
}

// `words` are the grid's three sizes, the block's size, the shared bytes, and a file for each
// parameter.
template <class... Parameters> int launch(void (*entry)(Parameters...), int count, char** words) {
  static Buffer buffers[sizeof...(Parameters)];
  static auto kernel = entry;
  check(count == 5 + sizeof...(Parameters), "match the files to the kernel's parameters");
  const auto number = [&](int at) { return unsigned(std::atoi(words[at])); };
  grid = {number(0), number(1), number(2)};
  const unsigned block_count = grid.x * grid.y * grid.z, size = number(3);
  for (int at = 5; at < count; at++) buffers[at - 5].open(words[at]);

  static Block* blocks = new Block[block_count];
  static Unit* units = new Unit[block_count * size];
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 1 << 20);
  const auto run = [](void* own) -> void* {
    unit = static_cast<Unit*>(own);
    call(kernel, buffers, std::index_sequence_for<Parameters...>());
    return nullptr;
  };
  for (unsigned b = 0; b < block_count; b++) {
    blocks[b].shared = allocate(number(4));
    pthread_barrier_init(&blocks[b].barrier, nullptr, size);
    for (Warp& warp : blocks[b].warps) pthread_barrier_init(&warp.barrier, nullptr, WARP);
    for (unsigned u = 0; u < size; u++) {
      Unit& own = units[b * size + u];
      own = {{u, 0, 0}, {b % grid.x, b / grid.x % grid.y, b / grid.x / grid.y}, &blocks[b]};
      check(pthread_create(&own.thread, &small_stack, run, &own) == 0, "start a thread");
    }
  }
  for (unsigned at = 0; at < block_count * size; at++) pthread_join(units[at].thread, nullptr);
  for (Buffer& buffer : buffers) buffer.close();
  return 0;
}

}  // namespace host
