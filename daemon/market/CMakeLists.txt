spillway_library(daemon_market
  amendment_intake.cpp delegation.cpp intake.cpp market_feed.cpp market_greeting.cpp
  market_hand_back.cpp market_link.cpp market_links.cpp offer.cpp offer_publisher.cpp
  PUBLIC spillway::daemon_admission)
