#pragma once

// Starts to fill `count` items of device memory, at most 1,024, with the cubes of 1, 2, 3 and so on.
void start_cubes(int *items, int count);
