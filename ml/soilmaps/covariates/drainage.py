"""Flow routing and distances to streams. Each function needs the whole DEM, and uses at most ten bytes a cell.

`cell_sizes_m` has shape (rows, 2): the width and height of the cells in each row.

pyflwdir is not used: it routes each cell to its lowest neighbour, which is usually a diagonal one, rather than along
the steepest gradient, and it needs 30 bytes a cell.
"""

import heapq

import numpy as np
from numba import njit

# The offsets of the eight directions, clockwise from east.
ROW_OFFSETS = np.array([0, 1, 1, 1, 0, -1, -1, -1])
COLUMN_OFFSETS = np.array([1, 1, 0, -1, -1, -1, 0, 1])
CARDINALS_FIRST = (0, 2, 4, 6, 1, 3, 5, 7)
NO_DIRECTION = 255  # for a cell that has no data or has not been reached yet
PROCESSED = 255
TILE_SIZE = 128


@njit(cache=True)
def _has_data(values: np.ndarray, row: int, column: int) -> bool:
    return 0 <= row < values.shape[0] and 0 <= column < values.shape[1] and not np.isnan(values[row, column])


@njit(cache=True)
def _compute_step_m(cell_sizes_m: np.ndarray, row: int, direction: int) -> float:
    x_m = cell_sizes_m[row, 0] * COLUMN_OFFSETS[direction]
    y_m = cell_sizes_m[row, 1] * ROW_OFFSETS[direction]
    return np.sqrt(x_m**2 + y_m**2)


@njit(cache=True)
def compute_flow_directions(elevation: np.ndarray, cell_sizes_m: np.ndarray) -> np.ndarray:
    """Return each cell's direction of steepest descent (D8), by priority flood from the edges of the data.

    Depressions in `elevation` are filled in place. Flats drain to their nearest outlet.
    """
    directions = np.full(elevation.shape, NO_DIRECTION, np.uint8)
    height, width = elevation.shape
    # An entry is (elevation, key). The key has the insertion order in its upper 32 bits, and the cell in its lower.
    heap = [(np.float32(0), 0)][:0]  # empty, with a type that numba can infer
    insertion_count = 0
    for row in range(height):
        for column in range(width):
            if not _has_data(elevation, row, column):
                continue
            for direction in CARDINALS_FIRST:
                if not _has_data(elevation, row + ROW_OFFSETS[direction], column + COLUMN_OFFSETS[direction]):
                    directions[row, column] = direction
                    heapq.heappush(heap, (elevation[row, column], row * width + column))
                    break
    while heap:
        level, key = heapq.heappop(heap)
        row, column = divmod(key & 0xFFFFFFFF, width)
        max_gradient = 0.0
        for direction in CARDINALS_FIRST:
            neighbour = (row + ROW_OFFSETS[direction], column + COLUMN_OFFSETS[direction])
            if not _has_data(elevation, *neighbour):
                continue
            if directions[neighbour] == NO_DIRECTION:
                elevation[neighbour] = max(elevation[neighbour], level)
                directions[neighbour] = (direction + 4) % 8
                insertion_count += 1
                neighbour_key = insertion_count << 32 | neighbour[0] * width + neighbour[1]
                heapq.heappush(heap, (elevation[neighbour], neighbour_key))
                continue
            drop_m = level - elevation[neighbour]
            step_m = _compute_step_m(cell_sizes_m, row, direction)
            if drop_m > max_gradient * step_m:
                max_gradient = drop_m / step_m
                directions[row, column] = direction
    return directions


@njit(cache=True)
def _get_downstream_cell(directions: np.ndarray, row: int, column: int) -> tuple[int, int]:
    """Return the row and column that a cell drains to, or (-1, -1) if the flow leaves the DEM."""
    direction = directions[row, column]
    if direction != NO_DIRECTION:
        row += ROW_OFFSETS[direction]
        column += COLUMN_OFFSETS[direction]
        height, width = directions.shape
        if 0 <= row < height and 0 <= column < width and directions[row, column] != NO_DIRECTION:
            return row, column
    return -1, -1


@njit(cache=True)
def compute_flow_accumulation_ha(directions: np.ndarray, cell_sizes_m: np.ndarray) -> np.ndarray:
    """Return the area that drains through each cell, including the cell itself."""
    inflow_counts = np.zeros(directions.shape, np.uint8)
    areas_ha = np.empty(directions.shape, np.float32)
    for row, column in np.ndindex(directions.shape):
        cell_area_ha = cell_sizes_m[row, 0] * cell_sizes_m[row, 1] / 1e4
        areas_ha[row, column] = np.nan if directions[row, column] == NO_DIRECTION else cell_area_ha
        downstream = _get_downstream_cell(directions, row, column)
        if downstream[0] >= 0:
            inflow_counts[downstream] += 1
    for cell in np.ndindex(directions.shape):
        while inflow_counts[cell] == 0:
            inflow_counts[cell] = PROCESSED
            downstream = _get_downstream_cell(directions, *cell)
            if downstream[0] < 0:
                break
            areas_ha[downstream] += areas_ha[cell]
            inflow_counts[downstream] -= 1
            cell = downstream
    return areas_ha


