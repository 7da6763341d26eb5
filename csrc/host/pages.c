/* NumPy asks for huge pages itself, but PyTorch does not. */
#define _DEFAULT_SOURCE /* NOLINT: the C library's own switch for madvise. */
#include <sys/mman.h>

#include "host/host.h"

#define HUGE_PAGE_BYTES (2 * PGL_MIB)

void pgl_host_prefer_huge_pages(char *data, int64_t bytes) {
#ifdef MADV_HUGEPAGE
    int64_t skipped = (int64_t)(-(uintptr_t)data % HUGE_PAGE_BYTES);
    if (bytes >= 2 * HUGE_PAGE_BYTES) {
        (void)madvise(data + skipped, (size_t)(bytes - skipped), MADV_HUGEPAGE);
    }
#endif
}
