# The client must link nothing of a site or of the ledger's server, however indirectly.
set(not_for_the_client
  "^(daemon|config|chain/provider|cli/site/program|ledger/(books|server)|adapters/(process|slurm|workspace))(/|$)"
  "Slurm::|systemd")
list(JOIN not_for_the_client "|" not_for_the_client)

# Writes PROGRAM.links, with a line for each library that it links and each folder of their sources.
function(write_links program)
  set(open ${program})
  set(found "")
  while(open)
    list(POP_FRONT open target)
    if(target IN_LIST found)
      continue()
    endif()
    list(APPEND found ${target})
    if(target STREQUAL program OR target MATCHES "^spillway(::|_)")
      spillway_sources_of(${target} files folders)
      get_target_property(own ${target} LINK_LIBRARIES)
      get_target_property(passed_on ${target} INTERFACE_LINK_LIBRARIES)
      list(APPEND found ${folders})
      list(APPEND open ${own} ${passed_on})
      list(FILTER open EXCLUDE REGEX "NOTFOUND$|LINK_ONLY")
    endif()
  endwhile()
  list(JOIN found "\n" lines)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${program}.links "${lines}\n")
endfunction()

write_links(spillway)
add_test(NAME client-stands-alone COMMAND sh -c "grep -qx core/base $1 && ! grep -E \"$0\" $1"
  ${not_for_the_client} spillway.links)

# The same search must find what the site's program links, or the first test proves nothing.
write_links(spillway-site)
add_test(NAME client-check-sees-the-daemon COMMAND grep -E ${not_for_the_client} spillway-site.links)
set_tests_properties(client-check-sees-the-daemon PROPERTIES PASS_REGULAR_EXPRESSION "daemon/journal")
