spillway_test(kubernetes images_test.cpp reading_test.cpp translate_test.cpp
  LINK spillway::kubernetes spillway::sbatch)
