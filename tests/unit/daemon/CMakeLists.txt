spillway_test(daemon intake.cpp job.cpp LINK spillway::engine rapidcheck)
