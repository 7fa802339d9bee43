spillway_test(daemon courier.cpp dependency.cpp intake.cpp job.cpp
  LINK spillway::engine rapidcheck)
