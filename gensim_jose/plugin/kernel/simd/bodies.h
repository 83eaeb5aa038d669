/* The arithmetic, written once. Each build_*.c defines its vector type, then includes this. */
#include "vectors.h"

#include "block_body.h"
#include "rows_body.h"
#include "window_body.h"

#define FUNCTIONS block, step, infer, add_row, dot, scale_row, sum_rows, spread_row
