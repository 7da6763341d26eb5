/* Whether arrays share memory. Where deciding would take long, the answer is yes. */
#ifndef PGL_CORE_OVERLAP_H
#define PGL_CORE_OVERLAP_H

#include "core/array.h"

/* Interleaved views of one buffer, such as two ranges of its columns, do not overlap. */
bool pgl_arrays_overlap(const pgl_array *a, const pgl_array *b);

bool pgl_overlaps_itself(const pgl_array *array);

#endif
