// Copies and fills.
#include "cuda/kernels/scalar.cuh"

namespace pgl {
namespace {

// ---- Any number of dimensions, any type, any alignment ----

struct Strided {
    char *data;
    pgl_dtype dtype;
    int size;
    int64_t strides[PGL_MAX_DIMS];
    bool aligned;
};

struct Repack {
    Strided to, from;
    int64_t shape[PGL_MAX_DIMS];
    int ndim;
    bool conj;
};

Strided strided(const pgl_array &array) {
    Strided view{array.data, array.dtype, static_cast<int>(pgl_dtype_size(array.dtype)), {}, false};
    auto address_bits = reinterpret_cast<uintptr_t>(array.data);
    for (int axis = 0; axis < array.ndim; axis++) {
        view.strides[axis] = array.strides[axis];
        address_bits |= static_cast<uintptr_t>(array.strides[axis]);
    }
    view.aligned = view.size % 4 == 0 && address_bits % 4 == 0;
    return view;
}

template <typename Word>
__device__ void copy_words(void *to, const void *from, int bytes) {
#pragma unroll
    for (int word = 0; word < static_cast<int>(sizeof(pgl_raw) / sizeof(Word)); word++) {
        if (word * static_cast<int>(sizeof(Word)) < bytes) {
            static_cast<Word *>(to)[word] = static_cast<const Word *>(from)[word];
        }
    }
}

// A type that may alias the members of pgl_raw.
struct alignas(4) FourBytes {
    char bytes[4];
};

__device__ void copy_element(void *to, const void *from, const Strided &array) {
    if (array.aligned) {
        copy_words<FourBytes>(to, from, array.size);
    } else {
        copy_words<char>(to, from, array.size);
    }
}

__global__ void repack_kernel(const __grid_constant__ Repack job, int64_t size) {
    for (int64_t index = thread_index(); index < size; index += thread_count()) {
        char *to = job.to.data;
        const char *from = job.from.data;
        int64_t rest = index;
        for (int axis = job.ndim - 1; axis >= 0; axis--) {
            const int64_t position = axis > 0 ? rest % job.shape[axis] : rest;
            rest = axis > 0 ? rest / job.shape[axis] : 0;
            to += position * job.to.strides[axis];
            from += position * job.from.strides[axis];
        }
        pgl_raw raw{};
        copy_element(&raw, from, job.from);
        if (job.to.dtype != job.from.dtype || job.conj) {
            pgl_convert(&raw, job.to.dtype, job.from.dtype, job.conj);
        }
        copy_element(to, &raw, job.to);
    }
}

// ---- Stacks of matrices ----

struct Position {
    int64_t item;
    int row, col;
};

// Numbers the elements in the order in which they lie in memory.
struct Walk {
    int64_t size;
    int rows, cols;
    bool row_major;

    explicit Walk(const pgl_matrix &a)
        : size(pgl_elements(a)), rows(a.rows), cols(a.cols),
          row_major(pgl_order_of(a) == PGL_ROW_MAJOR) {}

    __device__ Position operator[](int64_t index) const {
        const int inner = take_remainder(index, row_major ? cols : rows);
        const int outer = take_remainder(index, row_major ? rows : cols);
        return {index, row_major ? outer : inner, row_major ? inner : outer};
    }
};

// So many factors from the host travel with the launch, which saves a copy of their own.
constexpr int most_carried = 64;

template <typename To, typename From>
struct Copy {
    Matrix<To> to;
    Matrix<From> from;
    pgl_matrix factors;
    const To *shifts;
    const int32_t *order;
    bool add;
    bool carries_factors;
    double carried[most_carried];

    __device__ Wide<To> factor_at(Position at) const {
        using W = Wide<To>;
        if (carries_factors) {
            return make<W>(carried[(at.item * factors.step) + (at.col * factors.col_stride)]);
        }
        return factors.dtype == PGL_F64 ? make<W>(Matrix<double>(factors).get(at.item, 0, at.col))
                                        : Matrix<W>(factors).get(at.item, 0, at.col);
    }

