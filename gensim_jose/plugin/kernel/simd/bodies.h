/* The arithmetic that all builds share. Each build_*.c defines its vector type and operations, and
 * then includes this file. */
#include "vectors.h"

#include "block_body.h"
#include "rows_body.h"
#include "window_body.h"

/* The function pointers of a JoseBuild, in the order of its fields. */
#define FUNCTIONS block, step, infer, add_row, dot, scale_row, sum_rows, scatter_add
