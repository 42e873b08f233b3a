# A stranger's project, built by .ci/check-install.
cmake_minimum_required(VERSION 4.4)
project(squares C)

if(RDD_URL)
  include(FetchContent)
  FetchContent_Declare(rdd GIT_REPOSITORY ${RDD_URL} GIT_TAG main)
  FetchContent_MakeAvailable(rdd)
else()
  find_package(rdd 0.1 REQUIRED COMPONENTS static)
endif()

add_executable(squares squares.c)
target_link_libraries(squares PRIVATE rdd::rdd)
add_executable(squares_static squares.c)
target_link_libraries(squares_static PRIVATE rdd::static)