    __device__ From read(Position at) const {
        return from.get(at.item, at.row, order ? order[(at.item * to.cols) + at.col] : at.col);
    }

    __device__ void write(Position at, From source) const {
        To value = convert<To>(source);
        if (factors.data) {
            using W = Wide<To>;
            const W factor = factor_at(at);
            const bool zero = real(factor) == 0 && imag(factor) == 0;
            value = zero ? To{} : convert<To>(convert<W>(source) * factor);
        }
        value = shifts ? value + shifts[at.col] : value;
        to.set(at.item, at.row, at.col, add ? value + to.get(at.item, at.row, at.col) : value);
    }
};

// Loads that a thread has in flight before it uses the first.
constexpr int batch = 4;

template <typename To, typename From>
__global__ void copy_kernel(const __grid_constant__ Copy<To, From> copy, Walk walk) {
    for (int64_t first = thread_index(); first < walk.size; first += batch * thread_count()) {
        Position at[batch];
        From values[batch];
#pragma unroll
        for (int i = 0; i < batch; i++) {
            at[i] = walk[lesser(first + (i * thread_count()), walk.size - 1)];
            if (first + (i * thread_count()) < walk.size) {
                values[i] = copy.read(at[i]);
            }
        }
#pragma unroll
        for (int i = 0; i < batch; i++) {
            if (first + (i * thread_count()) < walk.size) {
                copy.write(at[i], values[i]);
            }
        }
    }
}

constexpr int tile = warp_size;

// For layouts that differ: a tile goes through shared memory, so that both sides are coalesced.
template <typename To, typename From>
__global__ void transposing_kernel(const __grid_constant__ Copy<To, From> copy, Walk tiles) {
    __shared__ From staged[tile][tile + 1];
    const int lane = lane_index();
    for (int64_t index = blockIdx.x; index < tiles.size; index += gridDim.x) {
        const Position corner = tiles[index];
        for (int pass = 0; pass < 2; pass++) {
            const bool lanes_along_row = tiles.row_major == (pass == 1);
#pragma unroll
            for (int step = 0; step < tile; step += block_threads / warp_size) {
                const int line = step + (thread_in_block() / warp_size);
                const int row = lanes_along_row ? line : lane;
                const int col = lanes_along_row ? lane : line;
                const Position at{corner.item, (corner.row * tile) + row,
                                  (corner.col * tile) + col};
                if (at.row >= copy.to.rows || at.col >= copy.to.cols) {
                    continue;
                }
                if (pass == 0) {
                    staged[row][col] = copy.read(at);
                } else {
                    copy.write(at, staged[row][col]);
                }
            }
            __syncthreads();
        }
    }
}

template <typename To, typename From>
pgl_status launch_copy(pgl_call *call, pgl_matrix to, pgl_matrix from, pgl_copy_options options) {
    Copy<To, From> copy{Matrix<To>(to),
                        Matrix<From>(from),
                        options.factors ? *options.factors : pgl_matrix{},
                        static_cast<const To *>(options.shifts),
                        options.order,
                        options.add,
                        false,
                        {}};
    if (const char *host = copy.factors.data; host && options.host_factors > 0) {
        const int64_t bytes = options.host_factors * int64_t{sizeof(double)};
        // Lanes that read different parameters take turns, which a large copy would feel.
        copy.carries_factors = options.host_factors <= most_carried && pgl_elements(to) <= PGL_MIB;
        if (copy.carries_factors) {
            memcpy(copy.carried, host, bytes);
        } else {
            PGL_TRY(scratch(call, bytes, copy.factors.data));
            PGL_TRY(pgl_cuda_upload(call, copy.factors.data, host, bytes));
        }
    }
    Walk walk(to);
    if (pgl_order_of(to) == pgl_order_of(from) || pgl_min(to.rows, to.cols) < tile / 2) {
        return launch(call, copy_kernel<To, From>,
                      strided_grid(call, pgl_ceil_div(walk.size, batch)), copy, walk);
    }
    walk.rows = static_cast<int>(pgl_ceil_div(to.rows, tile));
    walk.cols = static_cast<int>(pgl_ceil_div(to.cols, tile));
    walk.size = to.count * walk.rows * walk.cols;
    return launch(call, transposing_kernel<To, From>, strided_grid(call, walk.size * block_threads),
                  copy, walk);
}

// A rule gives the new value of an element, or leaves it by returning false.
template <typename T, typename Rule>
__global__ void fill_kernel(Matrix<T> to, Walk walk, Rule rule) {
    for (int64_t index = thread_index(); index < walk.size; index += thread_count()) {
        const Position at = walk[index];
        double value = 0;
        if (rule(at, value)) {
            to.set(at.item, at.row, at.col, make<T>(value));
        }
    }
}

template <typename Rule>
pgl_status launch_fill(pgl_call *call, pgl_matrix to, Rule rule) {
    const Walk walk(to);
    return with_type(to.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, fill_kernel<T, Rule>, strided_grid(call, walk.size), Matrix<T>(to),
                      walk, rule);
    });
}

