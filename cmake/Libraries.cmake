# The layers joined into what users link: rdd::rdd (shared) and rdd::static. Both export only the
# names that the public header marks with RDD_API.

foreach(layer ${RDD_LAYERS})
  list(APPEND layer_objects $<TARGET_OBJECTS:rdd_${layer}>)
  list(APPEND layer_archives $<TARGET_FILE:rdd_${layer}>)
  list(APPEND layer_targets rdd_${layer})
endforeach()

# An archive has no hidden names, so the layers become one object in which those names are local.
set(joined ${PROJECT_BINARY_DIR}/layers/rdd.o)
add_custom_command(OUTPUT ${joined}
  COMMAND ${CMAKE_LINKER} -r -o ${joined} --whole-archive ${layer_archives}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${joined}
  DEPENDS ${layer_targets} VERBATIM)

add_library(rdd_static STATIC ${joined})
add_library(rdd_shared SHARED ${layer_objects})
add_dependencies(rdd_shared ${layer_targets})
add_library(rdd::static ALIAS rdd_static)
add_library(rdd::rdd ALIAS rdd_shared)
set_target_properties(rdd_static PROPERTIES EXPORT_NAME static)
set_target_properties(rdd_shared PROPERTIES EXPORT_NAME rdd VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

foreach(library rdd_static rdd_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME rdd LINKER_LANGUAGE C)
  target_link_libraries(${library} PRIVATE ${RDD_SYSTEM_LIBRARIES} MPI::MPI_C)
  target_link_options(${library} INTERFACE ${RDD_BUILD_ID_FLAG})
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${RDD_PUBLIC_HEADERS}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
