# Each file here is a program in build/bin. Examples see the public header and nothing else.
file(GLOB common_sources CONFIGURE_DEPENDS common/*.c)
add_library(example_common STATIC ${common_sources})
set_target_properties(example_common PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(example_common PUBLIC .)
target_link_libraries(example_common PUBLIC rdd::static m)

add_custom_target(examples)
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE example_common)
  add_dependencies(examples ${name})
  if(RDD_INSTALL)
    install(TARGETS ${name} DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/rdd)
  endif()
endforeach()
target_link_libraries(stencil PRIVATE MPI::MPI_C) # an MPI program itself

add_subdirectory(bench EXCLUDE_FROM_ALL)