struct Constant {
    double constant;
    bool only_below_diagonal;

    __device__ bool operator()(Position at, double &value) const {
        value = constant;
        return !only_below_diagonal || at.row > at.col;
    }
};

struct Noise {
    const double *amplitudes;
    int cols;
    uint32_t seed;

    __device__ bool operator()(Position at, double &value) const {
        const double amplitude = amplitudes[(at.item * cols) + at.col];
        value = amplitude * pgl_noise(seed, at.row, at.col);
        return amplitude != 0;
    }
};

template <typename T>
__global__ void scale_values_kernel(T *values, int64_t count, pgl_value_map map) {
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        const pgl_number scaled = pgl_scaled({real(values[i]), imag(values[i])}, map);
        values[i] = make<T>(scaled.re, scaled.im);
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_repack(pgl_call *call, const pgl_array *to, const pgl_array *from) {
    const int64_t size = pgl_array_size(to);
    const bool conj = to->conj != from->conj;
    if (size > 0 && to->dtype == from->dtype && !conj && pgl_is_packed(to) && pgl_is_packed(from)) {
        return pgl_check_cuda(call,
                              cudaMemcpyAsync(to->data, from->data,
                                              size * pgl_dtype_size(to->dtype), cudaMemcpyDefault,
                                              pgl_stream(call)),
                              "copy an array");
    }
    Repack job{strided(*to), strided(*from), {}, to->ndim, conj};
    memcpy(job.shape, to->shape, sizeof *job.shape * to->ndim);
    return launch(call, repack_kernel, strided_grid(call, size), job, size);
}

pgl_status pgl_cuda_copy(pgl_call *call, pgl_matrix to, pgl_matrix from, pgl_copy_options options) {
    return with_type(to.dtype, [&](auto to_zero) {
        return with_type(from.dtype, [&](auto from_zero) {
            return launch_copy<decltype(to_zero), decltype(from_zero)>(call, to, from, options);
        });
    });
}

pgl_status pgl_cuda_fill(pgl_call *call, pgl_matrix to, double value) {
    return launch_fill(call, to, Constant{value, false});
}

pgl_status pgl_cuda_keep_upper(pgl_call *call, pgl_matrix a) {
    return launch_fill(call, a, Constant{0, true});
}

pgl_status pgl_cuda_fill_noise(pgl_call *call, pgl_matrix to, const double *amplitudes,
                               uint32_t seed) {
    return launch_fill(call, to, Noise{amplitudes, to.cols, seed});
}

pgl_status pgl_cuda_scale_values(pgl_call *call, void *values, pgl_dtype dtype, int64_t count,
                                 pgl_value_map map) {
    return with_type(dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, scale_values_kernel<T>, strided_grid(call, count),
                      static_cast<T *>(values), count, map);
    });
}
