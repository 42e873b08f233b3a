# Targets, all built under build/tests:
#   unit, sim, whole   a Criterion executable per folder
#   unit_NAME          the same from unit/NAME.c alone, on request; likewise sim_NAME, whole_NAME
#   job_NAME, jobs     the program jobs/NAME.c that whole-job tests launch, and all of them
#   fuzz_NAME          the libFuzzer target fuzz/NAME.c, with -DRDD_FUZZ=ON
pkg_check_modules(RDD_TESTING IMPORTED_TARGET criterion sqlite3 zlib)
if(NOT RDD_TESTING_FOUND OR NOT RDD_BUILD_COMMAND)
  message(STATUS "Not building the tests: they need Criterion, SQLite, zlib and the rdd command")
  return()
endif()

pkg_check_modules(RDD_ZLIB REQUIRED IMPORTED_TARGET zlib) # writes gzip files for librdd to read

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
include_directories(.)

# The harness reads this to learn how the programs it launches were built.
file(CONFIGURE OUTPUT sanitizers CONTENT "${RDD_SANITIZE}")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC rdd_command PkgConfig::RDD_TESTING PRIVATE MPI::MPI_C)
# Nothing refers to the sections in which Criterion finds the tests.
target_link_options(test_support INTERFACE LINKER:--no-gc-sections)
set_source_files_properties(support/folders.c PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\";BUILD_FOLDER=\"${PROJECT_BINARY_DIR}\"")
set_source_files_properties(support/job_command.c PROPERTIES COMPILE_DEFINITIONS
  "MPIRUN=\"${MPIEXEC_EXECUTABLE}\"")

foreach(suite unit sim whole)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${suite}/*.c)
  add_executable(${suite} ${sources})
  target_link_libraries(${suite} PRIVATE test_support)
  target_compile_options(${suite} PRIVATE -O1) # their own code takes longer to optimise than to run
  add_test(NAME ${suite} COMMAND ${suite})
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${suite}_${name} EXCLUDE_FROM_ALL ${source})
    set_target_properties(${suite}_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    target_link_libraries(${suite}_${name} PRIVATE test_support)
  endforeach()
endforeach()

add_custom_target(jobs)
file(GLOB programs CONFIGURE_DEPENDS jobs/*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(job_${name} ${source})
  set_target_properties(job_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/jobs)
  target_link_libraries(job_${name} PRIVATE rdd_driver PkgConfig::RDD_ZLIB)
  add_dependencies(jobs job_${name})
endforeach()
target_link_libraries(job_embedded PRIVATE MPI::MPI_C)

# Without libFuzzer the targets are still compiled, so that they keep up with the code.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.c)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  if(RDD_FUZZ)
    add_executable(fuzz_${name} ${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${source})
  endif()
  target_compile_options(fuzz_${name} PRIVATE -Wno-missing-prototypes)
  target_link_libraries(fuzz_${name} PRIVATE rdd_command)
endforeach()
