cmake_minimum_required(VERSION 3.18)
project(rdd VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(MPI REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET liblz4 libxxhash libuv zlib jansson)

# A layer sees only the folders of the layers it links to, so a wrong include does not build.
function(rdd_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(rdd_${name} STATIC ${sources} cmake/empty.c)
  target_include_directories(rdd_${name} PUBLIC ${name})
  target_compile_definitions(rdd_${name} PUBLIC _GNU_SOURCE RDD__LIBRARY)
  target_compile_options(rdd_${name} PUBLIC -g -Wall -Wextra -Wpedantic -Wconversion -Wshadow
    -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2 -ffp-contract=off)
  target_link_libraries(rdd_${name} PUBLIC ${ARGN})
endfunction()

rdd_layer(runtime PkgConfig::DEPS MPI::MPI_C Threads::Threads m)
target_include_directories(rdd_runtime PUBLIC runtime/include)
rdd_layer(storage rdd_runtime)
rdd_layer(executor rdd_storage)
rdd_layer(driver rdd_executor)
