spillway_test(core audit.cpp formats.cpp meter.cpp quote.cpp storage.cpp
  LINK spillway::core spillway::files spillway::sqlite rapidcheck)
