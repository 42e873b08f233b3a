# One target per top folder. Includes are written from the top of the tree, and CheckIncludes.cmake
# fails the build on one in the wrong direction.

function(rdd_layer name)
  cmake_parse_arguments(LAYER "" "" "SOURCES;USES" ${ARGN})
  add_library(rdd_${name} STATIC ${LAYER_SOURCES})
  set_target_properties(rdd_${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    INTERPROCEDURAL_OPTIMIZATION OFF
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/layers)
  target_compile_options(rdd_${name} PRIVATE -fno-semantic-interposition
    -fno-lto # librdd.a hides names by editing machine code (Libraries.cmake)
    # HideVariables.cmake cannot move the common symbols that older compilers make by default.
    $<$<VERSION_LESS:$<C_COMPILER_VERSION>,11>:-fno-common>
    -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=) # assertions name files from the top of the tree
  target_compile_definitions(rdd_${name} PRIVATE RDD__LIBRARY)
  target_link_libraries(rdd_${name} PUBLIC ${LAYER_USES})
  add_custom_command(TARGET rdd_${name} POST_BUILD
    COMMAND ${CMAKE_COMMAND} -DARCHIVE=$<TARGET_FILE:rdd_${name}> -DOBJDUMP=${CMAKE_OBJDUMP}
      -DOBJCOPY=${CMAKE_OBJCOPY} -P ${PROJECT_SOURCE_DIR}/cmake/HideVariables.cmake VERBATIM)
endfunction()

# Runs Lemon on each grammar, and lists what it writes in `result`.
function(rdd_generate_parsers result folder)
  find_program(RDD_LEMON lemon REQUIRED)
  file(MAKE_DIRECTORY ${folder})
  foreach(grammar ${ARGN})
    get_filename_component(name ${grammar} NAME_WE)
    add_custom_command(OUTPUT ${folder}/${name}.c ${folder}/${name}.h
      COMMAND ${RDD_LEMON} -q -d${folder} ${grammar}
      DEPENDS ${grammar} VERBATIM)
    set_source_files_properties(${folder}/${name}.c PROPERTIES
      COMPILE_OPTIONS -w)
    list(APPEND written ${folder}/${name}.c ${folder}/${name}.h)
  endforeach()
  set(${result} ${written} PARENT_SCOPE)
endfunction()

set(RDD_LAYERS runtime storage executor driver)
set(RDD_SYSTEM_LIBRARIES PkgConfig::RDD_DEPENDENCIES Threads::Threads m ${CMAKE_DL_LIBS})
set(RDD_PUBLIC_HEADERS ${PROJECT_SOURCE_DIR}/runtime/include)

foreach(layer ${RDD_LAYERS})
  file(GLOB_RECURSE ${layer}_sources CONFIGURE_DEPENDS ${layer}/*.c)
endforeach()
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS driver/command/*.c driver/report/*.c)
list(REMOVE_ITEM driver_sources ${command_sources})

set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB grammars CONFIGURE_DEPENDS driver/sql/parser/*.y)
rdd_generate_parsers(parsers ${generated} ${grammars})

set(below ${RDD_SYSTEM_LIBRARIES})
list(APPEND driver_sources ${parsers})
foreach(layer ${RDD_LAYERS})
  rdd_layer(${layer} SOURCES ${${layer}_sources} USES ${below})
  set(below rdd_${layer})
endforeach()
# Only what needs MPI's headers sees their folder, which may hold other versions of the system's.
target_link_libraries(rdd_runtime PRIVATE MPI::MPI_C)
set_source_files_properties(driver/api/ranks.c PROPERTIES INCLUDE_DIRECTORIES "${MPI_C_INCLUDE_DIRS}")
target_include_directories(rdd_runtime PUBLIC ${PROJECT_SOURCE_DIR} ${RDD_PUBLIC_HEADERS})
target_include_directories(rdd_driver PUBLIC ${PROJECT_BINARY_DIR})

add_custom_target(rdd_check_includes ALL
  COMMAND ${CMAKE_COMMAND} -P cmake/CheckIncludes.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMENT "Checking the direction of includes" VERBATIM)

# The command's parts are a layer of their own, outside the library, so that tests can link them.
if(RDD_BUILD_COMMAND)
  pkg_check_modules(RDD_EDIT REQUIRED IMPORTED_TARGET libedit)
  set(command_main ${PROJECT_SOURCE_DIR}/driver/command/main.c)
  list(REMOVE_ITEM command_sources ${command_main})
  rdd_layer(command SOURCES ${command_sources} USES rdd_driver PkgConfig::RDD_EDIT
    util) # has openpty before glibc 2.34
  add_executable(rdd ${command_main})
  target_link_libraries(rdd PRIVATE rdd_command)
endif()