@njit(cache=True)
def compute_euclidean_distances(is_stream: np.ndarray, cell_sizes_m: np.ndarray, distances: np.ndarray) -> None:
    """Write each cell's distance in metres to the nearest stream into `distances`.

    The first pass runs along rows. The second runs along columns, with Felzenszwalb's lower envelope of parabolas.
    """
    height, width = is_stream.shape
    for row in range(height):
        distances[row] = np.inf
        for columns in (range(0, width, 1), range(width - 1, -1, -1)):
            distance_m = np.inf
            for column in columns:
                distance_m = 0.0 if is_stream[row, column] else distance_m + cell_sizes_m[row, 0]
                distances[row, column] = min(distances[row, column], distance_m)
    y = np.cumsum(cell_sizes_m[:, 1])
    envelope_rows = np.zeros(height, np.int64)
    envelope_starts = np.zeros(height)  # a parabola is the lowest from its start to the start of the next
    for column in range(width):
        squares = distances[:, column].astype(np.float64) ** 2
        envelope_size = 0
        for row in range(height):
            if squares[row] == np.inf:
                continue
            start = -np.inf
            while envelope_size:
                last = envelope_rows[envelope_size - 1]
                start = (squares[row] + y[row] ** 2 - squares[last] - y[last] ** 2) / (2 * (y[row] - y[last]))
                if start > envelope_starts[envelope_size - 1]:
                    break
                envelope_size -= 1
            envelope_rows[envelope_size] = row
            envelope_starts[envelope_size] = start
            envelope_size += 1
        for row in range(height - 1, -1, -1):
            while envelope_starts[envelope_size - 1] > y[row]:
                envelope_size -= 1
            nearest = envelope_rows[envelope_size - 1]
            distances[row, column] = np.sqrt(squares[nearest] + (y[row] - y[nearest]) ** 2)


@njit(cache=True)
def compute_cost_distances(is_stream: np.ndarray, costs: np.ndarray, cell_sizes_m: np.ndarray) -> np.ndarray:
    """Return each cell's minimum sum of metres times cost along a path of neighbouring cells to a stream.

    Tiles are relaxed until no distance decreases, which needs no memory for a priority queue.
    """
    height, width = costs.shape
    distances = np.full(costs.shape, np.inf, np.float32)
    for row, column in np.ndindex(costs.shape):
        if is_stream[row, column]:
            distances[row, column] = 0
    is_stale = np.ones((height // TILE_SIZE + 1, width // TILE_SIZE + 1), np.bool_)
    while is_stale.any():
        for tile_row, tile_column in np.argwhere(is_stale):
            top = tile_row * TILE_SIZE
            left = tile_column * TILE_SIZE
            bottom = min(height, top + TILE_SIZE)
            right = min(width, left + TILE_SIZE)
            while _relax_tile(distances, costs, cell_sizes_m, top, bottom, left, right):
                is_stale[max(0, tile_row - 1) : tile_row + 2, max(0, tile_column - 1) : tile_column + 2] = True
            is_stale[tile_row, tile_column] = False
    return distances


@njit(cache=True)
def _relax_tile(
    distances: np.ndarray, costs: np.ndarray, cell_sizes_m: np.ndarray, top: int, bottom: int, left: int, right: int
) -> bool:
    """Relax `distances` in one forward and one backward pass over a tile. Return whether any decreased."""
    height, width = costs.shape
    has_decreased = False
    for step in (1, -1):
        is_forward = step > 0
        visited_directions = (5, 6, 7, 4) if is_forward else (1, 2, 3, 0)
        for row in range(top if is_forward else bottom - 1, bottom if is_forward else top - 1, step):
            for direction in visited_directions:
                neighbour_row = row + ROW_OFFSETS[direction]
                if not 0 <= neighbour_row < height:
                    continue
                column_offset = COLUMN_OFFSETS[direction]
                half_step_m = np.float32(_compute_step_m(cell_sizes_m, row, direction) / 2)
                for column in range(left if is_forward else right - 1, right if is_forward else left - 1, step):
                    neighbour_column = column + column_offset
                    if 0 <= neighbour_column < width:
                        step_cost = half_step_m * (costs[row, column] + costs[neighbour_row, neighbour_column])
                        candidate = distances[neighbour_row, neighbour_column] + step_cost
                        if candidate < distances[row, column]:
                            distances[row, column] = candidate
                            has_decreased = True
    return has_decreased
